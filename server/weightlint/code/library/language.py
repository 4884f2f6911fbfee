"""Builtins, strings, and the standard library's small helpers."""

import builtins
import enum
import math
import re
from typing import Any

from weightlint.code.domain.abstract import (
    NONE,
    UNKNOWN,
    Const,
    Instance,
    Partial,
    Pattern,
    Value,
)
from weightlint.code.domain.folding import MAX_SIZE, fold, refuse_huge_width
from weightlint.code.domain.knowledge import as_guess, items_of, known, truth
from weightlint.code.source.recovery import SKIPPED
from weightlint.code.state.call import Call
from weightlint.code.state.disk import ANY_PATH, path_text
from weightlint.code.state.flow import Raised
from weightlint.code.state.table import harmless, knows

#: In a regular expression, what could take forever to match.
_REPEATED_GROUP = re.compile(r"[+*}|][^)]*\)[+*{]")
#: In a format string, an attribute or an item, which could reach any object.
_FIELD_WITH_ACCESS = re.compile(r"\{[^}:]*[.\[]")
_REGEX_OWNERS = {"re": re, "Pattern": re.Pattern, "Match": re.Match}

harmless("print repr id type callable hash input dir hex tqdm.write pprint.* logging.* warnings.* time.* gc.*")
harmless("display IPython.display.* accelerate.Accelerator.print accelerate.Accelerator.log")
harmless("random.seed json.dumps json.dump yaml.dump yaml.safe_dump loguru.* rich.* wandb.* numpy.* typing.*")
harmless("info debug warning warn error exception critical log print write add_text add_scalar", prefix="unknown.")
harmless("math.factorial math.comb math.perm")  # They could take forever.


def _folded(call: Call, owner: object) -> Value:
    """The result of the real function of that name."""
    function = getattr(owner, call.last_name, None)
    if function is None or call.last_name.startswith("_"):
        return UNKNOWN
    return fold(function, *call.args, **call.kwargs) or UNKNOWN


@knows("int float abs round divmod ord chr range")
def _pure_builtin(call: Call) -> Value:
    return _folded(call, builtins)


@knows("math.*")
def _math(call: Call) -> Value:
    return _folded(call, math)


@knows("sum min max")
def _reduce(call: Call) -> Value:
    if len(call.args) == 1 and items_of(call.args[0]) is None:
        return UNKNOWN
    return _folded(call, builtins)


@knows("str")
def _str(call: Call) -> Value:
    if isinstance(call.get(0), Pattern):
        return call.args[0]
    return _folded(call, builtins)


@knows("str.format str.format_map")
def _format(call: Call) -> Value:
    def formatted(template: str, /, *args: Any, **kwargs: Any) -> Any:
        refuse_huge_width(template)
        if _FIELD_WITH_ACCESS.search(template):
            raise ValueError(template)
        return getattr(template, call.last_name)(*args, **kwargs)

    if result := fold(formatted, *call.args, **call.kwargs):
        return result
    template = known(call.get(0))
    if call.last_name == "format" and isinstance(template, str):
        return Pattern(re.sub(r"\{[^}]*\}", "*", template))
    return UNKNOWN


@knows("str.*")
def _string_method(call: Call) -> Value:
    for argument in map(known, call.values):
        if isinstance(argument, int) and argument > MAX_SIZE:  # A width, as in `zfill`.
            return UNKNOWN
    return _folded(call, str)


@knows("re.sub re.match re.search re.fullmatch re.split re.findall re.escape re.compile Pattern.* Match.group*")
def _regex(call: Call) -> Value:
    pattern = known(call.get(0))
    if isinstance(pattern, re.Pattern):
        pattern = pattern.pattern
    if _REPEATED_GROUP.search(str(pattern)):
        return UNKNOWN
    return _folded(call, _REGEX_OWNERS[call.name.partition(".")[0]])


@knows("bool")
def _bool(call: Call) -> Value:
    value = call.get(0, default=NONE)
    verdict = truth(value)
    if verdict is None:
        return UNKNOWN
    return Const(verdict, guessed=value.guessed)


@knows("exit quit sys.exit os._exit argparse.ArgumentParser.error argparse.ArgumentParser.exit")
def _exit(call: Call) -> Value:
    raise Raised


harmless("eval locals")


@knows("exec globals")
def _may_set_any_variable(call: Call) -> Value:
    """Such code often overrides a script's settings, which are then no more than defaults."""
    for scope in call.frame.scope.chain():
        for name, value in list(scope.slots.items()):
            if isinstance(value, Const) and not name.startswith("__"):
                call.heap.write(scope, name, as_guess(value))
    return UNKNOWN


@knows(SKIPPED)
def _skipped_statement(call: Call) -> None:
    """It did not parse, so it is treated as a call that is not understood."""
    disk = call.run.disk
    if known(call.get(None, "may_write")) is not False:
        disk.note(disk.created, ANY_PATH)


@knows("functools.partial")
def _partial(call: Call) -> Value | None:
    if not call.args or not call.complete:
        return None
    function, *args = call.args
    return Partial(function, args, call.kwargs)


@knows("typing.cast")
def _cast(call: Call) -> Value:
    return call.get(1)


@knows("enum.auto")
def _auto(call: Call) -> Value:
    return Const(enum.auto())


@knows("contextlib.suppress")
def _suppress(call: Call) -> Value:
    return Instance(call.name)


@knows("sys.path.insert sys.path.append")
def _extend_import_path(call: Call) -> Value:
    text = call.args and path_text(call.args[-1])
    if text and (folder := call.run.disk.locate(text)):
        call.run.imports.folders.append(folder.path)
    return NONE


@knows("os.getenv os.environ.get")
def _environment(call: Call) -> Value:
    default = call.get(1, "default")
    if known(default) is None:
        return UNKNOWN
    return call.heap.as_guess(default)
