"""Answers each ReleaseInspection, by asking the agent of its release."""
