"""Adapters against bases: the keys that an adapter needs on a base, and why it lacks them. `fitting` is the way in."""
