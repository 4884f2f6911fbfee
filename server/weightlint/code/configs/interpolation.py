"""OmegaConf's `${…}`: an entry that is made from others."""

import re
from collections.abc import Hashable
from typing import NamedTuple

from weightlint.code.configs.trees import Interpolated, Unfilled
from weightlint.code.domain.abstract import UNKNOWN, Const, Container, Dict, List, Value, Write
from weightlint.code.domain.folding import fold

#: A longer chain of references is unknown.
MAX_DEPTH = 32
REFERENCE = re.compile(r"\$\{\s*([^${}]*?)\s*\}")
_KEY = re.compile(r"[^.\[\]]+")

Slot = tuple[Container, Hashable]


class _Template(NamedTuple):
    written: Const
    #: The containers around the entry, the root first.
    parents: tuple[Container, ...]


def interpolated(root: Value) -> Value:
    """The tree as OmegaConf has it: `${…}` is filled in now, and again after each change."""
    if not isinstance(root, Dict | List):
        return UNKNOWN
    _Interpolations(root).fill_in(_write_directly)
    return root


def _write_directly(holder: Container, key: Hashable, value: Value) -> None:
    holder.slots[key] = value


class _Interpolations:
    """The entries of one config that depend on others."""

    def __init__(self, root: Container) -> None:
        self._templates: dict[Slot, _Template] = {}
        self._filled: dict[Slot, Value] = {}
        self._collect((root,))

    def fill_in(self, write: Write) -> None:
        self._filled = {}
        for holder, key in self._templates:
            write(holder, key, self._entry(holder, key, depth=0))

    def _after_write(self, write: Write, slot: Slot) -> None:
        self._templates.pop(slot, None)
        self.fill_in(write)

    def _collect(self, parents: tuple[Container, ...]) -> None:
        holder = parents[-1]
        if isinstance(holder, Dict):
            holder.is_config = True
            holder.after_write = self._after_write
        for key, entry in holder.slots.items():
            if isinstance(entry, Dict | List):
                self._collect((*parents, entry))
            elif isinstance(entry, Const) and entry.value == "???":
                holder.slots[key] = UNKNOWN
            elif isinstance(entry, Const) and isinstance(entry.value, str) and "${" in entry.value:
                self._templates[holder, key] = _Template(entry, parents)

    def _entry(self, holder: Container, key: Hashable, depth: int) -> Value:
        slot = holder, key
        if slot not in self._templates:
            return holder.slots.get(key, UNKNOWN)
        if slot not in self._filled and depth < MAX_DEPTH:
            self._filled[slot] = UNKNOWN  # A cycle ends here.
            self._filled[slot] = self._fill(self._templates[slot], depth + 1)
        return self._filled.get(slot, UNKNOWN)

    def _fill(self, template: _Template, depth: int) -> Value:
        written = template.written
        parts = self._parts(template, depth)
        whole: Value | None = parts[0]  # A lone reference keeps its type.
        if len(parts) > 1:
            whole = fold(lambda *pieces: "".join(map(str, pieces)), *parts)
        if isinstance(whole, Container):
            return whole
        if not isinstance(whole, Const):
            return Unfilled(written)
        origins = (*whole.origins, *written.origins)
        return Interpolated(whole.value, origins, whole.guessed or written.guessed, whole.anchored, written)

    def _parts(self, template: _Template, depth: int) -> list[Value]:
        parts: list[Value] = []
        for index, piece in enumerate(REFERENCE.split(template.written.value)):
            is_reference = index % 2 == 1
            if is_reference:
                parts.append(self._referred_to(piece, template.parents, depth))
            elif "${" in piece or piece.endswith("\\"):  # A nested or an escaped one.
                parts.append(UNKNOWN)
            elif piece:
                origins = [origin._replace(value=piece) for origin in template.written.origins]
                parts.append(Const(piece, tuple(origins)))
        return parts

    def _referred_to(self, reference: str, parents: tuple[Container, ...], depth: int) -> Value:
        """`a.b` starts at the root, `.b` beside the entry, and `..b` one level up."""
        dots = len(reference) - len(reference.lstrip("."))
        is_resolver = ":" in reference
        if is_resolver or dots > len(parents):
            return UNKNOWN
        value: Value = parents[-dots]
        for key in _KEY.findall(reference):
            if isinstance(value, List) and key.isdecimal():
                value = self._entry(value, int(key), depth)
            elif isinstance(value, Dict):
                value = self._entry(value, key, depth)
            else:
                return UNKNOWN
        return value
