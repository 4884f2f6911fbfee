"""The state of one analysis: its budget, guards, imports and disk, and what it reports."""
