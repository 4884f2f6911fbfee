"""Libraries that open their output files in C, where the guard on Python's `open` does not see it."""

from __future__ import annotations

from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

from ..patching import when_imported, wrap, wrap_everywhere
from .disk import Disk, is_path


class Writer(NamedTuple):
    module: str
    #: A function, or a class whose constructor opens the file.
    name: str
    #: The name of its first argument, the path.
    path: str
    #: Whether its second argument is a mode, which by default only reads.
    has_mode: bool = False


_WRITERS = (
    Writer("cv2", "imwrite", "filename"),
    Writer("h5py", "File", "name", has_mode=True),
    Writer("pyarrow.parquet", "ParquetWriter", "where"),
    Writer("soundfile", "SoundFile", "file", has_mode=True),
)


def install() -> None:
    for writer in _WRITERS:
        when_imported(writer.module, partial(_redirect, writer))
    when_imported("safetensors", lambda module: wrap_everywhere(module, "serialize_file", _save_nothing))


def _save_nothing(_save: Any, tensor_dict: Any, filename: Any, *_arguments: Any, **_options: Any) -> None:
    Disk.installed.pretend_to_save(filename, {})


def _redirect(writer: Writer, module: ModuleType) -> None:
    target = getattr(module, writer.name, None)
    if isinstance(target, type):
        wrap(target, "__init__", partial(_write_elsewhere, writer, 1))
    elif target:
        wrap(module, writer.name, partial(_write_elsewhere, writer, 0))


def _write_elsewhere(writer: Writer, position: int, write: Any, /, *arguments: Any, **options: Any) -> Any:
    given = list(arguments)
    if writer.path in options:
        given.insert(position, options.pop(writer.path))
    mode: str | None = "w"
    if writer.has_mode:
        mode = given[position + 1] if len(given) > position + 1 else options.get("mode")
    if is_path(given[position]):
        given[position] = Disk.installed.path_for(given[position], mode or "r")
    return write(*given, **options)
