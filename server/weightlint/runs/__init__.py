"""Runs of the user's own command: starting one with watchers in it, and judging what they saw."""
