"""The models' paths and special tokens that any document mentions, and what a hover or a link says of them."""
