"""YAML and JSON as values that know where they were written, with OmegaConf's interpolation."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any, Literal

from weightlint.code.domain.abstract import NONE, UNKNOWN, Const, Container, Dict, List, Origin, Value, Write
from weightlint.code.domain.folding import fold
from weightlint.code.domain.knowledge import derived, known
from weightlint.code.results import Span
from weightlint.project.settings import parse_toml
from weightlint.project.sources import Project

#: Past these, an entry is unknown. Aliases can make a small file enormous.
MAX_ENTRIES = 50_000
MAX_DEPTH = 32
_REFERENCE = re.compile(r"\$\{\s*([^${}]*?)\s*\}")
_MERGE = "tag:yaml.org,2002:merge"
_EXPONENT = re.compile(r"[-+]?[0-9]+(_[0-9]+)*(\.[0-9_]*)?[eE][-+]?[0-9]+$")

#: Who reads the file. `1e-4` is text to PyYAML and a number to the others, and only PyYAML makes dates.
Dialect = Literal["json", "yaml", "omegaconf"]


@dataclass(frozen=True, eq=False)
class ConfigText:
    path: str
    text: str

    def span(self, node: Any) -> Span:
        return Span(self.path, node.start_mark.index, node.end_mark.index)


@dataclass(eq=False)
class Interpolated(Const):
    written: Const = NONE


@dataclass(eq=False)
class Unfilled(Value):
    """An interpolation whose value is unknown, though a merge may yet supply it."""

    written: Const


@cache
def _loader(dialect: Dialect) -> Any:
    import yaml

    # Not the C parser, which would count bytes where we need characters.
    class Loader(yaml.SafeLoader):
        pass

    if dialect == "omegaconf":
        Loader.add_implicit_resolver("tag:yaml.org,2002:float", _EXPONENT, list("+-0123456789"))  # type: ignore[no-untyped-call]
        Loader.yaml_implicit_resolvers = {
            first: [resolver for resolver in resolvers if not resolver[0].endswith(":timestamp")]
            for first, resolvers in Loader.yaml_implicit_resolvers.items()
        }
    return Loader


@lru_cache(maxsize=64)
def _syntax_tree(text: str, dialect: Dialect) -> Any:
    import yaml

    try:
        # YAML holds JSON, but for tabs.
        return yaml.compose(text.replace("\t", " ") if dialect == "json" else text, _loader(dialect))
    except (yaml.YAMLError, RecursionError):
        return None


def read(project: Project, path: str, dialect: Dialect) -> Value:
    return _as_value(ConfigText(path, project.text(path) or ""), dialect)


def command_line_value(text: str) -> Value:
    """What follows the `=` of an override such as `lr=1e-4`."""
    return derived(known(_as_value(ConfigText("", text), "omegaconf"), text))


def _as_value(source: ConfigText, dialect: Dialect) -> Value:
    import yaml

    scalars, budget = yaml.constructor.SafeConstructor(), iter(range(MAX_ENTRIES))

    def value(node: Any, depth: int) -> Value:
        if node is None or depth > MAX_DEPTH or next(budget, None) is None:
            return UNKNOWN
        if isinstance(node, yaml.SequenceNode):
            return List(value(item, depth + 1) for item in node.value)
        if isinstance(node, yaml.MappingNode):
            result = Dict()
            for key, item in sorted(node.value, key=lambda pair: pair[0].tag != _MERGE):
                entry = value(item, depth + 1)
                if key.tag == _MERGE:
                    for merged in reversed(entry.items) if isinstance(entry, List) else [entry]:
                        result.slots |= merged.slots if isinstance(merged, Dict) else {}
                elif isinstance(name := value(key, depth + 1), Const):
                    result.slots[name.value] = entry
            return result
        try:
            if dialect == "json":
                scalar = json.loads(source.text[node.start_mark.index : node.end_mark.index])
            else:
                scalar = scalars.construct_object(node)
        except (yaml.YAMLError, ValueError):
            return UNKNOWN
        return Const(scalar, (Origin(scalar, source, node),))

    return value(_syntax_tree(source.text, dialect), 0)


def read_toml(project: Project, path: str) -> Value:
    """Its values have no positions."""
    try:
        return derived(parse_toml(project.text(path) or ""))
    except (ValueError, RecursionError):
        return UNKNOWN


def configured(value: Value) -> Value:
    """Makes a tree's entries its attributes too."""
    if isinstance(value, Dict):
        value.is_config = True
    if isinstance(value, Dict | List):
        for entry in value.slots.values():
            configured(entry)
    return value


def merged(base: Value, override: Value) -> Value:
    """A new tree, in which dicts are merged key by key and interpolations are as they were written."""
    if isinstance(override, Interpolated | Unfilled):
        return override.written
    if isinstance(override, List):
        return UNKNOWN if override.open else List(merged(UNKNOWN, item) for item in override.items)
    if not isinstance(override, Dict):
        return override
    result = Dict({key: merged(UNKNOWN, entry) for key, entry in base.slots.items()} if isinstance(base, Dict) else {})
    for key, entry in override.slots.items():
        result.slots[key] = merged(result.slots.get(key, UNKNOWN), entry)
    result.guessed = override.guessed or override.open or base.guessed
    return result


def interpolated(root: Value) -> Value:
    """The tree as OmegaConf has it: `${…}` is filled in now, and again after each change."""
    if not isinstance(root, Dict | List):
        return UNKNOWN
    #: For each entry with an interpolation: its text, and the containers around it, the root first.
    templates: dict[tuple[Container, Any], tuple[Const, tuple[Container, ...]]] = {}

    def collect(around: tuple[Container, ...]) -> None:
        holder = around[-1]
        if isinstance(holder, Dict):
            holder.is_config, holder.after_write = True, refresh
        for key, entry in holder.slots.items():
            if isinstance(entry, Dict | List):
                collect((*around, entry))
            elif known(entry) == "???":
                holder.slots[key] = UNKNOWN
            elif isinstance(entry, Const) and "${" in str(entry.value):
                templates[holder, key] = entry, around

    def filled_in(holder: Container, key: Any, done: dict[tuple[Container, Any], Value], depth: int) -> Value:
        if (holder, key) not in templates:
            return holder.slots.get(key, UNKNOWN)
        if (holder, key) not in done and depth < MAX_DEPTH:
            done[holder, key] = UNKNOWN  # A cycle ends here.
            written, around = templates[holder, key]
            done[holder, key] = _fill(written, around, partial(filled_in, done=done, depth=depth + 1))
        return done.get((holder, key), UNKNOWN)

    def refresh(write: Write, changed: tuple[Container, Any] | None = None) -> None:
        if changed:
            templates.pop(changed, None)
        done: dict[tuple[Container, Any], Value] = {}
        for holder, key in templates:
            write(holder, key, filled_in(holder, key, done, 0))

    collect((root,))
    refresh(lambda holder, key, value: holder.slots.update({key: value}))
    return root


def _fill(written: Const, around: tuple[Container, ...], read_slot: Callable[[Container, Any], Value]) -> Value:
    parts: list[Value] = []
    for index, piece in enumerate(_REFERENCE.split(written.value)):
        if index % 2:
            dots = len(piece) - len(piece.lstrip("."))
            value: Value = UNKNOWN if ":" in piece or dots > len(around) else around[-dots]
            for key in re.findall(r"[^.\[\]]+", piece):
                index_or_key = int(key) if isinstance(value, List) and key.isdecimal() else key
                value = read_slot(value, index_or_key) if isinstance(value, Dict | List) else UNKNOWN
            parts.append(value)
        elif "${" in piece or piece.endswith("\\"):
            parts.append(UNKNOWN)
        elif piece:
            parts.append(Const(piece, tuple(origin._replace(value=piece) for origin in written.origins)))
    whole = parts[0] if len(parts) == 1 else fold(lambda *each: "".join(map(str, each)), *parts)
    if not isinstance(whole, Const):
        return whole if isinstance(whole, Container) else Unfilled(written)
    origins = (*whole.origins, *written.origins)
    return Interpolated(whole.value, origins, whole.guessed or written.guessed, whole.anchored, written)
