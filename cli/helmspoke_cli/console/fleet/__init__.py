"""The hub's objects in memory, and the part of them that one user may see."""
