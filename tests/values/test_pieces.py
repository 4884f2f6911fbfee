"""Tensors that are made of pieces or have a codec, against the numpy arrays that they were made from."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.tensor_bytes import chunks_of
from weightlint.formats import data, writing
from weightlint.formats.checkpoint import Codec, Piece, Pieces, Storage, Tensor
from weightlint.values.changes import compare
from weightlint.values.moments import measure


def inline(values):
    content = values.tobytes()
    return Tensor(values.dtype.name, values.shape, Storage("", 0, len(content), "inline", inline=content))


def in_pieces(values, cuts):
    edges = [sorted({0, size, *(cut % size for cut in cuts)}) for size in values.shape]
    pieces = []
    for spans in itertools.product(*map(itertools.pairwise, edges)):
        part = values[tuple(slice(*span) for span in spans)]
        pieces.append(Piece(tuple(start for start, _ in spans), inline(part)))
    return Tensor(values.dtype.name, values.shape, Pieces(values.dtype.name, values.shape, tuple(pieces)))


@dataclass(frozen=True)
class ScaledRows(Codec):
    def decode(self, read, start, stop, into):
        assert start % self.unit == stop % self.unit == 0
        codes, scales = self.parts
        rows = range(start // self.unit, stop // self.unit)
        values = np.frombuffer(read(data.view(codes, (rows, range(self.unit)))), np.int8).reshape(len(rows), -1)
        factors = np.frombuffer(read(data.view(scales, (rows,))), np.float32)
        np.multiply(values, factors[:, None], out=np.ndarray(values.shape, np.float32, into))


def scaled(rows, columns):
    random = np.random.default_rng(0)
    codes = random.integers(-127, 127, (rows, columns), dtype=np.int8)
    scales = random.random(rows, dtype=np.float32)
    codec = ScaledRows(codes.shape, (in_pieces(codes, [2]), inline(scales)))
    return Tensor("scaled rows", codes.shape, codec), codes * scales[:, None]


@given(
    shape=st.lists(st.integers(1, 7), max_size=3),
    cuts=st.lists(st.integers(0, 6), max_size=3),
    start=st.integers(0, 3),
    step=st.integers(1, 3),
    limit=st.sampled_from([8, 44, 2**20]),
)
def test_any_part_of_a_tensor_in_pieces(shape, cuts, start, step, limit):
    values = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    box = tuple(range(size)[start % size :: step] for size in shape)
    expected = values[tuple(slice(start % size, None, step) for size in shape)]

    assert b"".join(chunks_of(data.view(in_pieces(values, cuts), box), limit)) == expected.tobytes()


@given(start=st.integers(0, 4), step=st.integers(1, 3), limit=st.sampled_from([8, 44, 2**20]))
def test_any_part_of_a_tensor_with_a_codec(monkeypatch, start, step, limit):
    monkeypatch.setattr(data, "CHUNK_BYTES", 100)
    tensor, values = scaled(9, 7)
    part = data.view(tensor, (range(start, 9), range(0, 7, step)))

    assert b"".join(chunks_of(part, limit)) == values[start:, ::step].tobytes()


def test_a_missing_piece_is_never_read_as_zeros():
    tensor = in_pieces(np.ones((4, 4), np.float32), [2])
    holed = tensor._replace(storage=tensor.storage._replace(pieces=tensor.storage.pieces[:-1]))

    with pytest.raises(data.NoData, match="missing"):
        list(chunks_of(holed))


def test_statistics_differences_and_copies_are_of_the_decoded_values(tmp_path, small_blocks):
    from safetensors.numpy import load_file

    tensor, values = scaled(90, 70)
    pair = tensor, in_pieces(values, [13, 50])

    writing.write(tmp_path / "copy.safetensors", {"weight": tensor}, {})

    assert measure([tensor])[tensor].std == pytest.approx(values.std(dtype=np.float64))
    assert not compare([pair])[pair].changed
    assert np.array_equal(load_file(tmp_path / "copy.safetensors")["weight"], values)
