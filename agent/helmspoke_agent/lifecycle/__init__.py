"""One release's life in the target cluster: observe, decide, act, and observe again."""
