"""YAML, JSON and Hydra configs as values that know where they were written."""
