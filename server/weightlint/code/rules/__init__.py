"""The faults: each module decides one kind, words it and offers its fix."""
