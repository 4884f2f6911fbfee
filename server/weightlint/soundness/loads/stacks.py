"""The numbered layers in a set of names."""

import re
from collections.abc import Iterable

_FIRST_NUMBER = re.compile(r"(.*?)\.([0-9]{1,6})\.")


def layer_of(name: str) -> tuple[str, int] | None:
    """`("model.layers", 3)` for `model.layers.3.mlp.weight`."""
    match = _FIRST_NUMBER.match(name)
    return (match[1], int(match[2])) if match else None


def stacks_in(names: Iterable[str]) -> dict[str, set[int]]:
    """The layer numbers of each outermost stack."""
    stacks: dict[str, set[int]] = {}
    for name in names:
        if layer := layer_of(name):
            stack, number = layer
            stacks.setdefault(stack, set()).add(number)
    return stacks


def depths_in(names: Iterable[str]) -> dict[str, int]:
    return {stack: max(numbers) + 1 for stack, numbers in stacks_in(names).items()}
