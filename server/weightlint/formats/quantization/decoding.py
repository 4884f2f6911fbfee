"""The codecs' arithmetic. Each function fills `into` with the float32 weights from `start` to `stop`."""

import numpy as np

from weightlint.formats import data, floats
from weightlint.formats.boxes import boxes_between
from weightlint.formats.checkpoint import Read, Tensor
from weightlint.formats.floats import Array
from weightlint.formats.quantization import unpacking
from weightlint.formats.quantization.codecs import Field, GgufBlocks, LookedUp, Scaled


def gguf_blocks(codec: GgufBlocks, read: Read, start: int, stop: int, into: memoryview) -> None:
    import gguf

    dequantizer = getattr(gguf.quants, codec.type_name, None)
    if dequantizer is None:
        raise data.NoData(f"the installed gguf package does not dequantize {codec.type_name}")
    first, count = start // codec.block_elements, (stop - start) // codec.block_elements
    blocks = read(data.run_of(codec.parts[0], first * codec.block_bytes, count * codec.block_bytes))
    codes = np.frombuffer(blocks, np.uint8).reshape(count, codec.block_bytes)
    # `gguf.dequantize` would copy the result once more, and that extra array can double the time in page faults.
    dequantizer.init_grid()
    with np.errstate(all="ignore"):
        np.frombuffer(into, np.float32)[:] = dequantizer.dequantize_blocks(codes).ravel()


def looked_up(codec: LookedUp, read: Read, start: int, stop: int, into: memoryview) -> None:
    weights = np.frombuffer(into, np.float32)
    # The bytes may be typed as something wider, so that FSDP can shard them with the other weights.
    width = data.item_size(codec.codes.value_dtype)
    first, last = start // 2 // width, -(-stop // (2 * width))
    codes = read(data.run_of(codec.codes, first, last - first))[start // 2 % width :]
    unpacking.look_up_nibbles(codes, _whole(read, codec.table), weights, high_first=True)
    blocks = range(start // codec.block, -(-stop // codec.block))
    with np.errstate(all="ignore"):
        _by_tile(np.multiply, weights[None], _block_scales(codec, read, blocks)[None], codec.block)


def _block_scales(codec: LookedUp, read: Read, blocks: range) -> Array:
    stored = _run(read, codec.scales, blocks)
    nested = codec.nested
    if nested is None:
        return stored.astype(np.float32, copy=False)
    outer = np.arange(blocks.start, blocks.stop) // nested.block
    outer_scales = _run(read, nested.scales, range(int(outer[0]), int(outer[-1]) + 1))
    scales: Array = _whole(read, nested.table)[stored] * outer_scales[outer - outer[0]]
    return scales + np.float32(nested.offset)


def scaled(codec: Scaled, read: Read, start: int, stop: int, into: memoryview) -> None:
    row_count, row_length = codec.matrix
    weights = np.frombuffer(into, np.float32).reshape(-1, row_length)
    stack = (codec.codes.tensor.shape[0], row_count)
    with np.errstate(all="ignore"):
        for matrices, rows in boxes_between(stack, start // row_length, stop // row_length):
            for matrix in matrices:
                _scaled_rows(codec, read, matrix, rows, weights[: len(rows)])
                weights = weights[len(rows) :]


def _scaled_rows(codec: Scaled, read: Read, matrix: int, rows: range, weights: Array) -> None:
    unpacking.read_rows(read, codec.codes, matrix, rows, weights)
    groups = _groups(codec, read)

    def apply(operation: np.ufunc, by_tile: Array) -> None:
        if groups is None:
            _by_tile(operation, weights, by_tile, codec.tile[1])
        else:
            operation(weights, by_tile.take(groups, axis=1, mode="wrap"), out=weights)

    if codec.zeros:
        zeros = _for_each_row(codec, read, codec.zeros, matrix, rows) + codec.zero_offset
        if codec.zeros.bits:
            zeros %= 2**codec.zeros.bits
        apply(np.subtract, zeros)
    elif codec.zero_offset:
        weights -= codec.zero_offset
    scales = _for_each_row(codec, read, codec.scales, matrix, rows) * np.float32(codec.factor)
    if codec.multiplier:
        scales *= _whole(read, codec.multiplier)
    if codec.divisor:
        scales /= _whole(read, codec.divisor)
    apply(np.multiply, scales)


def _groups(codec: Scaled, read: Read) -> Array | None:
    """Each column's tile; None where they are in order."""
    if codec.groups is None:
        return None
    groups = _whole(read, codec.groups).astype(np.intp)
    if groups.min() < 0 or groups.max() >= codec.scales.tensor.shape[2]:
        raise data.NoData("its `g_idx` names a group that has no scale")
    if np.array_equal(groups, np.arange(groups.size) // codec.tile[1]):
        return None
    return groups


def _for_each_row(codec: Scaled, read: Read, field: Field, matrix: int, rows: range) -> Array:
    """The scales or zero points of the tiles that each of these rows runs through."""
    height = codec.tile[0]
    tile_rows = range(rows.start // height, rows[-1] // height + 1)
    values = np.empty((len(tile_rows), field.tensor.shape[2]), np.float32)
    is_shared = field.tensor.shape[0] == 1
    unpacking.read_rows(read, field, 0 if is_shared else matrix, tile_rows, values)
    if height == 1:
        return values
    return values[np.arange(rows.start, rows.stop) // height - tile_rows.start]


def _by_tile(operation: np.ufunc, weights: Array, by_tile: Array, width: int) -> None:
    """In place, with one operand for each `width` columns."""
    whole_tiles, rest = divmod(weights.shape[1], width)
    tiles = weights[:, : whole_tiles * width].reshape(len(weights), whole_tiles, width)
    operation(tiles, by_tile[:, :whole_tiles, None], out=tiles)
    if rest:
        operation(weights[:, -rest:], by_tile[:, whole_tiles, None], out=weights[:, -rest:])


def _whole(read: Read, tensor: Tensor) -> Array:
    return floats.decode(read(tensor), tensor.value_dtype)


def _run(read: Read, tensor: Tensor, positions: range) -> Array:
    return _whole(read, data.run_of(tensor, positions.start, len(positions)))
