"""Command lines. What they hold is always a guess: a default, or an argument in `.vscode/launch.json`."""

from weightlint.code.domain.abstract import NONE, UNKNOWN, Class, Const, Instance, List, Origin, Supplier, Value
from weightlint.code.domain.knowledge import items_of, known
from weightlint.code.evaluate.calls import instantiate, invoke
from weightlint.code.state.call import Call
from weightlint.code.state.table import chained, knows

#: What a flag holds when it is not given.
_FLAG_DEFAULTS = {"store_true": False, "store_false": True}


class Parser(Instance):
    """An `ArgumentParser`. Its slots are the options' values by destination."""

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
    call.run.budget.earn(2 * len(call.values) + 4)  # What the call took: a script may have hundreds.
    if not isinstance(parser, Parser) or not flags:
        return UNKNOWN
    name = _destination(call, flags)
    default = _default(call)
    is_positional = not flags[0].startswith("-")
    is_required = known(call.kwargs.get("required")) or (is_positional and "nargs" not in call.kwargs)
    # Two subcommands may give one name different defaults.
    is_disputed = name in parser.slots and known(parser.slots[name]) != known(default)
    if is_required or is_disputed:
        parser.slots[name] = UNKNOWN
    else:
        parser.slots[name] = _converted(call, call, default)
    parser.options[name] = call
    return UNKNOWN


def _flags(option: Call) -> list[str]:
    return [flag for flag in map(known, option.args[1:]) if isinstance(flag, str) and flag]


def _action(option: Call) -> str:
    return str(known(option.kwargs.get("action")))


def _destination(option: Call, flags: list[str]) -> str:
    long_flags = [flag for flag in flags if flag.startswith("--")]
    flag = (long_flags or flags)[0]
    return str(known(option.kwargs.get("dest"), _as_identifier(flag)))


def _as_identifier(flag: str) -> str:
    return flag.lstrip("-").replace("-", "_")


def _default(option: Call) -> Value:
    implied = _FLAG_DEFAULTS.get(_action(option))
    origin = Origin(implied, option.frame.block, option.node)
    return option.get(None, "default", Const(implied, (origin,)))


def _converted(call: Call, option: Call, value: Value) -> Value:
    """argparse hands a text, also a default one, to the option's `type`."""
    converter = option.kwargs.get("type")
    if converter and isinstance(known(value), str):
        return invoke(converter, call.passing(value))
    return value


@knows("argparse.ArgumentParser.set_defaults")
def _set_defaults(call: Call) -> Value:
    parser = call.get(0)
    if isinstance(parser, Parser):
        parser.slots |= call.kwargs
    return NONE


@knows("argparse.ArgumentParser.parse_args")
def _parse_args(call: Call) -> Value:
    parser = call.get(0)
    if not isinstance(parser, Parser):
        return UNKNOWN
    namespace = Instance("object", dict(parser.slots))
    namespace.guessed = True
    words = [str(known(word, "${unknown}")) for word in items_of(call.get(1, "args")) or ()]
    for name, text in _given(parser, words or call.run.libraries.arguments).items():
        namespace.slots[name] = _given_value(call, parser.options[name], text)
    return namespace


@knows("argparse.ArgumentParser.parse_known_args")
def _parse_known_args(call: Call) -> Value:
    return List([_parse_args(call) or UNKNOWN, UNKNOWN], tuple)


def _given(parser: Parser, words: list[str]) -> dict[str, str | None]:
    """The text that a command line gives each option; None for a flag that takes none."""
    names_by_flag = {}
    for name, option in parser.options.items():
        names_by_flag.update(dict.fromkeys(_flags(option), name))
    positional = [name for flag, name in names_by_flag.items() if not flag.startswith("-")]
    given: dict[str, str | None] = {}
    remaining = iter(words)
    for word in remaining:
        flag, equals, text = word.partition("=")
        if not word.startswith("-"):
            if positional:
                given[positional.pop(0)] = word
        elif flag in names_by_flag:
            name = names_by_flag[flag]
            if equals:
                given[name] = text
            elif _action(parser.options[name]) in _FLAG_DEFAULTS:
                given[name] = None
            else:
                given[name] = next(remaining, "")
    return given


def _given_value(call: Call, option: Call, text: str | None) -> Value:
    if text is None:
        return Const(_action(option) != "store_false")
    takes_several = known(option.kwargs.get("nargs"), "?") != "?"
    if takes_several or "${" in text:  # The editor fills such a variable in.
        return UNKNOWN
    return _converted(call, option, Const(text))


def _from_defaults(call: Call, schema: Value) -> Value:
    """A dataclass whose fields the command line may override."""
    if not isinstance(schema, Class):
        return UNKNOWN
    return call.heap.as_guess(instantiate(schema, Call(call.frame, call.node, [], {}, complete=False)))


@knows("tyro.cli draccus.parse pyrallis.parse simple_parsing.parse")
def _dataclass_cli(call: Call) -> Value:
    return _from_defaults(call, call.get(0, "config_class"))


@knows("transformers.HfArgumentParser trl.TrlParser")
def _dataclass_parser(call: Call) -> Value:
    schemas = call.get(0, "dataclass_types")
    if not isinstance(schemas, List):
        schemas = List([schemas])
    return Instance("transformers.HfArgumentParser", {"schemas": schemas})


@knows("parse_args_into_dataclasses parse_args_and_config", prefix="transformers.HfArgumentParser.")
def _parse_dataclasses(call: Call) -> Value:
    parser = call.get(0)
    if not isinstance(parser, Instance):
        return UNKNOWN
    schemas = items_of(parser.slots.get("schemas", UNKNOWN))
    if schemas is None:
        return UNKNOWN
    return List([_from_defaults(call, schema) for schema in schemas], tuple)


@knows("typer.Option typer.Argument")
def _typer_default(call: Call) -> Value:
    default = call.get(0, "default")
    if known(default) is ...:  # It is required.
        return UNKNOWN
    return call.heap.as_guess(default)


@knows("click.option click.argument")
def _click_option(call: Call) -> Value:
    """click names the parameter after a bare word, or else after a long flag."""
    flags = [flag for flag in map(known, call.args) if isinstance(flag, str)]
    flag = min(flags, key=lambda flag: (flag.startswith("-"), not flag.startswith("--")), default="")
    return Supplier([], {_as_identifier(flag): call.heap.as_guess(call.get(None, "default"))})
