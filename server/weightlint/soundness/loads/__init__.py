"""A folder's keys and shapes against the model that its config describes. `judging.judge` is the way in."""
