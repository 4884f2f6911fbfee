"""What Python's syntax does to abstract values."""
