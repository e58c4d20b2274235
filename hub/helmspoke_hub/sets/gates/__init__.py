"""The approvals and windows of a set's waves."""
