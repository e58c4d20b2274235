"""Keeps the contents of Secrets out of reports and logs."""
