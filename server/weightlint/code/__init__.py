"""Python, notebook and config text -> the files that it loads, and what goes wrong there."""
