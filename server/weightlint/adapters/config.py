"""peft's config, from `adapter_config.json` or from the header of a file that diffusers saved."""

import json
import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from weightlint.adapters.algorithms import ALGORITHMS, Algorithm, named
from weightlint.adapters.conventions import TEXT_ENCODERS
from weightlint.adapters.variants import STACKED_EXPERTS, Variant, variant_of
from weightlint.formats.checkpoint import Checkpoint

EMBEDDED = "lora_adapter_metadata"

_PLAIN_NAME = re.compile(r"[\w.-]+")
_METHOD = re.compile(r"[A-Z][A-Z0-9_]{1,30}")
_NUMBERS = ("r", "init_r", "lora_alpha", "alpha", "lora_dropout")
_REPEATED_GROUP = re.compile(r"(?<!\\)\)[*+{]")


@lru_cache(maxsize=4096)
def regex(pattern: str) -> re.Pattern[str] | None:
    """None for a pattern that is invalid, or that repeats a group: matching that may take for ever."""
    try:
        return None if _REPEATED_GROUP.search(pattern) else re.compile(pattern)
    except (re.error, RecursionError, OverflowError):
        return None


def number(value: object) -> float | None:
    """A finite number, whole where it can be; None for anything else."""
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e300:
        return None
    return int(value) if value == int(value) else value


def suffixes(path: str) -> list[str]:
    """`a.b.c`, `b.c` and `c`."""
    parts = path.split(".")
    return [".".join(parts[start:]) for start in range(len(parts))]


class _Patterns:
    """A `rank_pattern` or `alpha_pattern`: the first key that matches the end of a module's path wins."""

    def __init__(self, patterns: object) -> None:
        found = patterns if isinstance(patterns, Mapping) else {}
        self.values = list(found.values())
        # Some configs name every module, so plain names are looked up and not tried in turn.
        self._names = {key: place for place, key in enumerate(found) if _PLAIN_NAME.fullmatch(key)}
        self._regexes = [
            (place, regex(rf"(.*\.)?({key})$")) for place, key in enumerate(found) if key not in self._names
        ]

    def get(self, path: str, default: object) -> object:
        """None where a pattern that we do not run might have matched."""
        if not self.values:
            return default
        places = {self._names[name]: True for name in suffixes(path) if name in self._names}
        places |= {place: bool(pattern) for place, pattern in self._regexes if not pattern or pattern.match(path)}
        if not places:
            return default
        return self.values[min(places)] if places[min(places)] else None


class Config:
    def __init__(self, fields: Mapping[str, Any], source: str) -> None:
        self.fields = fields
        #: Where it was found, for messages.
        self.source = source
        self._ranks = _Patterns(fields.get("rank_pattern"))
        self._alphas = _Patterns(fields.get("alpha_pattern"))
        self._variant = variant_of(fields)

    @property
    def algorithm(self) -> Algorithm | None:
        if self.fields.get("use_dora"):
            return ALGORITHMS["dora"]
        kind = str(self.fields.get("peft_type") or "LORA").upper()
        known = next((row for row in ALGORITHMS.values() if kind in row.peft_type.split()), None)
        return known or (named(kind.lower()) if _METHOD.fullmatch(kind) else None)

    def quoted_numbers(self) -> dict[str, str]:
        """The fields that hold text where peft computes with a number."""
        values = [(field, self.fields.get(field)) for field in _NUMBERS]
        values += [("rank_pattern", rank) for rank in self._ranks.values]
        values += [("alpha_pattern", alpha) for alpha in self._alphas.values]
        return {field: value for field, value in values if isinstance(value, str)}

    def alphas(self, algorithm: Algorithm) -> set[float]:
        values = [self.fields.get(algorithm.alpha_field), *self._alphas.values] if algorithm.alpha_field else []
        return {alpha for alpha in map(number, values) if alpha is not None}

    def alpha(self, algorithm: Algorithm, path: str) -> float | None:
        return number(self._alphas.get(path, self.fields.get(algorithm.alpha_field)))

    def rank(self, path: str) -> int | None:
        """The rank that peft would give this module."""
        if "init_r" in self.fields:  # AdaLoRA keeps a mask of the ranks that pruning left.
            mask = self._ranks.get(f"{path}.lora_E", None)
            rank = sum(map(bool, mask)) if isinstance(mask, list) else number(self.fields["init_r"])
        else:
            rank = number(self._ranks.get(path, self.fields.get("r")))
        return rank if isinstance(rank, int) else None

    def divisor(self, path: str, rank: int | None) -> float | None:
        """What peft divides alpha by."""
        if "init_r" in self.fields:  # Pruning leaves the scale as it was.
            return number(self.fields["init_r"])
        if rank is None or self.stacks_experts(path, rank):
            rank = self.rank(path)
        return math.sqrt(max(rank, 0)) if rank and self.fields.get("use_rslora") else rank

    def variant(self, path: str, rank: int | None) -> Variant | None:
        """What keeps this module from acting as a plain LoRA, if anything."""
        if (
            rank
            and self.fields.get("target_parameters")
            and self.stacks_experts(path, rank)
            and rank != self.rank(path)
        ):
            return self._variant or STACKED_EXPERTS
        return self._variant

    def stacks_experts(self, path: str, rank: int) -> bool:
        """An adapter on a parameter of experts holds the factors of all of them in one matrix."""
        own = self.rank(path)
        return bool(self.fields.get("target_parameters") and own and rank % own == 0)


def configs(checkpoint: Checkpoint) -> dict[str, Config]:
    """By component."""
    if checkpoint.adapter_config is not None:
        return dict.fromkeys(("", *TEXT_ENCODERS), Config(checkpoint.adapter_config, "adapter_config.json"))
    try:
        embedded = json.loads(checkpoint.metadata.get(EMBEDDED, "{}"))
    except (ValueError, RecursionError):
        return {}
    found: dict[str, dict[str, Any]] = {}
    for key, value in embedded.items() if isinstance(embedded, dict) else ():
        component, _, field = key.rpartition(".")
        found.setdefault(component if component in TEXT_ENCODERS else "", {})[field] = value
    return {component: Config(fields, EMBEDDED) for component, fields in found.items()}
