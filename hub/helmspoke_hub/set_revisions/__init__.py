"""The revisions of a set, and the Secrets that store them."""
