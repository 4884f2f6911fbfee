"""Reading a weight file without its large tensors, and saving none."""

from __future__ import annotations

import json
import os
import zipfile
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from ..marks import storage_of
from ..patching import wrap_everywhere
from ..reading import path_of, tensors_under
from .disk import Disk
from .hollow import SMALL, zeros

#: A file of up to this many bytes is read as it always is: it may well hold data that the program needs.
_SMALL_FILE = 2**24


def load_pickle(load: Any, source: Any, map_location: Any = None, *arguments: Any, **options: Any) -> Any:
    if (saved := Disk.installed.saved_at(source)) is not None:
        return saved
    location = "meta" if str(map_location) == "meta" else "cpu"
    is_open_file = hasattr(source, "fileno") and hasattr(source, "name") and source.tell() == 0
    path = path_of(source) if is_open_file or isinstance(source, (str, os.PathLike)) else ""
    if not _is_large(path) or not zipfile.is_zipfile(path):
        with _disable_current_modes():
            return load(source, location, *arguments, **options)
    from_file = torch.UntypedStorage.from_file
    torch.UntypedStorage.from_file = lambda *_: _Storages(path)
    try:
        with _disable_current_modes():
            return load(path, location, *arguments, **{**options, "mmap": True})
    finally:
        torch.UntypedStorage.from_file = from_file


def open_safetensors(safe_open: Any, path: Any, framework: str, *_arguments: Any, **_options: Any) -> Any:
    if _is_large(path):
        safe_open(path, "numpy")  # It refuses a damaged header, as the real run would.
        return _Safetensors(path)
    return safe_open(path, framework)


def stop_saves() -> None:
    wrap_everywhere(torch.serialization, "save", _save_pickle)
    wrap_everywhere(torch.jit, "save", lambda *_arguments, **_options: None)


def _save_pickle(save: Any, obj: Any, f: Any, *arguments: Any, **options: Any) -> None:
    if isinstance(f, (str, os.PathLike)):
        Disk.installed.pretend_to_save(f, obj)
    elif not hasattr(f, "name") and not any(map(zeros.holds, tensors_under([obj]))):
        save(obj, f, *arguments, **options)  # Pickling a tensor saves its storage to memory.


def _is_large(path: Any) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > _SMALL_FILE


class _Storages:
    """What `torch.load` takes for the mapped file, and slices its storages from."""

    def __init__(self, path: Any) -> None:
        self._path = path

    def __getitem__(self, span: slice) -> Any:
        size = span.stop - span.start
        if size > SMALL:
            return zeros.storage(size)
        if size == 0:
            return torch.UntypedStorage(0)
        with open(self._path, "rb", buffering=0) as file:
            file.seek(span.start)
            return storage_of(torch.frombuffer(bytearray(file.read(size)), dtype=torch.uint8))


class _Safetensors:
    """As much of `safe_open` as loading needs."""

    def __init__(self, path: Any) -> None:
        self._storages = _Storages(path)
        with open(path, "rb") as file:
            length = int.from_bytes(file.read(8), "little")
            self._header: dict[str, Any] = json.loads(file.read(length))
        self._metadata = self._header.pop("__metadata__", None)
        self._start = 8 + length

    def __enter__(self) -> _Safetensors:
        return self

    def __exit__(self, *_error: Any) -> None:
        pass

    def keys(self) -> list[str]:
        return sorted(self._header)

    def offset_keys(self) -> list[str]:
        return sorted(self._header, key=lambda name: self._header[name]["data_offsets"])

    def metadata(self) -> Any:
        return self._metadata

    def get_tensor(self, name: str) -> Any:
        from safetensors.torch import _getdtype

        entry = self._header[name]
        start, end = entry["data_offsets"]
        with _disable_current_modes():
            tensor = torch.empty(0, dtype=_getdtype(entry["dtype"]), device="cpu")
            return tensor.set_(self._storages[self._start + start : self._start + end]).view(entry["shape"])

    def get_tensors(self) -> dict[str, Any]:
        return {name: self.get_tensor(name) for name in self.offset_keys()}

    def get_slice(self, name: str) -> _Slice:
        return _Slice(self, name, self._header[name])


class _Slice:
    def __init__(self, file: _Safetensors, name: str, entry: dict[str, Any]) -> None:
        self._file = file
        self._name = name
        self._entry = entry

    def get_shape(self) -> Any:
        return self._entry["shape"]

    def get_dtype(self) -> Any:
        return self._entry["dtype"]

    def __getitem__(self, index: Any) -> Any:
        return self._file.get_tensor(self._name)[index]
