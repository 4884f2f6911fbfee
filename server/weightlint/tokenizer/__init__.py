"""A tokenizer folder: its encodings, its chat prompts and its faults, as the installed transformers sees them."""

from weightlint.tokenizer.checks import findings
from weightlint.tokenizer.folder import folder_of, is_tokenizer_file, is_tokenizer_folder
from weightlint.tokenizer.glance import Overview, overview

__all__ = ["Overview", "findings", "folder_of", "is_tokenizer_file", "is_tokenizer_folder", "overview"]
