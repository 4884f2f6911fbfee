"""From a panel's request to its function and back, in a worker. See `panels` for the convention."""

import inspect
import types
import typing
from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from weightlint.ide import panels
from weightlint.ide.uris import local_path
from weightlint.records import UsageError
from weightlint.serialize import plain
from weightlint.wording import quoted


class UnknownRequest(UsageError):
    pass


def answer(name: str, params: object) -> Any:
    """The JSON result of the request `MODULE/FUNCTION`."""
    module = name.partition("/")[0]
    if module.isidentifier() and find_spec(f"{panels.__name__}.{module}"):
        import_module(f"{panels.__name__}.{module}")
    if name not in panels.REQUESTS:
        raise UnknownRequest(f"There is no request {quoted(name)}.")
    return plain(call(panels.REQUESTS[name], {} if params is None else params, "params"))


def call(function: Any, fields: object, where: str) -> Any:
    """A null stands for a default, and unknown fields are ignored, as elsewhere in LSP."""
    if not isinstance(fields, dict):
        raise UsageError(f"`{where}` must be an object.")
    arguments = {}
    for name, (annotation, required) in _parameters(function).items():
        if required or fields.get(name) is not None:
            arguments[name] = _checked(fields.get(name), annotation, f"{where}.{name}")
    return function(**arguments)


@cache
def _parameters(function: Any) -> dict[str, tuple[Any, bool]]:
    annotations = typing.get_type_hints(function)
    parameters = inspect.signature(function).parameters.items()
    return {name: (annotations[name], parameter.default is parameter.empty) for name, parameter in parameters}


def _checked(value: Any, annotation: Any, where: str) -> Any:
    origin, inner = get_origin(annotation), get_args(annotation)
    if annotation in (Any, object) or annotation is type(value):
        return value
    if origin in (typing.Union, types.UnionType):
        return _first_match(value, inner, where)
    if origin is Literal and value in inner:
        return value
    if annotation is float and type(value) is int:
        return float(value)
    if annotation is Path and isinstance(value, str) and (path := local_path(value)):
        return path
    if origin in (list, tuple, Sequence) and isinstance(value, list):
        kinds = inner if origin is tuple and ... not in inner else inner[:1] * len(value)
        if len(kinds) == len(value):
            items = [_checked(item, kinds[at], f"{where}[{at}]") for at, item in enumerate(value)]
            return tuple(items) if origin is tuple else items
    if origin in (dict, Mapping) and isinstance(value, dict):
        return {key: _checked(item, inner[1], f"{where}.{key}") for key, item in value.items()}
    if is_dataclass(annotation):
        return call(annotation, value, where)
    raise UsageError(f"{quoted(where)} must be {_described(annotation)}.")


def _first_match(value: Any, choices: Sequence[Any], where: str) -> Any:
    errors = []
    for choice in sorted(choices, key=lambda choice: choice is not Path):
        try:
            return _checked(value, choice, where)
        except UsageError as error:
            errors.append(error)
    raise errors[0]


def _described(annotation: Any) -> str:
    if get_origin(annotation) is Literal:
        return f"one of {', '.join(map(str, get_args(annotation)))}"
    words = {Path: "a file: URI", str: "text", bool: "true or false", int: "a whole number", float: "a number"}
    return words.get(annotation, "an object" if get_origin(annotation) in (dict, Mapping) else "a list")
