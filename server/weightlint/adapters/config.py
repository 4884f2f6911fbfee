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
        by_key = patterns if isinstance(patterns, Mapping) else {}
        self.values = list(by_key.values())
        # Some configs name every module, so plain names are looked up and not tried in turn.
        self._positions: dict[str, int] = {}
        self._regexes: dict[int, re.Pattern[str] | None] = {}
        for position, key in enumerate(by_key):
            if _PLAIN_NAME.fullmatch(key):
                self._positions[key] = position
            else:
                self._regexes[position] = regex(rf"(.*\.)?({key})$")

    def get(self, path: str, default: object) -> object:
        """None where a pattern that we do not run might have matched."""
        if not self.values:
            return default
        by_name = [self._positions[name] for name in suffixes(path) if name in self._positions]
        first_name = min(by_name, default=len(self.values))
        for position, pattern in self._regexes.items():
            if position > first_name:
                break
            if pattern is None:
                return None
            if pattern.match(path):
                return self.values[position]
        return self.values[first_name] if by_name else default


class Config:
    """The fields of a peft config, and what peft makes of them for each module."""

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
        for algorithm in ALGORITHMS.values():
            if kind in algorithm.peft_type.split():
                return algorithm
        return named(kind.lower()) if _METHOD.fullmatch(kind) else None

    def quoted_numbers(self) -> dict[str, str]:
        """The fields that hold text where peft computes with a number."""
        values = [(field, self.fields.get(field)) for field in _NUMBERS]
        values += [("rank_pattern", rank) for rank in self._ranks.values]
        values += [("alpha_pattern", alpha) for alpha in self._alphas.values]
        return {field: value for field, value in values if isinstance(value, str)}

    def patterns_not_run(self) -> list[str]:
        """The regular expressions that choose its layers or their ranks, and that repeat a group."""
        patterns = [self.fields.get(field) for field in ("target_modules", "exclude_modules")]
        if isinstance(ranks := self.fields.get("rank_pattern"), Mapping):
            patterns += ranks
        return [pattern for pattern in patterns if isinstance(pattern, str) and _REPEATED_GROUP.search(pattern)]

    def alphas(self, algorithm: Algorithm) -> set[float]:
        """Every alpha that it names."""
        if not algorithm.alpha_field:
            return set()
        values = [self.fields.get(algorithm.alpha_field), *self._alphas.values]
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
        if rank and self.fields.get("use_rslora"):
            return math.sqrt(max(rank, 0))
        return rank

    def variant(self, path: str, rank: int | None) -> Variant | None:
        """What keeps this module from acting as a plain LoRA, if anything."""
        if rank and self.stacks_experts(path, rank) and rank != self.rank(path):
            return self._variant or STACKED_EXPERTS
        return self._variant

    def stacks_experts(self, path: str, rank: int) -> bool:
        """An adapter on a parameter of experts holds the factors of all of them in one matrix."""
        if not self.fields.get("target_parameters"):
            return False
        rank_of_one = self.rank(path)
        return bool(rank_of_one and rank % rank_of_one == 0)


def configs(checkpoint: Checkpoint) -> dict[str, Config]:
    """The config of each component that has one."""
    if checkpoint.adapter_config is not None:
        return dict.fromkeys(("", *TEXT_ENCODERS), Config(checkpoint.adapter_config, "adapter_config.json"))
    try:
        embedded = json.loads(checkpoint.metadata.get(EMBEDDED, "{}"))
    except (ValueError, RecursionError):
        return {}
    if not isinstance(embedded, dict):
        return {}
    by_component: dict[str, dict[str, Any]] = {}
    for key, value in embedded.items():
        prefix, _, field = key.rpartition(".")
        component = prefix if prefix in TEXT_ENCODERS else ""
        by_component.setdefault(component, {})[field] = value
    return {component: Config(fields, EMBEDDED) for component, fields in by_component.items()}
