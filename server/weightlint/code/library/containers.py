"""Dicts and lists: their methods, and the builtins that make or walk them."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from weightlint.code.domain.abstract import NONE, UNKNOWN, Const, Dict, List, Value
from weightlint.code.domain.folding import fold
from weightlint.code.domain.knowledge import as_guess, items_of, known, part_of, truth
from weightlint.code.evaluate import checkpoints
from weightlint.code.evaluate.access import set_item
from weightlint.code.evaluate.calls import invoke
from weightlint.code.evaluate.checkpoints import like, unknown_like
from weightlint.code.state import picking
from weightlint.code.state.table import Call, Known, knows

_KINDS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": set}


def _on(kind: type) -> Callable[[Callable[[Call, Any], Value | None]], Known]:
    """Hands a method its receiver, which `dict.get(anything)` could make any value."""

    def decorate(method: Callable[[Call, Any], Value | None]) -> Known:
        return wraps(method)(lambda call: method(call, call.args[0]) if isinstance(call.get(0), kind) else None)

    return decorate


@knows("dict collections.OrderedDict typing.OrderedDict")
def _dict(call: Call) -> Value:
    result = Dict()
    for source in (*call.args, Dict(call.kwargs)):
        checkpoints.update(call.run, result, source)
    result.open |= not call.complete
    return result


@knows("dict.update")
@_on(Dict)
def _update(call: Call, owner: Dict) -> Value | None:
    for source in (*call.args[1:], Dict(call.kwargs)):
        checkpoints.update(call.run, owner, source)
    return NONE if call.complete else None


@knows("dict.keys dict.values dict.items")
@_on(Dict)
def _view(call: Call, owner: Dict) -> Value:
    picking.consult(call.run, owner)
    if call.name == "dict.items":
        return checkpoints.view(owner, lambda *pair: List(pair, tuple))
    # Keys take part in the arithmetic of sets.
    return (
        checkpoints.view(owner, lambda key, _: key, set)
        if call.name == "dict.keys"
        else checkpoints.view(owner, lambda _, value: value)
    )


@knows("dict.get dict.pop dict.setdefault")
@_on(Dict)
def _get(call: Call, owner: Dict) -> Value:
    key, default = call.get(1), call.get(2, "default", NONE)
    required = call.name == "dict.pop" and len(call.args) < 3
    found = checkpoints.entry(call.frame, owner, key, call.node_of(1) or call.node, required)
    if call.name == "dict.pop" and found:
        set_item(call.frame, owner, key, None)
    elif call.name == "dict.setdefault" and not (found and isinstance(key, Const)):
        set_item(call.frame, owner, key, default)
    # A fallback that is a container stays as sure as it was.
    return found or (UNKNOWN if required else as_guess(default, isinstance(default, Const) and owner.guessed))


@knows("list.append list.extend list.add list.insert list.pop list.remove list.sort list.reverse")
@_on(List)
def _change_list(call: Call, owner: List) -> Value | None:
    name, items = call.name.removeprefix("list."), owner.items
    start = len(items) if name in ("append", "extend", "add") else 0
    result: Value = NONE
    try:
        if name in ("append", "add"):
            items.append(call.get(1))
        elif name == "extend":
            items += items_of(call.get(1))  # type: ignore[arg-type]
        elif name == "insert":
            items.insert(known(call.get(1)), call.get(2))
        elif name == "pop":
            result = items.pop(known(call.get(1, default=Const(-1))))
        elif name == "remove":
            del items[known(owner).index(known(call.get(1), UNKNOWN))]
        elif name == "sort":
            items[:] = _sorted(call, items)  # type: ignore[assignment]
        else:
            items.reverse()
    except (TypeError, ValueError, IndexError, AttributeError):
        return None
    for index in range(start, max(len(items), len(owner.slots))):
        call.run.heap.write(owner, index, items[index] if index < len(items) else None)
    return part_of(owner) if owner.open else result


@knows("list.index list.count")
def _search_list(call: Call) -> Value:
    return fold(lambda items, *args: getattr(items, call.name[5:])(*args), *call.args) or UNKNOWN


@knows("list tuple set frozenset iter reversed sorted enumerate tqdm.tqdm tqdm.auto.tqdm")
def _sequence(call: Call) -> Value:
    source = call.get(0, "iterable", List())
    picking.consult(call.run, source)
    items = items_of(source)
    if items is not None and call.name == "sorted":
        items = _sorted(call, items)
    elif items is not None and call.name == "enumerate":
        start = known(call.get(1, "start", Const(0)))
        items = (
            [List((Const(at), one), tuple) for at, one in enumerate(items, start)] if isinstance(start, int) else None
        )
    elif items is not None and call.name in ("set", "frozenset"):
        distinct: dict[Any, Value] = {known(one, one): one for one in items if not isinstance(one, List | Dict)}
        items = list(distinct.values()) if all(isinstance(one, Const) for one in items) else None
    if items is None:
        return unknown_like(source)
    return like(source, items[::-1] if call.name == "reversed" else items, _KINDS.get(call.name, list))


def _sorted(call: Call, items: list[Value]) -> list[Value] | None:
    function = call.kwargs.get("key")
    keys = [invoke(function, call.passing(item)) if function else item for item in items]
    # A dict's items sort by their keys, which all differ.
    keys = [key.slots.get(0, key) if isinstance(key, List) and known(key) is None else key for key in keys]
    reverse = truth(call.get(None, "reverse", NONE))
    order = fold(lambda *plain: sorted(range(len(plain)), key=plain.__getitem__, reverse=bool(reverse)), *keys)
    return None if order is None or reverse is None else [items[index] for index in known(order)]


@knows("zip")
def _zip(call: Call) -> Value:
    columns = [items for source in call.args if (items := items_of(source)) is not None]
    if len(columns) < len(call.args) or not call.complete:
        return part_of(List(call.args))
    rows = List(List(row, tuple) for row in zip(*columns, strict=False))
    rows.load = next((source.load for source in call.args if source.load), None)
    return as_guess(rows, any(source.guessed for source in call.args))


@knows("map filter")
def _map(call: Call) -> Value | None:
    function, source = call.get(0), call.get(1)
    if (items := items_of(source)) is None or len(call.args) != 2:
        return part_of(source)
    results = [invoke(function, call.passing(item)) if known(function, True) else item for item in items]
    if call.name == "map":
        return like(source, results)
    verdicts = list(map(truth, results))
    kept = (item for item, verdict in zip(items, verdicts, strict=True) if verdict)
    return part_of(source) if None in verdicts else like(source, kept)


@knows("next")
def _next(call: Call) -> Value:
    items = items_of(call.get(0))
    if items is None or getattr(call.node_of(0), "id", None):  # An iterator with a name may have moved on.
        return part_of(call.get(0))
    return items[0] if items else call.get(1)


@knows("len")
def _len(call: Call) -> Value:
    value = call.get(0)
    items = items_of(value)
    return (fold(len, value) or UNKNOWN) if items is None else Const(len(items), guessed=value.guessed)


@knows("any all")
def _any(call: Call) -> Value:
    items, decisive = items_of(call.get(0)), call.name == "any"
    verdicts = [None] if items is None else list(map(truth, items))
    if decisive not in verdicts and None in verdicts:
        return UNKNOWN
    guessed = call.get(0).guessed or any(item.guessed for item in items or ())
    return Const(decisive == (decisive in verdicts), guessed=guessed)
