"""Command lines. What they hold is always a guess: a default, or an argument in `.vscode/launch.json`."""

import json
import os
import re
import shlex
from pathlib import Path

from weightlint.code.domain.abstract import NONE, UNKNOWN, Class, Const, Instance, List, Origin, Supplier, Value
from weightlint.code.domain.knowledge import as_guess, items_of, known
from weightlint.code.evaluate.calls import instantiate, invoke
from weightlint.code.state.table import Call, chained, knows
from weightlint.project.sources import Project

MAX_LAUNCHES = 4
#: JSON with comments: strings are kept; comments and trailing commas go.
_NOT_JSON = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/|,(?=(?:\s|//[^\n]*\n|/\*.*?\*/)*[\]}])', re.DOTALL)
_FLAG_DEFAULTS = {"store_true": False, "store_false": True}


def launches(script: str, project: Project) -> list[list[str]]:
    """The command lines that the editor's debugger would start the script with."""
    found = []
    for root in project.roots:
        try:
            text = project.text(os.fspath(root / ".vscode" / "launch.json")) or "{}"
            for launch in json.loads(_NOT_JSON.sub(r"\1", text)).get("configurations", []):
                arguments = launch.get("args", [])
                words = shlex.split(arguments) if isinstance(arguments, str) else list(map(str, arguments))
                program = launch.get("program") or launch.get("module", "").replace(".", "/") + ".py"
                if words and (program == "${file}" or root / _expanded(program, root) == Path(script)):
                    found.append([_expanded(word, root) for word in words])
        except (ValueError, TypeError, AttributeError, RecursionError):
            continue
    return found[:MAX_LAUNCHES]


def _expanded(text: str, root: Path) -> str:
    return re.sub(r"\$\{workspace(Folder|Root)\}", lambda _: os.fspath(root), text)


class Parser(Instance):
    """Its slots are the options' values by destination."""

    def __init__(self) -> None:
        super().__init__("argparse.ArgumentParser")
        #: Each `add_argument` call, by destination.
        self.options: dict[str, Call] = {}


@knows("argparse.ArgumentParser configargparse.ArgumentParser configargparse.ArgParser")
def _parser(call: Call) -> Value:
    parser = Parser()
    for parent in items_of(call.get(None, "parents", List())) or ():
        if isinstance(parent, Parser):
            parser.slots |= parent.slots
            parser.options |= parent.options
    return parser


chained("add_argument_group add_mutually_exclusive_group add_subparsers add_parser", prefix="argparse.ArgumentParser.")


@knows("argparse.ArgumentParser.add_argument")
def _add_argument(call: Call) -> Value:
    parser, flags = call.get(0), _flags(call)
    call.run.earn(2 * len(call.values) + 4)
    if isinstance(parser, Parser) and flags:
        longest = next((flag for flag in flags if flag.startswith("--")), flags[0])
        name = str(known(call.kwargs.get("dest"), longest.lstrip("-").replace("-", "_")))
        implied = _FLAG_DEFAULTS.get(str(known(call.kwargs.get("action"))))
        default = call.get(None, "default", Const(implied, (Origin(implied, call.frame.block, call.node),)))
        is_required = known(call.kwargs.get("required")) or not (flags[0].startswith("-") or "nargs" in call.kwargs)
        # Two subcommands may give one name different defaults.
        is_disputed = name in parser.slots and known(parser.slots[name]) != known(default)
        parser.slots[name] = UNKNOWN if is_required or is_disputed else _typed(call, call, default)
        parser.options[name] = call
    return UNKNOWN


def _flags(option: Call) -> list[str]:
    return [flag for flag in map(known, option.args[1:]) if isinstance(flag, str) and flag]


def _typed(call: Call, option: Call, value: Value) -> Value:
    kind = option.kwargs.get("type")
    return invoke(kind, call.passing(value)) if kind and isinstance(known(value), str) else value


@knows("argparse.ArgumentParser.set_defaults")
def _set_defaults(call: Call) -> Value:
    if isinstance(parser := call.get(0), Parser):
        parser.slots |= call.kwargs
    return NONE


@knows("argparse.ArgumentParser.parse_args argparse.ArgumentParser.parse_known_args")
def _parse(call: Call) -> Value:
    parser = call.get(0)
    if not isinstance(parser, Parser):
        return UNKNOWN
    namespace = Instance("object", dict(parser.slots))
    namespace.guessed = True
    words = [str(known(word, "${unknown}")) for word in items_of(call.get(1, "args")) or ()]
    for name, text in _given(parser, words or call.run.arguments).items():
        option = parser.options[name]
        if text is None:
            namespace.slots[name] = Const(known(option.kwargs.get("action")) != "store_false")
        else:
            is_plain = "${" not in text and known(option.kwargs.get("nargs"), "?") == "?"
            namespace.slots[name] = _typed(call, option, Const(text)) if is_plain else UNKNOWN
    return List([namespace, UNKNOWN], tuple) if call.name.endswith("known_args") else namespace


def _given(parser: Parser, words: list[str]) -> dict[str, str | None]:
    """The text that a command line gives each option; None for a flag that takes none."""
    by_flag = {flag: name for name, option in parser.options.items() for flag in _flags(option)}
    positional = iter([name for flag, name in by_flag.items() if not flag.startswith("-")])
    given: dict[str, str | None] = {}
    rest = iter(words)
    for word in rest:
        flag, equals, text = word.partition("=")
        if not word.startswith("-"):
            given[next(positional, "")] = word
        elif name := by_flag.get(flag):
            takes_none = known(parser.options[name].kwargs.get("action")) in _FLAG_DEFAULTS
            given[name] = text if equals else None if takes_none else next(rest, "")
    given.pop("", None)
    return given


def _from_defaults(call: Call, schema: Value) -> Value:
    if not isinstance(schema, Class):
        return UNKNOWN
    return as_guess(instantiate(schema, Call(call.frame, call.node, [], {}, complete=False)))


@knows("tyro.cli draccus.parse pyrallis.parse simple_parsing.parse")
def _dataclass_cli(call: Call) -> Value:
    return _from_defaults(call, call.get(0, "config_class"))


@knows("transformers.HfArgumentParser trl.TrlParser")
def _dataclass_parser(call: Call) -> Value:
    schemas = call.get(0, "dataclass_types")
    return Instance(
        "transformers.HfArgumentParser", {"schemas": schemas if isinstance(schemas, List) else List([schemas])}
    )


@knows("parse_args_into_dataclasses parse_args_and_config", prefix="transformers.HfArgumentParser.")
def _parse_dataclasses(call: Call) -> Value:
    parser = call.get(0)
    schemas = items_of(parser.slots.get("schemas", UNKNOWN)) if isinstance(parser, Instance) else None
    return UNKNOWN if schemas is None else List((_from_defaults(call, schema) for schema in schemas), tuple)


@knows("typer.Option typer.Argument")
def _typer_default(call: Call) -> Value:
    default = call.get(0, "default")
    return UNKNOWN if known(default) is ... else as_guess(default)


@knows("click.option click.argument")
def _option(call: Call) -> Value:
    flags = [flag for flag in map(known, call.args) if isinstance(flag, str)]
    name = min(flags, key=lambda flag: (flag.startswith("-"), not flag.startswith("--")), default="")
    return Supplier([], {name.lstrip("-").replace("-", "_"): as_guess(call.get(None, "default"))})
