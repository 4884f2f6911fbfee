"""Two sets of keys: what loads, what does not, and the rules that repair it."""
