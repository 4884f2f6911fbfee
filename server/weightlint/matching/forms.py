"""The forms that a saved value can have, and which of them `load_state_dict` copies into which."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from weightlint.formats.checkpoint import Layout, Tensor

#: A tensor's layout; or a numpy array; or any other value, such as a number or a list.
Form = Layout | Literal["numpy", "value"]


class SpecialShape(tuple[int, ...]):
    """The shape of something other than an ordinary tensor. Repairs treat it as any shape; a comparison does not."""

    form: Form

    def __new__(cls, sizes: Iterable[int], form: Form = "opaque") -> "SpecialShape":
        shape = super().__new__(cls, sizes)
        shape.form = form
        return shape


@dataclass(frozen=True)
class NotATensor:
    """Stands for a value that has no shape, such as a number or a string."""


def form_of(tensor: Any) -> Form:
    """The form of a file's tensor, a real tensor or a numpy array. It imports neither library."""
    if isinstance(tensor, Tensor):
        # To torch, packed codes are an ordinary tensor, and so is one with a conjugate or negative bit.
        is_ordinary = tensor.layout == "packed" or (tensor.layout == "opaque" and tensor.storage is not None)
        return "dense" if is_ordinary else tensor.layout
    if not hasattr(tensor, "is_meta"):
        return "numpy"
    if tensor.is_meta:
        return "meta"
    if tensor.is_quantized:
        return "quantized"
    if "sparse" in str(tensor.layout):
        return "sparse"
    if hasattr(tensor, "device_mesh"):
        return "sharded"
    return "opaque" if hasattr(tensor, "__tensor_flatten__") else "dense"


def copies_into(source: Form, target: Form) -> bool:
    """Whether a tensor of the target's form takes its values from one of the source's. A new form takes none."""
    if source == "meta":
        return False
    return source == target or (source == "dense" and target not in ("sparse", "sharded"))
