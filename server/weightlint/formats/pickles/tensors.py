"""What torch's rebuild functions and persistent ids stand for. Arguments that make no sense raise ValueError."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from operator import mul
from typing import Any

from weightlint.formats.checkpoint import Layout
from weightlint.formats.dtypes import ITEM_SIZES, MAX_ELEMENTS, are_sizes
from weightlint.formats.pickles.objects import Global, Instance, Stored, View

#: `torch.FloatStorage` and `torch.FloatTensor` hold float32.
CLASS_DTYPES = {
    "Double": "float64",
    "Float": "float32",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Long": "int64",
    "Int": "int32",
    "Short": "int16",
    "Char": "int8",
    "Byte": "uint8",
    "Bool": "bool",
    "ComplexFloat": "complex64",
    "ComplexDouble": "complex128",
    "QInt8": "qint8",
    "QUInt8": "quint8",
    "QInt32": "qint32",
    "QUInt4x2": "quint4x2",
    "QUInt2x4": "quint2x4",
}
_STORAGE_DTYPES = {f"{name}Storage": dtype for name, dtype in CLASS_DTYPES.items()}
_STORAGE_DTYPES |= dict.fromkeys(("UntypedStorage", "_UntypedStorage"), "uint8")
_PARAMETER = Global("torch.nn.parameter", "Parameter")


def storage(kind: Any, key: Any, count: Any, window: Any = None) -> Stored:
    offset = window[1] if window else 0
    if type(kind) is not Global or type(key) not in (str, int) or not are_sizes((count, offset)):
        raise ValueError
    dtype = _STORAGE_DTYPES[kind.name]
    return Stored(str(key), dtype, count * ITEM_SIZES[dtype], offset)


def dense(stored: Any, offset: Any, shape: Any, strides: Any, *rest: Any, dtype: str = "") -> View:
    """After the hooks may come `{"conj": True}` or `{"neg": True}`: the bytes are not the values."""
    if not (type(stored) is Stored and are_sizes(shape) and are_sizes(strides) and len(shape) == len(strides)):
        raise ValueError
    dtype, offset = dtype or stored.dtype, offset + stored.offset
    if type(offset) is not int or offset < 0 or (elements := math.prod(shape)) >= MAX_ELEMENTS:
        raise ValueError
    last = offset + sum(map(mul, shape, strides)) - sum(strides)
    if elements and (last + 1) * ITEM_SIZES[dtype] > stored.size:
        raise ValueError
    return View(dtype, tuple(shape), stored, offset, tuple(strides), "opaque" if len(rest) > 2 and rest[2] else "dense")


def _typed(stored: Any, offset: Any, shape: Any, strides: Any, grad: Any, hooks: Any, dtype: Any, *rest: Any) -> View:
    return dense(stored, offset, shape, strides, grad, hooks, *rest, dtype=_dtype(dtype))


def _dtype(named: Any) -> str:
    if type(named) is not Global or named.name not in ITEM_SIZES:
        raise ValueError
    return named.name


def _without_values(dtype: str, shape: Any, layout: Layout, stored: Any = None) -> View:
    if not are_sizes(shape) or math.prod(shape) >= MAX_ELEMENTS:
        raise ValueError
    return View(dtype, tuple(shape), stored, layout=layout)


def _quantized(stored: Any, _offset: Any, shape: Any, *_: Any) -> View:
    if type(stored) is not Stored:
        raise ValueError
    return _without_values(stored.dtype, shape, "quantized", stored)


def _sparse(_layout: Any, pieces: Any) -> View:
    """Indices, values, shape; a compressed layout has two sets of indices."""
    values, shape = pieces[2:4] if type(pieces[2]) is View else pieces[1:3]
    if type(values) is not View:
        raise ValueError
    return _without_values(values.dtype, shape, "sparse", values.stored)


def _wrapper(kind: Any, dtype: Any, shape: Any, *_: Any) -> View:
    """A subclass whose values are in tensors of its own."""
    is_dtensor = type(kind) is Global and kind.name == "DTensor"
    return _without_values(_dtype(dtype), shape, "sharded" if is_dtensor else "opaque")


def _from_device(data: Any, dtype: Any, *_: Any) -> Any:
    """From XLA and the like: a CPU tensor, or a numpy array with its shape second in its state."""
    if isinstance(data, Instance):
        return _without_values(_dtype(dtype), data.state[1], "opaque")
    return data


def from_state(value: Instance) -> View | None:
    """Before torch 0.4 a tensor or a variable was made empty, and then given its data."""
    state = value.state if type(value.state) is tuple and value.state else (None,)
    if value.type_name in ("Parameter", "Variable") and type(state[0]) is View:
        return state[0]
    with suppress(TypeError, ValueError):
        return dense(*state[:4]) if value.type_name.endswith("Tensor") else None
    return None


def storages_in(value: Any, depth: int = 3) -> Iterator[Stored | None]:
    """The storages among a rebuild function's arguments, with None for each other item that was looked at."""
    yield value.stored if type(value) is View else None
    if depth and isinstance(value, tuple | dict) and type(value) is not View:
        for item in islice(value.values() if isinstance(value, dict) else value, 16):
            yield from storages_in(item, depth - 1)


def _first(value: Any, *_: Any) -> Any:
    return value


REBUILDERS: dict[tuple[str, str], Callable[..., Any]] = {
    ("torch._utils", "_rebuild_tensor"): dense,
    ("torch._utils", "_rebuild_tensor_v2"): dense,
    ("torch._utils", "_rebuild_tensor_v3"): _typed,
    ("torch._utils", "_rebuild_parameter"): _first,
    ("torch._utils", "_rebuild_parameter_with_state"): _first,
    ("torch._utils", "_rebuild_qtensor"): _quantized,
    ("torch._utils", "_rebuild_sparse_tensor"): _sparse,
    ("torch._utils", "_rebuild_meta_tensor_no_storage"): lambda d, shape, *_: _without_values(_dtype(d), shape, "meta"),
    ("torch._utils", "_rebuild_wrapper_subclass"): _wrapper,
    ("torch._utils", "_rebuild_device_tensor_from_cpu_tensor"): _from_device,
    ("torch._utils", "_rebuild_device_tensor_from_numpy"): _from_device,
    _PARAMETER: lambda data=None, *_: Instance(_PARAMETER) if data is None else data,
    ("torch", "Size"): _first,
    **{
        ("torch.jit._pickle", name): _first
        for name in ("build_intlist", "build_tensorlist", "build_doublelist", "build_boollist", "restore_type_tag")
    },
}
