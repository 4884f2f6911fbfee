"""All the numbers that a checkpoint holds, and why some cannot be read.

A verdict about values goes through `contents`, and takes each entry either as read or as unread with a reason.
"""

from collections.abc import Iterator

from weightlint.formats.checkpoint import Branch, Checkpoint, Layout, Node, Plain, Tensor

#: How the names begin that `unnamed` makes up.
UNNAMED = "(unnamed tensor "
_REASONS: dict[Layout, str] = {
    "sparse": "sparse",
    "quantized": "quantized",
    "packed": "quantized",
    "meta": "saved from the meta device, without values",
    "sharded": "one rank's piece of a DTensor",
}


def why_unread(tensor: Tensor) -> str | None:
    """Why a tensor's stored elements are not its values. None only for the dense layout, so a new one is unread."""
    if tensor.layout == "dense":
        return None
    if tensor.quantization:
        return f"quantized by {tensor.quantization.scheme}"
    if tensor.dtype.startswith("GGML_TYPE_"):
        return "of a GGUF type that weightlint does not know"
    return _REASONS.get(tensor.layout, "not stored as plain numbers")


def contents(checkpoint: Checkpoint) -> dict[str, Tensor]:
    """The tensors, the arrays, and whatever else the file stores, each under a name of its own."""
    everything = dict(checkpoint.tensors)
    add_distinct(everything, arrays(checkpoint.root))
    add_distinct(everything, unnamed(checkpoint))
    return everything


def arrays(root: Node | None) -> dict[str, Tensor]:
    """The numbers in leaves that are not tensors, such as numpy arrays, by dotted name."""
    named: dict[str, Tensor] = {}
    for name, leaf in _plain_leaves(root, ""):
        if leaf.content:
            add_distinct(named, {name: leaf.content})
    return named


def unnamed(checkpoint: Checkpoint) -> dict[str, Tensor]:
    """What the file stores that no tensor or array in its tree leads to, such as a module's packed weights."""
    if not checkpoint.stored:
        return {}
    in_tree = [*checkpoint.tensors.values(), *arrays(checkpoint.root).values()]
    reached = {tensor.storage or tensor for tensor in in_tree}
    reached.update(storage for tensor in in_tree for storage in tensor.storages())  # A quantized layer's parts.
    rest = [tensor for tensor in checkpoint.stored if (tensor.storage or tensor) not in reached]
    return {f"{UNNAMED}{number})": tensor for number, tensor in enumerate(rest, 1)}


def add_distinct(tensors: dict[str, Tensor], more: dict[str, Tensor]) -> None:
    """A name that is taken gets a number, so that nothing is lost."""
    for name, tensor in more.items():
        tensors[f"{name}#{len(tensors) + 1}" if name in tensors else name] = tensor


def _plain_leaves(node: Node | None, name: str) -> Iterator[tuple[str, Plain]]:
    if isinstance(node, Plain):
        yield name, node
    elif isinstance(node, Branch):
        for key, child in node.children.items():
            if not isinstance(child, Tensor):
                yield from _plain_leaves(child, f"{name}.{key}" if name else str(key))
