"""The agent's controller: it accepts assignments, reconciles each release, and reports."""
