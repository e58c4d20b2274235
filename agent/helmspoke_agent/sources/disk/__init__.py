"""Artifacts on disk: how they are unpacked within limits, read and cached."""
