"""What Python's syntax does to abstract values. Importing this package registers a handler for each kind of node."""

from weightlint.code.evaluate import comprehensions, expressions, handlers, importing, loops, statements

__all__ = ["comprehensions", "expressions", "handlers", "importing", "loops", "statements"]
