"""torch's dtypes, and how many bytes a tensor of any format takes."""

from weightlint.formats.checkpoint import Storage, Tensor

_BY_SIZE = {
    1: "bool uint8 int8 qint8 quint8 quint4x2 quint2x4 bits8 bits1x8 bits2x4 bits4x2 float4_e2m1fn_x2 "
    "float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu "
    + " ".join(f"int{bits} uint{bits}" for bits in range(1, 8)),
    2: "float16 bfloat16 int16 uint16 bits16",
    4: "float32 int32 uint32 qint32 complex32",
    8: "float64 int64 uint64 complex64",
    16: "complex128",
}
ITEM_SIZES = {dtype: size for size, dtypes in _BY_SIZE.items() for dtype in dtypes.split()}
#: Past these torch itself overflows.
MAX_RANK = 64
MAX_ELEMENTS = 2**63


def byte_size(tensor: Tensor) -> int:
    """What the file holds for it: nothing for a meta tensor, and no more than its storage for an expanded one."""
    if tensor.storage is None:
        return 0
    stored = tensor.storage.size if isinstance(tensor.storage, Storage) else sum(map(byte_size, tensor.storage.parts))
    item_size = ITEM_SIZES.get(tensor.dtype) if tensor.dtype == tensor.value_dtype else None
    return stored if item_size is None else min(tensor.elements * item_size, stored)


def are_sizes(values: object) -> bool:
    """Whether something from a file can be a shape or strides."""
    if not isinstance(values, list | tuple) or len(values) > MAX_RANK:
        return False
    for value in values:  # noqa: SIM110 (a generator takes three times as long, and this runs for each tensor)
        if type(value) is not int or not 0 <= value < MAX_ELEMENTS:
            return False
    return True
