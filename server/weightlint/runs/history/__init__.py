"""What a run saw, kept in the cache, and how much of it still holds after the code and the weights have changed."""
