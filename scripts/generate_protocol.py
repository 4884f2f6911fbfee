"""Writes extension/protocol.ts from the signatures of the panels' requests, so that the two sides cannot drift."""

import dataclasses
import inspect
import json
import os
import pkgutil
import types
import typing
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from weightlint.ide import panels, views
from weightlint.ide.views.plots import Plot
from weightlint.records import Finding

OUT = Path(__file__).parent.parent / "extension" / "protocol.ts"
SIMPLE = {
    str: "string",
    Path: "string",
    int: "number",
    float: "number",
    bool: "boolean",
    types.NoneType: "null",
    Any: "unknown",
    object: "unknown",
}


class Types:
    """Translates annotations as `serialize.plain` translates values."""

    def __init__(self) -> None:
        self.declarations: list[str] = []
        self._names: dict[type, str] = {}

    def of(self, hint: Any) -> str:
        origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
        if origin is typing.Literal:
            return " | ".join(map(json.dumps, arguments))
        if origin in (typing.Union, types.UnionType):
            return " | ".join(dict.fromkeys(map(self.of, arguments)))
        if origin in SIMPLE:
            return SIMPLE[origin]
        if origin is os.PathLike:
            return "string"
        if dataclasses.is_dataclass(origin):
            return self._record(hint)
        if issubclass(origin, Mapping):
            return f"Record<string, {self.of(arguments[1] if arguments else Any)}>"
        if issubclass(origin, tuple) and ... not in arguments:
            return f"[{', '.join(map(self.of, arguments or typing.get_type_hints(origin).values()))}]"
        if issubclass(origin, Sequence):
            return f"Array<{self.of(arguments[0] if arguments else Any)}>"
        raise TypeError(f"{hint} has no JSON form")

    def _record(self, record: type) -> str:
        if record not in self._names:
            taken = record.__name__ in self._names.values()
            module = record.__module__.rpartition(".")[2].title().replace("_", "")
            self._names[record] = name = module + record.__name__ if taken else record.__name__
            hints = typing.get_type_hints(record)
            members = "".join(
                f"  {field.name}?: {self.of(hints[field.name]).removesuffix(' | null')};\n"
                if field.default is None
                else f"  {field.name}: {self.of(hints[field.name])};\n"
                for field in dataclasses.fields(record)
            )
            self.declarations.append(f"export interface {name} {{\n{members}}}\n")
        return self._names[record]

    def request(self, function: Any) -> str:
        hints = typing.get_type_hints(function)
        params = "; ".join(
            f"{name}{'' if parameter.default is parameter.empty else '?'}: {self.of(hints[name])}"
            for name, parameter in inspect.signature(function).parameters.items()
        )
        return f"{{ params: {{ {params} }}; result: {self.of(hints['return'])} }}"


def main() -> None:
    for module in pkgutil.iter_modules(panels.__path__):
        import_module(f"{panels.__name__}.{module.name}")
    known = Types()
    # These come first, so that they keep their names. A later namesake gets its module's name in front.
    for record in (Finding, views.TreeQuery, views.TreePage, views.Grid, Plot):
        known.of(record)
    requests = "".join(
        f'  "{name}": {known.request(function)};\n' for name, function in sorted(panels.REQUESTS.items())
    )
    parts = ["// Written by scripts/generate_protocol.py.", f"export interface Requests {{\n{requests}}}\n"]
    OUT.write_text("\n".join(parts + known.declarations), encoding="utf-8")


if __name__ == "__main__":
    main()
