"""What the hub knows, in memory.

Code that decides gets a `HubView` (view.py), which can only read. Code that applies decisions gets
the `HubState` (hub_state.py), which can also write. tracker.py wakes a decision when something
that it read has changed.
"""
