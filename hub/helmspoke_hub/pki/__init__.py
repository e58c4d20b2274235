"""The hub's keys: its certificate authorities and its digest key."""
