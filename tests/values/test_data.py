"""Tensor bytes, against numpy's own views of the storage that the test wrote."""

import os
import struct
import zipfile

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.tensor_bytes import chunks_of
from weightlint.formats import data
from weightlint.formats.checkpoint import Storage, Tensor


def stored(path, values, packing="raw", big_endian=False):
    content = (values.byteswap() if big_endian else values).tobytes()
    if packing == "raw":
        path.write_bytes(b"header" + content)
        return Storage(str(path), 6, len(content), packing, big_endian)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED if packing == "zip-deflated" else zipfile.ZIP_STORED) as file:
        file.writestr("archive/data.pkl", b"...")
        file.writestr("archive/data/0", content)
        return Storage(str(path), file.getinfo("archive/data/0").header_offset, len(content), packing, big_endian)


@given(
    axes=st.lists(st.tuples(st.integers(0, 6), st.sampled_from([0, 1, 2, 3, 7, 36, 9000])), max_size=4),
    offset=st.integers(0, 5),
    dtype=st.sampled_from(["uint8", "int16", "float32", "float64", "complex64", "complex128"]),
    packing=st.sampled_from(["raw", "zip-stored", "zip-deflated"]),
    big_endian=st.booleans(),
    limit=st.sampled_from([16, 100, 2**20]),
)
def test_any_view_comes_out_row_major(tmp_path, monkeypatch, axes, offset, dtype, packing, big_endian, limit):
    monkeypatch.setattr(data, "CHUNK_BYTES", max(limit, 256))
    shape, strides = tuple(size for size, _ in axes), tuple(stride for _, stride in axes)
    values = np.arange(offset + 1 + sum(max(size - 1, 0) * stride for size, stride in axes)).astype(dtype)
    expected = np.lib.stride_tricks.as_strided(values[offset:], shape, [stride * values.itemsize for stride in strides])
    tensor = Tensor(dtype, shape, stored(tmp_path / "file", values, packing, big_endian), offset, strides)

    chunks = list(chunks_of(tensor, limit))

    assert b"".join(chunks) == expected.tobytes()
    assert max(map(len, chunks)) <= limit


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "int64", "uint8", "float8_e4m3fn"])
@pytest.mark.parametrize("big_endian", [False, True])
def test_a_scalar_is_read_in_any_dtype(tmp_path, dtype, big_endian):
    values = np.array([1, 12]).astype(getattr(ml_dtypes, dtype, dtype))
    tensor = Tensor(dtype, (), stored(tmp_path / "file", values, big_endian=big_endian), offset=1)
    with data.Reader() as reader:
        assert reader.scalar(tensor) == 12


@pytest.mark.parametrize("packing", ["raw", "zip-stored", "zip-deflated"])
def test_a_cut_file_has_no_data(tmp_path, packing):
    storage = stored(tmp_path / "file", np.random.default_rng(0).random(1000), packing)
    os.truncate(storage.file, 4000)
    with pytest.raises(data.NoData, match="ends before"):
        list(chunks_of(Tensor("float64", (1000,), storage)))


def test_a_view_cannot_reach_into_its_neighbor(tmp_path):
    storage = stored(tmp_path / "file", np.zeros(8, "uint8"))._replace(size=4)
    with pytest.raises(data.NoData, match="past the end"):
        list(chunks_of(Tensor("uint8", (3,), storage, strides=(2,))))


@pytest.mark.parametrize("rewritten", [b"", b"header" + struct.pack("4d", 1, 2, 3, 4) + b"more"])
def test_a_file_rewritten_between_chunks_is_reported(tmp_path, rewritten):
    chunks = chunks_of(Tensor("float64", (4,), stored(tmp_path / "file", np.zeros(4))), 8)
    next(chunks)
    (tmp_path / "file").write_bytes(rewritten)
    with pytest.raises(data.FileChanged, match="changed while it was being read"):
        list(chunks)
