"""What the hub knows, in memory, with each read tracked."""
