"""Training data in the editor: the squiggles and hover of an open `.jsonl`, and a row as the panel draws it."""
