"""What a hub installation stores in its cluster. Both the hub and the commands use it."""
