"""Python text as syntax trees, and which files are worth parsing."""
