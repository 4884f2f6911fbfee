"""A saved optimizer: the shapes that its groups expect, and the parameter that each of its states belongs to."""

from collections.abc import Iterator, Sequence

from weightlint.formats.checkpoint import Branch, Checkpoint, Node, Plain, Tensor
from weightlint.formats.tree import flatten

Shape = tuple[int, ...]
#: Every torch optimizer that keeps a value for each element does so under one of these names.
_STATES = ("exp_avg", "momentum_buffer", "square_avg", "sum", "exp_avg_sq")
BUFFER_NAMES = ("running_mean", "running_var", "num_batches_tracked")


def saved_groups(optimizer: Node | None) -> list[list[Shape | None]] | None:
    """For each group, its parameters' shapes; None for one with no state. None if this is no optimizer's state."""
    groups, states = _child(optimizer, "param_groups"), _child(optimizer, "state")
    if not (isinstance(groups, Branch) and isinstance(states, Branch)):
        return None
    shapes: list[list[Shape | None]] = []
    first = 0
    for group in groups.children.values():
        count = _length(_child(group, "params"))
        if count is None:
            return None
        shapes.append([_shape(_child(states, number)) for number in range(first, first + count)])
        first += count
    return shapes


def state_owners(checkpoint: Checkpoint) -> dict[str, str]:
    """By the name of each optimizer state in the file, its parameter's name, where the file proves it."""
    if not isinstance(checkpoint.root, Branch):
        return {}
    entries = dict(_entries(checkpoint.root))
    optimizers = {prefix: groups for prefix, node in entries.items() if (groups := saved_groups(node))}
    models = [node for prefix, node in entries.items() if prefix and prefix not in optimizers]
    owners = {}
    for prefix, groups in optimizers.items():
        candidates = {tuple(_stated_names(entries[prefix]))} - {()}
        if not candidates:
            candidates = {tuple(_names_by_order(groups, model)) for model in models} - {()}
        if len(candidates) != 1:
            continue
        for number, name in enumerate(candidates.pop()):
            state = _child(_child(entries[prefix], "state"), number)
            for key in flatten(state) if state else ():
                owners[f"{prefix}state.{number}.{key}"] = name
    return owners


def _entries(root: Branch) -> Iterator[tuple[str, Node]]:
    """With the prefix of their tensors' names. Lightning keeps its optimizers in a list."""
    yield "", root
    for key, child in root.children.items():
        if isinstance(child, Branch) and child.kind == "list":
            yield from ((f"{key}.{place}.", item) for place, item in child.children.items() if isinstance(item, Branch))
        elif isinstance(child, Branch):
            yield f"{key}.", child


def _stated_names(optimizer: Node) -> Iterator[str]:
    """torch saves them if the optimizer was given `named_parameters()`."""
    groups = _child(optimizer, "param_groups")
    for group in groups.children.values() if isinstance(groups, Branch) else ():
        names = _child(group, "param_names")
        for name in names.children.values() if isinstance(names, Branch) else ():
            yield str(name.value) if isinstance(name, Plain) else ""


def _names_by_order(groups: Sequence[Sequence[Shape | None]], model: Node) -> list[str]:
    """Empty unless each group's shapes occur in the model in their order, in one way only."""
    first_names: dict[Tensor, str] = {}
    for name, tensor in flatten(model).items():
        if "float" in tensor.dtype and not name.endswith(BUFFER_NAMES):
            first_names.setdefault(tensor, name)
    parameters = {name: tensor.shape for tensor, name in first_names.items()}
    names: list[str] = []
    for group in groups:
        earliest = _earliest(group, list(parameters.items()))
        latest = _earliest(group[::-1], list(parameters.items())[::-1])[::-1]
        # Code that makes groups often sorts their names, which the shapes may not show.
        may_be_sorted = len(groups) > 1 and earliest != sorted(earliest)
        may_be_sorted = may_be_sorted and [parameters[name] for name in sorted(earliest)] == list(group)
        if len(earliest) != len(group) or earliest != latest or may_be_sorted:
            return []
        names += earliest
    return names if len(set(names)) == len(names) else []


def _earliest(shapes: Sequence[Shape | None], parameters: Sequence[tuple[str, Shape]]) -> list[str]:
    """A parameter without state may be any."""
    names: list[str] = []
    for name, shape in parameters:
        if len(names) < len(shapes) and shapes[len(names)] in (shape, None):
            names.append(name)
    return names


def _child(node: Node | None, key: str | int) -> Node | None:
    return node.children.get(key) if isinstance(node, Branch) else None


def _length(node: Node | None) -> int | None:
    if isinstance(node, Plain):
        return node.content.elements if node.content else None
    return len(node.children) if isinstance(node, Branch) else None


def _shape(state: Node | None) -> Shape | None:
    for name in _STATES:
        if isinstance(tensor := _child(state, name), Tensor):
            return tensor.shape
    return None
