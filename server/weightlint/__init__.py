"""Read model files and check code against them, without running either."""

from importlib import import_module

TYPE_CHECKING = False  # Type checkers take this for typing's, which is slow to import.
if TYPE_CHECKING:
    from weightlint.api.checking import check
    from weightlint.api.conversion import convert
    from weightlint.api.difference import diff
    from weightlint.api.fitting import fit
    from weightlint.api.inspection import inspect
    from weightlint.api.statistics import stats
    from weightlint.api.tokenization import tokenize
    from weightlint.records import Finding, WeightlintError

__all__ = ["Finding", "WeightlintError", "check", "convert", "diff", "fit", "inspect", "stats", "tokenize"]
__version__ = "0.2.0"

_HOMES = {
    "Finding": "records",
    "WeightlintError": "records",
    "check": "api.checking",
    "convert": "api.conversion",
    "diff": "api.difference",
    "fit": "api.fitting",
    "inspect": "api.inspection",
    "stats": "api.statistics",
    "tokenize": "api.tokenization",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import on first use, so that a command pays only for its own modules."""
        if name not in _HOMES:
            raise AttributeError(f"module 'weightlint' has no attribute {name!r}")
        return getattr(import_module(f"weightlint.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
