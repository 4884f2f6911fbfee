"""Causes and repairs: the only place that explains why keys do not fit a model. `diagnosis.diagnose` is the way in."""
