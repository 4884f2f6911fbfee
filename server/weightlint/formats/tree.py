"""Going through a checkpoint's tree."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace

from weightlint.formats.checkpoint import Branch, Checkpoint, Node, Tensor


def state_dict(children: Mapping[str, Node]) -> Branch:
    return Branch("dict", "dict", dict(children.items()))


def flatten(node: Node | None) -> dict[str, Tensor]:
    """Every tensor under its dotted name. Where two paths spell one name, the later gets `#2`."""
    if not isinstance(node, Branch):
        return {"": node} if isinstance(node, Tensor) else {}
    tensors: dict[str, Tensor] = {}
    repeats: dict[str, int] = {}
    open_branches: list[tuple[str, Iterator[tuple[str | int, Node]]]] = [("", iter(node.children.items()))]
    while open_branches:
        prefix, children = open_branches[-1]
        for key, child in children:
            if isinstance(child, Tensor):
                name = f"{prefix}{key}"
                while name in tensors:
                    repeats[name] = repeats.get(name, 1) + 1
                    name = f"{name}#{repeats[name]}"
                tensors[name] = child
            elif isinstance(child, Branch):
                open_branches.append((f"{prefix}{key}.", iter(child.children.items())))
                break
        else:
            open_branches.pop()
    return tensors


def bundled(checkpoint: Checkpoint) -> Checkpoint:
    """With a branch for each companion, such as `unfrozen_weights`: the folder as one tree, to show."""
    readable = {os.path.splitext(name)[0]: other for name, other in checkpoint.companions.items() if other.root}
    if not readable or not isinstance(checkpoint.root, Branch):
        return checkpoint
    children = dict(checkpoint.root.children)
    children.update((name, other.root) for name, other in readable.items() if other.root)
    root = checkpoint.root._replace(children=children)
    return replace(
        checkpoint,
        root=root,
        tensors=flatten(root),
        stored=checkpoint.stored + tuple(tensor for other in readable.values() for tensor in other.stored),
        files=checkpoint.files + tuple(file for other in readable.values() for file in other.files),
        size=checkpoint.size + sum(other.size for other in readable.values()),
    )
