"""The screen of one set: how its rollout stands, what it waits for, and where it has been.

screen     The route, which joins the parts below. They are pure.
subject    The set, with its waves and its status parsed once.
notices    What it waits for, and what holds it.
pipeline   The waves. `wave_gates` has the approval, the windows and the soak of each.
waiting    The change that waits, and the address of its plan.
members    Its releases, with their waves.
history    Its rollouts and rollbacks.
"""

from helmspoke_cli.console.pages.rollout.screen import routes

__all__ = ["routes"]
