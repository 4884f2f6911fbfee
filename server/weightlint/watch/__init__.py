"""What runs inside the user's program. It records facts about loads; `weightlint.runs` judges them.

The user's interpreter may be Python 3.9, and need not have weightlint. So this package imports only itself, by relative
imports, the standard library and torch.
"""
