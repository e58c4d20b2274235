"""The agent's connection to its hub: its identity and its session."""
