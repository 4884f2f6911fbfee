"""Editor features in terms of offsets and plain records. Nothing here knows the protocol."""
