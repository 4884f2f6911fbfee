"""Shallow and deep copies."""

import copy

from weightlint.code.domain.abstract import (
    Container,
    Instance,
    Scope,
    Value,
    Weight,
)
from weightlint.code.models.networks import Part
from weightlint.code.state.call import Call
from weightlint.code.state.run import Run
from weightlint.code.state.table import knows


@knows("copy.copy dict.copy list.copy dataclasses.replace")
def _copy(call: Call) -> Value:
    original = call.get(0)
    if not isinstance(original, Container):
        return original
    duplicate = _shallow_copy(original)
    if isinstance(duplicate, Instance):
        duplicate.slots |= call.kwargs
    return duplicate


@knows("copy.deepcopy")
def _deepcopy(call: Call) -> Value:
    return deep_copy(call.run, call.get(0))


def deep_copy(run: Run, original: Value) -> Value:
    """As in Python, what the original holds twice, such as a tied weight, is copied once."""
    copies: dict[Value, Value] = {}

    def copied(value: Value) -> Value:
        if value in copies:
            return copies[value]
        if isinstance(value, Weight):
            copies[value] = copy.copy(value)
        elif isinstance(value, Container) and not isinstance(value, Scope):
            run.budget.steps += len(value.slots)
            duplicate = copies[value] = _shallow_copy(value)
            duplicate.slots = {key: copied(entry) for key, entry in value.slots.items()}
            if isinstance(duplicate, Part):
                duplicate.holder = copies.get(duplicate.holder, duplicate.holder)
        return copies.get(value, value)

    return copied(original)


def _shallow_copy(original: Container) -> Container:
    slots = dict(original.slots)  # This fills a lazy dict before it is copied.
    duplicate = copy.copy(original)
    Container.__init__(duplicate, slots)
    return duplicate
