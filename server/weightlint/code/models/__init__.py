"""Models as values, and the state dict that each has."""
