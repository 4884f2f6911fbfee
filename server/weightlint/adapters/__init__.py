"""A checkpoint as an adapter: its algorithm, ranks, naming convention and base family, from the header."""

from weightlint.adapters.detection import Adapter, describe, detect, kind
from weightlint.adapters.faults import findings
from weightlint.adapters.grouping import AdaptedModule, extras, modules
from weightlint.adapters.metadata import is_sensitive

__all__ = ["AdaptedModule", "Adapter", "describe", "detect", "extras", "findings", "is_sensitive", "kind", "modules"]
