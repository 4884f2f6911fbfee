"""A model against itself: what its own library would do with this folder or GGUF file, and why.

`examination.examine` is the way in. It needs only the standard library, and uses torch in a child where that is there.
"""
