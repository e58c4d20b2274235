"""Where a set has been: its rollouts and rollbacks, and the hold that it is under."""
