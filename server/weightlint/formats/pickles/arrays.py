"""numpy's numbers and arrays, as leaves."""

import re
import struct

from weightlint.formats.checkpoint import Plain
from weightlint.formats.dtypes import are_sizes
from weightlint.formats.pickles.objects import Instance, as_bytes
from weightlint.wording import shape_text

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


def leaf(value: Instance) -> Plain | None:
    try:
        if value.type_name == "scalar":
            dtype, data = value.arguments
            order = ">" if dtype.state[1] == ">" else "<"
            (number,) = struct.unpack(order + _STRUCT_CODES[dtype_name(dtype)], as_bytes(data))
            return Plain(f"numpy.{dtype_name(dtype).lower()}", repr(number), number)
        dtype, shape = value.arguments[1:3] if value.type_name == "_frombuffer" else (value.state[2], value.state[1])
        if are_sizes(shape):
            return Plain("numpy.ndarray", f"numpy {dtype_name(dtype).lower()} {shape_text(shape)}")
    except (TypeError, ValueError, LookupError, AttributeError, struct.error):
        pass
    return None
