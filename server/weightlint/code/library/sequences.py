"""Lists and their methods, and the builtins that walk any sequence."""

import ast
from collections.abc import Callable
from typing import Any

from weightlint.code.domain.abstract import (
    NONE,
    UNKNOWN,
    Const,
    List,
    Value,
)
from weightlint.code.domain.folding import MAX_SIZE, fold
from weightlint.code.domain.knowledge import is_none, items_of, known, part_of, truth
from weightlint.code.evaluate.calls import invoke
from weightlint.code.evaluate.checkpoints import like, unknown_like
from weightlint.code.state import picking
from weightlint.code.state.call import Call
from weightlint.code.state.table import knows

#: Changes a copy of a list's items, and gives the method's result; None if the change is not known.
Change = Callable[[Call, list[Value]], Value | None]


def _changes_list(names: str) -> Callable[[Change], Change]:
    """Registers a method that changes a list, and writes the changed items back."""

    def register(change: Change) -> Change:
        @knows(names, prefix="list.")
        def method(call: Call) -> Value | None:
            owner = call.get(0)
            if not isinstance(owner, List):
                return None
            items = owner.items
            result = change(call, items)
            if result is None:
                return None
            _write_back(call, owner, items)
            if owner.open:
                return part_of(owner)
            return result

        return change

    return register


def _write_back(call: Call, owner: List, items: list[Value]) -> None:
    for index in range(len(items), len(owner.slots)):
        call.heap.write(owner, index, None)
    for index, item in enumerate(items):
        if owner.slots.get(index) is not item:
            call.heap.write(owner, index, item)


@knows("list.append list.add")
def _append(call: Call) -> Value | None:
    owner = call.get(0)
    if not isinstance(owner, List):
        return None
    call.heap.write(owner, len(owner.slots), call.get(1))
    return NONE


@_changes_list("extend")
def _extend(call: Call, items: list[Value]) -> Value | None:
    more = call.heap.elements(call.get(1))
    if more is None:
        return None
    items += more
    return NONE


@_changes_list("insert")
def _insert(call: Call, items: list[Value]) -> Value | None:
    index = known(call.get(1))
    if not isinstance(index, int) or abs(index) > MAX_SIZE:
        return None
    items.insert(index, call.get(2))
    return NONE


@_changes_list("pop")
def _pop(call: Call, items: list[Value]) -> Value | None:
    index = known(call.get(1, default=Const(-1)))
    if not isinstance(index, int) or not -len(items) <= index < len(items):
        return None
    return items.pop(index)


@_changes_list("remove")
def _remove(call: Call, items: list[Value]) -> Value | None:
    constants, unwanted = known(call.get(0)), known(call.get(1), UNKNOWN)
    if not isinstance(constants, list) or unwanted not in constants:
        return None
    del items[constants.index(unwanted)]
    return NONE


@_changes_list("sort")
def _sort(call: Call, items: list[Value]) -> Value | None:
    ordered = _sorted(call, items)
    if ordered is None:
        return None
    items[:] = ordered
    return NONE


@_changes_list("reverse")
def _reverse(call: Call, items: list[Value]) -> Value | None:
    items.reverse()
    return NONE


@knows("list.index list.count")
def _search(call: Call) -> Value:
    return fold(lambda items, *args: getattr(items, call.last_name)(*args), *call.args) or UNKNOWN


def _sorted(call: Call, items: list[Value]) -> list[Value] | None:
    keys = [_sort_key(call, item) for item in items]
    reverse = truth(call.get(None, "reverse", NONE))
    if reverse is None:
        return None
    order = fold(lambda *plain: sorted(range(len(plain)), key=plain.__getitem__, reverse=reverse), *keys)
    if order is None:
        return None
    return [items[index] for index in known(order)]


def _sort_key(call: Call, item: Value) -> Value:
    key = item
    if function := call.kwargs.get("key"):
        key = invoke(function, call.passing(item))
    if isinstance(key, List) and known(key) is None:  # A dict's items sort by their keys, which all differ.
        return key.slots.get(0, key)
    return key


def _numbered(call: Call, items: list[Value]) -> list[Value] | None:
    start = known(call.get(1, "start", Const(0)))
    if not isinstance(start, int):
        return None
    return [List((Const(index), item), tuple) for index, item in enumerate(items, start)]


def _distinct(call: Call, items: list[Value]) -> list[Value] | None:
    by_constant: dict[Any, Value] = {}
    for item in items:
        if not isinstance(item, Const):
            return None
        by_constant[item.value] = item
    return list(by_constant.values())


def _walks(names: str, kind: type, arrange: Callable[[Call, list[Value]], list[Value] | None]) -> None:
    """Registers a builtin that makes one sequence from another's items."""

    @knows(names)
    def builtin(call: Call) -> Value:
        source = call.get(0, "iterable", List())
        picking.consult(call.run, source)
        items = items_of(source)
        if items is not None:
            items = arrange(call, items)
        if items is None:
            return unknown_like(source)
        return like(source, items, kind)


_walks("list iter tqdm.tqdm tqdm.auto.tqdm", list, lambda call, items: items)
_walks("tuple", tuple, lambda call, items: items)
_walks("reversed", list, lambda call, items: items[::-1])
_walks("sorted", list, _sorted)
_walks("enumerate", list, _numbered)
_walks("set frozenset", set, _distinct)


@knows("zip")
def _zip(call: Call) -> Value:
    columns = []
    for source in call.args:
        items = items_of(source)
        if items is not None:
            columns.append(items)
    if len(columns) < len(call.args) or not call.complete:
        return part_of(List(call.args))
    rows = List(List(row, tuple) for row in zip(*columns, strict=False))
    for source in call.args:
        rows.load = rows.load or source.load
        rows.guessed |= source.guessed
    return rows


@knows("map")
def _map(call: Call) -> Value:
    function, source = call.get(0), call.get(1)
    items = call.heap.elements(source)
    if items is None or len(call.args) != 2:
        return part_of(source)
    return like(source, [invoke(function, call.passing(item)) for item in items])


@knows("filter")
def _filter(call: Call) -> Value:
    function, source = call.get(0), call.get(1)
    items = call.heap.elements(source)
    if items is None:
        return part_of(source)
    kept = []
    for item in items:
        verdict = item if is_none(function) else invoke(function, call.passing(item))
        if truth(verdict) is None:
            return part_of(source)
        if truth(verdict):
            kept.append(item)
    return like(source, kept)


@knows("next")
def _next(call: Call) -> Value:
    source = call.get(0)
    items = call.heap.elements(source)
    if items is None or isinstance(call.node_of(0), ast.Name):  # An iterator with a name may have moved on.
        return part_of(source)
    return next(iter(items), call.get(1))


@knows("len")
def _len(call: Call) -> Value:
    source = call.get(0)
    items = items_of(source)
    if items is None:
        return fold(len, source) or UNKNOWN
    return Const(len(items), guessed=source.guessed)


@knows("any all")
def _any_or_all(call: Call) -> Value:
    source = call.get(0)
    items = items_of(source)
    if items is None:
        return UNKNOWN
    verdicts = list(map(truth, items))
    guessed = source.guessed or any(item.guessed for item in items)
    # One true item decides `any`, and one false item decides `all`.
    decisive = call.name == "any"
    if decisive in verdicts:
        return Const(decisive, guessed=guessed)
    if None in verdicts:
        return UNKNOWN
    return Const(not decisive, guessed=guessed)
