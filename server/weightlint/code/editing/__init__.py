"""The edits that quick fixes are made of, and the checks that an edit is safe."""
