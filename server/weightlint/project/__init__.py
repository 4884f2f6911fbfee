"""What the user's project holds: its settings, scripts, notebooks and pinned versions. Nothing here interprets code."""
