"""YAML and JSON as values that know where they were written."""

import json
import re
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Literal

from weightlint.code.configs import trees
from weightlint.code.domain.abstract import UNKNOWN, Const, Dict, List, Origin, Value
from weightlint.code.domain.knowledge import as_guess, derived, known
from weightlint.code.results import Span
from weightlint.project.settings import parse_toml
from weightlint.project.sources import Project

#: Past these, an entry is unknown. Aliases can make a small file enormous.
MAX_ENTRIES = 50_000
MAX_DEPTH = 32
_MERGE = "tag:yaml.org,2002:merge"
_EXPONENT = re.compile(r"[-+]?[0-9]+(_[0-9]+)*(\.[0-9_]*)?[eE][-+]?[0-9]+$")

#: Who reads the file. `1e-4` is text to PyYAML and a number to the others, and only PyYAML makes dates.
Dialect = Literal["json", "yaml", "omegaconf"]


@dataclass(frozen=True, eq=False)
class ConfigText:
    """A config file, as the source of the values that are written in it."""

    path: str
    text: str

    def span(self, node: Any) -> Span:
        return Span(self.path, node.start_mark.index, node.end_mark.index)


@cache
def _loader(dialect: Dialect) -> Any:
    import yaml

    # Not the C parser, which would count bytes where we need characters.
    class Loader(yaml.SafeLoader):
        pass

    if dialect == "omegaconf":
        Loader.add_implicit_resolver("tag:yaml.org,2002:float", _EXPONENT, list("+-0123456789"))
        for resolvers in Loader.yaml_implicit_resolvers.values():
            resolvers[:] = [(tag, pattern) for tag, pattern in resolvers if not tag.endswith(":timestamp")]
    return Loader


@lru_cache(maxsize=64)
def _syntax_tree(text: str, dialect: Dialect) -> Any:
    import yaml

    if dialect == "json":  # YAML holds JSON, but for tabs.
        text = text.replace("\t", " ")
    try:
        return yaml.compose(text, _loader(dialect))
    except (yaml.YAMLError, RecursionError):
        return None


def read(project: Project, path: str, dialect: Dialect) -> Value:
    """A YAML or JSON file; unknown if it does not parse."""
    return _Reader(ConfigText(path, project.text(path) or ""), dialect).tree()


def read_toml(project: Project, path: str) -> Value:
    """A TOML file. Its values have no positions."""
    try:
        return derived(parse_toml(project.text(path) or ""))
    except (ValueError, RecursionError):
        return UNKNOWN


def from_overrides(arguments: list[str]) -> Value:
    """Command-line words such as `optimizer.lr=1e-4`, as a tree that is a guess."""
    result: Value = Dict()
    for argument in arguments:
        key, equals, text = argument.lstrip("+").partition("=")
        if equals:
            value = known(_Reader(ConfigText("", text), "omegaconf").tree(), text)
            result = trees.merged(result, trees.nested(key, derived(value)))
    return as_guess(result)


class _Reader:
    """Turns PyYAML's nodes into values."""

    def __init__(self, source: ConfigText, dialect: Dialect) -> None:
        import yaml

        self._source = source
        self._dialect = dialect
        self._constructor = yaml.constructor.SafeConstructor()
        self._entries = 0

    def tree(self) -> Value:
        return self._value(_syntax_tree(self._source.text, self._dialect), depth=0)

    def _value(self, node: Any, depth: int) -> Value:
        self._entries += 1
        if node is None or depth > MAX_DEPTH or self._entries > MAX_ENTRIES:
            return UNKNOWN
        if node.id == "sequence":
            return List(self._value(item, depth + 1) for item in node.value)
        if node.id == "mapping":
            return self._mapping(node, depth + 1)
        return self._scalar(node)

    def _mapping(self, node: Any, depth: int) -> Dict:
        """What `<<` brings in comes first, and a mapping's own entries override it."""
        inherited: dict[Any, Value] = {}
        own: dict[Any, Value] = {}
        for key_node, value_node in node.value:
            value = self._value(value_node, depth)
            if key_node.tag == _MERGE:
                inherited |= _merged_entries(value)
            elif isinstance(key := self._value(key_node, depth), Const):
                own[key.value] = value
        return Dict(inherited | own)

    def _scalar(self, node: Any) -> Value:
        import yaml

        try:
            if self._dialect == "json":
                scalar = json.loads(self._source.text[node.start_mark.index : node.end_mark.index])
            else:
                scalar = self._constructor.construct_object(node)
        except (yaml.YAMLError, ValueError):
            return UNKNOWN
        return Const(scalar, (Origin(scalar, self._source, node),))


def _merged_entries(value: Value) -> dict[Any, Value]:
    """`<<` takes a mapping, or a list of them in which the first wins."""
    if isinstance(value, Dict):
        return value.slots
    entries: dict[Any, Value] = {}
    if isinstance(value, List):
        for mapping in reversed(value.items):
            entries |= _merged_entries(mapping)
    return entries
