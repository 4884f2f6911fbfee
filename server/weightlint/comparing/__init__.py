"""Two checkpoints' values side by side: what changed, and whether a cast, a quantizer or a merge explains it."""
