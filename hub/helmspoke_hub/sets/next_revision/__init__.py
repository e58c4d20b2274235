"""Decides when what a set reads becomes its next revision."""
