"""Abstract values, what can be asked of one, and the heap that holds them. Nothing here knows of a run."""
