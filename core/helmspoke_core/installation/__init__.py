"""What an installation stores on the hub's cluster. The hub and the commands both use it."""
