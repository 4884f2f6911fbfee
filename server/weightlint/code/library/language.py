"""Builtins, strings, and the standard library's small helpers."""

import builtins
import enum
import math
import re
from typing import Any

from weightlint.code.domain.abstract import NONE, UNKNOWN, Const, Instance, Partial, Pattern, Value
from weightlint.code.domain.folding import MAX_SIZE, fold, modest
from weightlint.code.domain.knowledge import as_guess, items_of, known, truth
from weightlint.code.source.recovery import SKIPPED
from weightlint.code.state.run import Raised
from weightlint.code.state.table import Call, harmless, knows

_REPEATED_GROUP = re.compile(r"[+*}|][^)]*\)[+*{]")


harmless("print repr id type callable hash input dir hex tqdm.write pprint.* logging.* warnings.* time.* gc.*")
harmless("display IPython.display.* accelerate.Accelerator.print accelerate.Accelerator.log")
harmless("random.seed json.dumps json.dump yaml.dump yaml.safe_dump loguru.* rich.* wandb.* numpy.* typing.*")
harmless("info debug warning warn error exception critical log print write add_text add_scalar", prefix="unknown.")


@knows("str int float abs round divmod ord chr range sum min max math.*")
def _pure(call: Call) -> Value:
    module, _, name = call.name.rpartition(".")
    if name == "str" and isinstance(call.get(0), Pattern):
        return call.args[0]
    if name in ("factorial", "comb", "perm"):
        return UNKNOWN
    if name in ("sum", "min", "max") and items_of(call.get(0)) is None and len(call.args) == 1:
        return UNKNOWN
    return fold(getattr(math if module else builtins, name, None) or _refuse, *call.args, **call.kwargs) or UNKNOWN


def _refuse() -> None:
    raise ValueError


@knows("str.*")
def _string_method(call: Call) -> Value:
    name = call.name.removeprefix("str.")

    def method(text: str, *args: Any, **kwargs: Any) -> Any:
        if name.startswith("format") and re.search(r"\{[^}:]*[.\[]", modest(text)):
            raise ValueError  # An attribute in a format string could reach any object.
        if any(isinstance(arg, int) and arg > MAX_SIZE for arg in args) and not name.startswith("format"):
            raise OverflowError
        return getattr(text, name)(*args, **kwargs)

    if name.startswith("_"):
        return UNKNOWN
    result = fold(method, *call.args, **call.kwargs)
    if not result and name == "format" and isinstance(template := known(call.get(0)), str):
        return Pattern(re.sub(r"\{[^}]*\}", "*", template))
    return result or UNKNOWN


@knows("re.sub re.match re.search re.fullmatch re.split re.findall re.escape re.compile Pattern.* Match.group*")
def _regex(call: Call) -> Value:
    owner, _, name = call.name.partition(".")
    pattern = known(call.get(0))
    if _REPEATED_GROUP.search(str(getattr(pattern, "pattern", pattern))) or name.startswith("_"):
        return UNKNOWN  # It could take for ever.
    function = getattr({"re": re, "Pattern": re.Pattern, "Match": re.Match}[owner], name, _refuse)
    return fold(function, *call.args, **call.kwargs) or UNKNOWN


@knows("bool")
def _bool(call: Call) -> Value:
    value = call.get(0, default=NONE)
    return UNKNOWN if (verdict := truth(value)) is None else Const(verdict, guessed=value.guessed)


@knows("exit quit sys.exit os._exit argparse.ArgumentParser.error argparse.ArgumentParser.exit")
def _exit(call: Call) -> Value:
    raise Raised


@knows("exec eval globals locals")
def _dynamic(call: Call) -> Value:
    """Such code often overrides a script's settings, which are then no more than defaults."""
    run = call.run
    for scope in call.frame.scope.chain() if call.name in ("exec", "globals") else ():
        for name, value in list(scope.slots.items()):
            if isinstance(value, Const) and not name.startswith("__"):
                run.heap.write(scope, name, as_guess(value))
    return UNKNOWN


@knows(SKIPPED)
def _skipped_statement(call: Call) -> None:
    """It did not parse, so it is treated as a call that is not understood."""
    if known(call.get(None, "may_write")) is not False:
        call.run.disk.created.add("*")


@knows("functools.partial")
def _partial(call: Call) -> Value | None:
    return Partial(call.args[0], call.args[1:], call.kwargs) if call.args and call.complete else None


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
    if (folder := known(call.args[-1] if call.args else None)) and (found := call.run.disk.locate(str(folder))):
        call.run.import_folders.append(found.path)
    return NONE


@knows("os.getenv os.environ.get")
def _environment(call: Call) -> Value:
    default = call.get(1, "default")
    return as_guess(default) if known(default) is not None else UNKNOWN
