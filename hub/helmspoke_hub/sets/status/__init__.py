"""A set's status: what it is made from, its counts, and its Ready condition."""
