"""Collects the outputs of a set's children into the maps that `valuesFrom` reads from a set."""
