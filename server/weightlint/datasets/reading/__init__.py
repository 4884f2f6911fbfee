"""A file or a folder of rows as a stream of batches. Nothing here knows what a row means."""
