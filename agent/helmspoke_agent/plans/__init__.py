"""Finds out what a deployment or an uninstall would change. Every write in here is a dry run."""
