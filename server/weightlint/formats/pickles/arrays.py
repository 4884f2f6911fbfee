"""numpy's numbers and arrays, and other data that lies in a pickle itself, as leaves."""

import math
import re
import struct
from collections.abc import Mapping, Sequence
from typing import Any

from weightlint.formats.checkpoint import Plain, Storage, Tensor
from weightlint.formats.dtypes import ITEM_SIZES, MAX_ELEMENTS, are_sizes
from weightlint.formats.pickles.objects import Instance, Span, as_bytes
from weightlint.wording import shape_text

_FEW_BYTES = 200
_KINDS = {"f": "Float", "i": "Int", "u": "UInt", "c": "Complex"}
_UNSIZED = {"b": "Bool", "O": "Object", "U": "Str", "S": "Bytes", "M": "DateTime64", "m": "TimeDelta64"}
_STRUCT_CODES = {"Float16": "e", "Float32": "f", "Float64": "d", "Bool": "?"}
_STRUCT_CODES |= {f"Int{8 << power}": code for power, code in enumerate("bhiq")}
_STRUCT_CODES |= {f"UInt{8 << power}": code for power, code in enumerate("BHIQ")}


def dtype_name(dtype: Instance) -> str:
    """`Float32` for `f4`, as in the name of its class."""
    code = dtype.arguments[0] if dtype.arguments and type(dtype.arguments[0]) is str else ""
    if sized := re.fullmatch(r"([fiuc])([0-9]{1,2})", code):
        return f"{_KINDS[sized[1]]}{8 * int(sized[2])}"
    return _UNSIZED.get(code[:1], "Void")


def is_array(value: Instance) -> bool:
    return value.maker.module.startswith("numpy") and value.type_name in (
        "_reconstruct",
        "_frombuffer",
        "_mareconstruct",
    )


class InlineData:
    """Finds the numbers that lie in a pickle itself, and not in a storage beside it."""

    def __init__(self, location: str, spans: Mapping[int, Span], is_in_place: bool) -> None:
        """`is_in_place` unless the pickle was inflated, so that its positions are not the file's."""
        self._location, self._spans, self._is_in_place = location, spans, is_in_place
        #: By the `id` of a string, since a pickle can refer to one many times.
        self._encoded: dict[int, bytes] = {}

    def storage(self, data: Any, size: int | None = None) -> Storage | None:
        """None where the bytes cannot be found. Without their `size`, long text is taken as it is encoded."""
        string = data.arguments[0] if isinstance(data, Instance) and data.arguments else data
        try:
            if id(string) not in self._encoded:
                self._encoded[id(string)] = as_bytes(data)
        except ValueError:
            return None
        span = self._spans.get(id(string))
        if span is None:
            content = self._encoded[id(string)]
            return Storage(self._location, 0, len(content), "inline", inline=content)
        if not self._is_in_place:
            return None
        if size is not None and isinstance(string, str):
            return Storage(self._location, span.start, size, "text")
        return Storage(self._location, span.start, span.size)

    def of_bytes(self, data: Any) -> Tensor | None:
        """Bytes may be a whole saved model, so all but a few are compared."""
        storage = self.storage(data)
        if storage is None:
            return Tensor("bytes", (), layout="opaque")
        return Tensor("bytes", (), storage, layout="opaque") if storage.size > _FEW_BYTES else None

    def of_list(self, values: Sequence[Any]) -> Tensor | None:
        """None unless all are numbers."""
        dtype, code = ("float64", "d") if any(type(value) is float for value in values) else ("int64", "q")
        try:
            content = struct.pack(f"<{len(values)}{code}", *values)
        except (struct.error, OverflowError):
            return None
        return Tensor(dtype, (len(values),), Storage(self._location, 0, len(content), "inline", inline=content))


def leaf(value: Instance, inline: InlineData) -> Plain | None:
    """A numpy number or array. None for any other object of numpy's."""
    try:
        if value.type_name == "scalar":
            return _number(*value.arguments)
        if value.type_name == "_frombuffer":
            data, dtype, shape, order = value.arguments[:4]
            return _array(data, dtype, shape, order, inline)
        _, shape, dtype, is_fortran, data = value.state[:5]
        return _array(data, dtype, shape, "F" if is_fortran else "C", inline)
    except (TypeError, ValueError, LookupError, AttributeError, struct.error):
        if is_array(value):
            return Plain("numpy.ndarray", "numpy array", content=Tensor("bytes", (), layout="opaque"))
        return None


def _number(dtype: Instance, data: Any) -> Plain:
    order = ">" if dtype.state[1] == ">" else "<"
    (number,) = struct.unpack(order + _STRUCT_CODES[dtype_name(dtype)], as_bytes(data))
    return Plain(f"numpy.{dtype_name(dtype).lower()}", repr(number), number)


def _array(data: Any, dtype: Instance, shape: Any, order: Any, inline: InlineData) -> Plain:
    if not are_sizes(shape) or math.prod(shape) >= MAX_ELEMENTS:
        raise ValueError
    name = dtype_name(dtype).lower()
    text = f"numpy {name} {shape_text(shape)}"
    if name == "object" and type(data) is list and all(type(item) is str for item in data[:_FEW_BYTES]):
        return Plain("numpy.ndarray", text)  # Such as the names of classes.
    if name not in ITEM_SIZES or order not in ("C", "F"):
        return Plain(
            "numpy.ndarray", text, content=Tensor(f"numpy {name}", tuple(shape), inline.storage(data), layout="opaque")
        )
    storage = inline.storage(data, math.prod(shape) * ITEM_SIZES[name])
    if storage is None:
        return Plain("numpy.ndarray", text, content=Tensor(name, tuple(shape), layout="opaque"))
    storage = storage._replace(big_endian=dtype.state[1] == ">")
    strides = tuple(math.prod(shape[:axis]) for axis in range(len(shape))) if order == "F" else None
    return Plain("numpy.ndarray", text, content=Tensor(name, tuple(shape), storage, strides=strides))
