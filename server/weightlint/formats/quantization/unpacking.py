"""Rows of codes, scales and zero points as numpy arrays, however they are packed."""

from functools import lru_cache

import numpy as np

from weightlint.formats import data, floats
from weightlint.formats.checkpoint import Read
from weightlint.formats.floats import Array
from weightlint.formats.quantization.codecs import Field

_WORD_BITS = 32
_E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6], np.float32)


def read_rows(read: Read, field: Field, matrix: int, rows: range, into: Array) -> None:
    """Fills `into`, a contiguous float32 array that has as many columns as the field."""
    if field.packs == "rows":
        words = range(rows.start * field.bits // _WORD_BITS, -(-rows.stop * field.bits // _WORD_BITS))
        stored = np.frombuffer(_stored_rows(read, field, matrix, words), np.uint32).reshape(len(words), -1)
        into[...] = _numbers_at(stored, _first_bits(field, rows) - words.start * _WORD_BITS, field.bits)
        return
    content = _stored_rows(read, field, matrix, rows)
    if not field.bits:
        values = floats.decode(content, field.tensor.value_dtype, into.ravel())
        if not np.may_share_memory(values, into):
            into[...] = values.reshape(into.shape)
    elif field.is_float:
        look_up_nibbles(content, _E2M1, into.ravel(), high_first=False)
    else:
        into[...] = _integers(content, field, len(rows), into.shape[1])


def look_up_nibbles(content: memoryview, table: Array, into: Array, *, high_first: bool) -> None:
    """Fills the flat `into` with the table's entry for each half of each byte."""
    codes = np.frombuffer(content, np.uint8)
    pairs = _pairs(table.astype(np.float32).tobytes(), high_first)
    whole = into.size // 2
    pairs.take(codes[:whole], out=into[: 2 * whole].view(np.uint64), mode="wrap")
    if into.size % 2:
        into[-1] = pairs[codes[whole:]].view(np.float32)[0]


@lru_cache(maxsize=8)
def _pairs(table: bytes, high_first: bool) -> Array:
    """The two values of each byte as one element, so that one look-up gives both."""
    values, every_byte = np.frombuffer(table, np.float32), np.arange(256)
    high, low = values[every_byte >> 4], values[every_byte & 15]
    return np.stack([high, low] if high_first else [low, high], axis=1).view(np.uint64).ravel()


def _integers(content: memoryview, field: Field, rows: int, columns: int) -> Array:
    """Those that are packed along their rows. The common widths need no shifts of their own."""
    codes: Array = np.frombuffer(content, np.uint8)
    if field.bits == 4:
        spread = codes.astype(np.uint16)
        spread |= spread << 4
        spread &= 0x0F0F
        codes = spread.view(np.uint8)
    elif field.bits != 8:
        words = codes.view(np.uint32).reshape(rows, -1)
        codes = _numbers_at(words.T, _first_bits(field, range(columns)), field.bits).T
    return codes.reshape(rows, -1)[:, :columns]


def _first_bits(field: Field, positions: range) -> Array:
    """Where each of these numbers begins, in bits from the first."""
    places = np.arange(positions.start, positions.stop)
    if field.places:
        within_word = places % len(field.places)
        places += np.array(field.places)[within_word] - within_word
    return places * field.bits


def _numbers_at(words: Array, first_bits: Array, bits: int) -> Array:
    """A row for each of these places in the bits that run down the columns of `words`."""
    rows, shifts = np.divmod(first_bits, _WORD_BITS)
    shifts = shifts.astype(np.uint32)[:, None]
    numbers: Array = words[rows]
    numbers >>= shifts
    split = shifts[:, 0] + bits > _WORD_BITS
    numbers[split] |= words[rows[split] + 1] << (_WORD_BITS - shifts[split])
    numbers &= 2**bits - 1
    return numbers.view(np.int32)  # Signed integers become floats several times as fast.


def _stored_rows(read: Read, field: Field, matrix: int, rows: range) -> memoryview:
    """A transposed tensor is read in wide bands that always begin at the same rows, since the reader keeps those."""
    tensor = field.tensor
    _, row_count, row_length = tensor.shape

    def band(taken: range) -> memoryview:
        return read(data.view(tensor, (range(matrix, matrix + 1), taken, range(row_length))))

    if data.is_row_major(tensor):
        return band(rows)
    row_bytes = row_length * data.item_size(tensor.value_dtype)
    height = max(data.CHUNK_BYTES // row_bytes, 1)
    runs = []
    for top in range(rows.start - rows.start % height, rows.stop, height):
        content = band(range(top, min(top + height, row_count)))
        runs.append(content[max(rows.start - top, 0) * row_bytes : (rows.stop - top) * row_bytes])
    return runs[0] if len(runs) == 1 else memoryview(b"".join(runs))
