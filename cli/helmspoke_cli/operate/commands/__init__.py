"""One module for each command. A command imports the rest only when it runs, for a fast start."""
