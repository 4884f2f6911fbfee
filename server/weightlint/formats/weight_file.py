"""One file: what it is by its first bytes, whatever its name says."""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module

from weightlint.formats import impostors, limits, names
from weightlint.formats.checkpoint import Checkpoint
from weightlint.formats.source import Disk, Fault, Source, unreadable
from weightlint.formats.tree import flatten

_HEAD_BYTES = 1024
_NEVER_UNPICKLED = names.SAFETENSORS_SUFFIXES + names.GGUF_SUFFIXES
_PICKLE_MAGICS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_TAR_MAGICS, _TAR_MAGIC_AT = (b"ustar\x0000", b"ustar  \0"), 257
#: By format: what it is called, the suffixes that suit it, and what loads it.
_TORCH = "a torch file", names.TORCH_SUFFIXES, "`torch.load`"
_FAMILIES = {
    "safetensors": ("a safetensors file", names.SAFETENSORS_SUFFIXES, "`safetensors.torch.load_file`"),
    "gguf": ("a GGUF file", names.GGUF_SUFFIXES, "a GGUF loader"),
    "torchscript": ("a TorchScript archive", names.TORCH_SUFFIXES, "`torch.jit.load`"),
    "torch-zip": _TORCH,
    "torch-legacy": _TORCH,
}


def read_file(path: str, disk: Disk) -> Checkpoint:
    try:
        file = disk.open_binary(path)
    except (OSError, ValueError) as error:
        return refused(path, unreadable(error))
    with file:
        source = Source(path, file)
        checkpoint = Checkpoint(path, None)
        try:
            checkpoint = read_by_content(source)
            _check_suffix(checkpoint, source)
        except Fault as fault:
            source.report(fault)
        except OSError as error:
            source.report(unreadable(error))
    findings = sorted((fault.finding(path) for fault in source.faults.values()), key=lambda f: f.severity != "error")
    tensors = flatten(checkpoint.root)
    return replace(checkpoint, tensors=tensors, findings=tuple(findings), files=(path,), size=source.size)


def refused(path: str, fault: Fault) -> Checkpoint:
    return Checkpoint(path, None, findings=(fault.finding(path),))


def read_by_content(source: Source) -> Checkpoint:
    head = source.read(0, _HEAD_BYTES)
    impostors.check_is_no_placeholder(head, source.size)
    # Each reader is imported for its own files only, since start-up is most of the time that a listing takes.
    reader = _recognize(head, source)
    if reader is None:
        if checkpoint := _read_unmarked_pickle(source):
            return checkpoint
        raise impostors.identify(head)
    if reader not in ("torch_zip", "torch_legacy") and not _has_suffix(source, _NEVER_UNPICKLED):
        _read_unmarked_pickle(source)  # A file can be a pickle too, and this name sends it to `torch.load`.
    read: Callable[[Source], Checkpoint] = import_module(f"weightlint.formats.{reader}").read
    return read(source)


def _read_unmarked_pickle(source: Source) -> Checkpoint | None:
    from weightlint.formats.torch_legacy import read_unmarked

    return read_unmarked(source)


def _recognize(head: bytes, source: Source) -> str | None:
    """The module whose `read` takes it. safetensors comes before pickle: a header of 640 bytes begins as one does."""
    length, is_marked = int.from_bytes(head[:8], "little"), head.startswith(_PICKLE_MAGICS)
    opens_json = head[8:].lstrip().startswith(b"{") and b"\0" in head[:8]
    signs = {
        "gguf": head.startswith(b"GGUF"),
        "torch_zip": head.startswith(b"PK\x03\x04"),
        "torch_tar": head.startswith(_TAR_MAGICS, _TAR_MAGIC_AT),
        "safetensors": (opens_json and (length <= limits.JSON_BYTES.most or not is_marked))
        or (0 < length <= source.size - 8 and _has_suffix(source, names.SAFETENSORS_SUFFIXES)),
        "torch_legacy": is_marked,
    }
    return next((module for module, shown in signs.items() if shown), None)


def _has_suffix(source: Source, suffixes: tuple[str, ...]) -> bool:
    return source.path.lower().endswith(suffixes)


def _check_suffix(checkpoint: Checkpoint, source: Source) -> None:
    what, suffixes, loader = _FAMILIES[checkpoint.format or ""]
    if _has_suffix(source, names.WEIGHT_SUFFIXES) and not _has_suffix(source, suffixes):
        fact = f"is {what}, whatever its name says, and loaders that go by the name will fail."
        source.report(Fault("wrong-extension", f"{fact} Rename it to `{suffixes[0]}`, and load it with {loader}."))
