"""A part of a checkpoint in a few words, as completion, hover and hints all say it."""

from collections import Counter
from collections.abc import Iterable, Iterator

from weightlint.formats.checkpoint import Branch, Node, Plain, Tensor
from weightlint.wording import counted, printable, shape_text, short_dtype


def describe(node: Node) -> str:
    """One line: `float32 [3, 8]`, `int 3`, `dict · 8 tensors · fp32`."""
    if isinstance(node, Tensor):
        return f"{node.dtype} {shape_text(node.shape)}"
    if isinstance(node, Plain):
        return printable(node.type_name if node.text == node.type_name else f"{node.type_name} {node.text}")
    tensors = list(tensors_in(node))
    size = counted(len(node.children), "item" if node.kind == "list" else "key")
    return printable(f"{node.type_name} · {tensor_summary(tensors) if tensors else size}")


def tensor_summary(tensors: Iterable[Tensor]) -> str:
    """`291 tensors · bf16`. A dtype with under a hundredth of the elements, such as a step counter's, is left out."""
    count, elements = 0, Counter[str]()
    for tensor in tensors:
        count += 1
        elements[tensor.dtype] += tensor.elements
    dtypes = [short_dtype(name) for name, size in elements.most_common(3) if 100 * size >= elements.total()]
    return " · ".join(filter(None, [counted(count, "tensor"), ", ".join(dtypes)]))


def tensors_in(root: Node) -> Iterator[Tensor]:
    """A container that is shared, or holds itself, is entered once."""
    waiting, seen = [root], set()
    while waiting:
        node = waiting.pop()
        if isinstance(node, Tensor):
            yield node
        elif isinstance(node, Branch) and id(node) not in seen:
            seen.add(id(node))
            waiting += node.children.values()
