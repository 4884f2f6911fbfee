"""The cache of results, progress, and the worker processes."""
