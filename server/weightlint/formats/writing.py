"""Writing a .safetensors file as a stream: it appears whole or not at all."""

import contextlib
import json
import math
import os
import shutil
import struct
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

from weightlint.formats import data
from weightlint.formats.checkpoint import Tensor
from weightlint.formats.names import SAFETENSORS_SUFFIXES
from weightlint.formats.safetensors import DTYPES
from weightlint.records import Finding, UsageError, WeightlintError
from weightlint.runtime import progress
from weightlint.runtime.files import AnyPath
from weightlint.wording import counted, file_size, listed, quoted

_CODES = {dtype: code for code, dtype in DTYPES.items()}
_METADATA_KEY = "__metadata__"
#: Waiting for the disk now and then keeps the progress true, and a cancel quick.
_SYNC_BYTES = 512 * 2**20


class Computed(NamedTuple):
    """A tensor whose bytes are made when their turn comes."""

    dtype: str
    shape: tuple[int, ...]
    chunks: Callable[[], Iterable[bytes | memoryview]]

    @property
    def value_dtype(self) -> str:
        return self.dtype


@dataclass(frozen=True)
class Conversion:
    """A file that was written."""

    path: str
    tensor_count: int
    size: int
    findings: tuple[Finding, ...] = ()

    def sentence(self, name: str) -> str:
        return f"Wrote {name}: {counted(self.tensor_count, 'tensor')}, {file_size(self.size)}."


def new_file(out: AnyPath, replace: bool = False) -> Path:
    """`out` as the path of a .safetensors to write. It must not exist, unless the user agreed to `replace` it."""
    path = Path(out).expanduser()
    if os.path.lexists(path) and not replace:
        raise WeightlintError(f"{quoted(os.fspath(out))} exists, and nothing is written over it. Choose another name.")
    if path.suffix.lower() not in SAFETENSORS_SUFFIXES:
        raise UsageError(f"The output is in safetensors format, so name it {quoted(f'{path.stem}.safetensors')}.")
    if not path.parent.is_dir():
        raise UsageError(f"The folder {quoted(path.parent)} does not exist.")
    return path


def refuse_input(path: Path, inputs: Iterable[str]) -> None:
    """A conversion never replaces a file that it reads."""
    if path.exists() and any(path.samefile(file) for file in inputs):
        raise WeightlintError(
            f"{quoted(path)} is read for this conversion, so it is not replaced. Choose another name."
        )


@contextlib.contextmanager
def atomically(path: Path, replace: bool = False) -> Iterator[Path]:
    """Gives a draft beside `path`, which takes its name if the block ends well and is removed otherwise."""
    draft = path.with_name(f".weightlint-{uuid.uuid4().hex[:12]}.part")
    try:
        yield draft
        if not replace:
            with contextlib.suppress(OSError):
                os.link(draft, path)  # Unlike a rename, this cannot replace a file that has appeared meanwhile.
                return
            new_file(path)  # Either one has, or the file system has no hard links.
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write(
    out: AnyPath,
    tensors: Mapping[str, Tensor | Computed],
    metadata: Mapping[str, str],
    before_placing: Callable[[], object] = lambda: None,
    replace: bool = False,
) -> int:
    """Returns the file's size. `before_placing` is the last chance to raise, say because a source has changed."""
    path = new_file(out, replace)
    _refuse_unholdable(tensors)
    # With wide elements first, every tensor is aligned.
    ordered = dict(sorted(tensors.items(), key=lambda item: -data.item_size(item[1].value_dtype)))
    header = _header(ordered, metadata)
    size = len(header) + sum(map(_size, ordered.values()))
    if 0 < (free := shutil.disk_usage(path.parent).free) < size:  # A network drive may report nothing at all.
        raise WeightlintError(f"{quoted(path)} would take {file_size(size)}, and its disk has {file_size(free)} free.")
    try:
        with atomically(path, replace) as draft:
            with open(draft, "xb") as file:
                _stream(file, _chunks(header, ordered), f"Writing {path.name}", size)
            _read_back(draft)
            before_placing()
    except OSError as error:
        raise WeightlintError(f"{quoted(path)} was not written: {error.strerror or error}.") from error
    return size


def _size(tensor: Tensor | Computed) -> int:
    return math.prod(tensor.shape) * data.item_size(tensor.value_dtype)


def _obstacle(name: str, tensor: Tensor | Computed) -> str:
    if name == _METADATA_KEY or name.encode(errors="replace").decode() != name:
        return "its name"
    if isinstance(tensor, Tensor) and tensor.layout not in ("dense", "packed"):
        return tensor.layout
    return "" if tensor.value_dtype in _CODES else tensor.value_dtype


def _refuse_unholdable(tensors: Mapping[str, Tensor | Computed]) -> None:
    obstacles = [f"{quoted(name)} ({why})" for name, tensor in tensors.items() if (why := _obstacle(name, tensor))]
    if obstacles:
        raise WeightlintError(
            f"A .safetensors file cannot hold {listed(obstacles)}. To go on without, name each in a `drop:` rule."
        )


def _header(tensors: Mapping[str, Tensor | Computed], metadata: Mapping[str, str]) -> bytes:
    index: dict[str, object] = {_METADATA_KEY: dict(metadata)} if metadata else {}
    end = 0
    for name, tensor in tensors.items():
        start, end, shape = end, end + _size(tensor), list(tensor.shape)
        if _CODES[tensor.value_dtype] == "F4" and shape:
            shape[-1] *= 2  # torch counts pairs.
        index[name] = {"dtype": _CODES[tensor.value_dtype], "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(index, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return struct.pack("<Q", len(text)) + text


def _chunks(header: bytes, tensors: Mapping[str, Tensor | Computed]) -> Iterator[bytes | memoryview]:
    yield header
    buffer = memoryview(bytearray(data.CHUNK_BYTES))
    with data.Reader() as reader:
        for name, tensor in tensors.items():
            try:
                if isinstance(tensor, Computed):
                    yield from tensor.chunks()
                    continue
                for box in data.boxes(tensor.shape, len(buffer) // data.item_size(tensor.value_dtype)):
                    yield reader.read(data.view(tensor, box), buffer)
            except data.NoData as error:
                raise WeightlintError(f"{quoted(name)} cannot be copied: {error}.") from None


def _stream(file: BinaryIO, chunks: Iterable[bytes | memoryview], title: str, size: int) -> None:
    done = synced = 0
    for chunk in chunks:
        done += file.write(chunk)
        if done - synced >= _SYNC_BYTES or synced < done == size:
            file.flush()
            os.fsync(file.fileno())
            synced = done
        progress.report(title, done, size)


def _read_back(draft: Path) -> None:
    """The format's own library has the last word, where it is installed."""
    with contextlib.suppress(ImportError):
        from safetensors import SafetensorError, safe_open

        try:
            with safe_open(draft, "numpy"):
                pass
        except SafetensorError as error:
            raise WeightlintError(f"Nothing was written, as safetensors would refuse the result: {error}.") from None
