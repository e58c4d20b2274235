"""The source kind `GitRepository`."""
