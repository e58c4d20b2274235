"""Artifacts on disk: unpacked within limits, and cached."""
