"""One file: what it is by its first bytes, whatever its name says."""

import os
import re
from dataclasses import replace

from weightlint.formats import limits, names
from weightlint.formats.checkpoint import Checkpoint
from weightlint.formats.source import Disk, Fault, Source, truncated, unreadable
from weightlint.formats.tree import flatten
from weightlint.wording import file_size, quoted

_HEAD_BYTES = 1024
_GGUF_MAGIC, _ZIP_MAGIC = b"GGUF", b"PK\x03\x04"
_PICKLE_MAGICS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_TAR_MAGICS, _TAR_MAGIC_AT = (b"ustar\x0000", b"ustar  \0"), 257
_UNPACK = "Unpack it first."
_ITS_OWN = "Open it with the library that wrote it."
#: What else turns up under a weight file's name: first bytes, what that is, and the remedy.
_OTHER_FORMATS = (
    (b"\x1f\x8b", "a gzip archive", _UNPACK),
    (b"\xfd7zXZ", "an xz archive", _UNPACK),
    (b"7z\xbc\xaf", "a 7-Zip archive", _UNPACK),
    (b"Rar!", "a RAR archive", _UNPACK),
    (b"\x28\xb5\x2f\xfd", "a Zstandard archive", _UNPACK),
    (b"\x89HDF", "an HDF5 file, as Keras writes", _ITS_OWN),
    (b"\x93NUMPY", "a NumPy array", "Open it with `numpy.load`."),
    ((b"lmgg", b"fmgg", b"tjgg"), "a GGML file, the format before GGUF", _ITS_OWN),
    ((b"\x89PNG", b"\xff\xd8\xff"), "an image", "Download the model itself, not its preview."),
    (b"\x00\x05\x16\x07", "the attributes that macOS keeps beside a file", "Delete it."),
)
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
            checkpoint = _read_by_content(source)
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


def _read_by_content(source: Source) -> Checkpoint:
    """Each reader is imported for its own files only, since start-up is most of the time that a listing takes."""
    head = source.read(0, _HEAD_BYTES)
    check_is_no_placeholder(head, source.size)
    if head.startswith(_GGUF_MAGIC):
        from weightlint.formats.gguf import read_gguf

        return read_gguf(source)
    if head.startswith(_ZIP_MAGIC):
        from weightlint.formats.torch_zip import read_torch_zip

        return read_torch_zip(source)
    if head.startswith(_TAR_MAGICS, _TAR_MAGIC_AT):
        from weightlint.formats.torch_tar import read_torch_tar

        return read_torch_tar(source)
    if _is_safetensors(head):
        from weightlint.formats.safetensors import read_safetensors

        checkpoint = read_safetensors(source)
        if not source.path.lower().endswith(names.SAFETENSORS_SUFFIXES):
            _read_if_pickle(source)  # One file can be both, and this name sends it to `torch.load`.
        return checkpoint
    if head.startswith(_PICKLE_MAGICS):
        from weightlint.formats.torch_legacy import read_torch_legacy

        return read_torch_legacy(source)
    return _read_if_pickle(source) or _refuse(head)


def _read_if_pickle(source: Source) -> Checkpoint | None:
    from weightlint.formats.torch_legacy import read_unmarked

    return read_unmarked(source)


def _is_safetensors(head: bytes) -> bool:
    """Comes before the test for a pickle: a header of 640 bytes begins as one does."""
    if head[8:].lstrip()[:1] != b"{" or b"\0" not in head[:8]:
        return False
    return not head.startswith(_PICKLE_MAGICS) or int.from_bytes(head[:8], "little") <= limits.JSON_BYTES.most


def check_is_no_placeholder(head: bytes, size: int) -> None:
    """Raises for what stands in a file's place when it was never fetched."""
    if not size:
        raise Fault("empty-file", "is empty. A download or save failed, or has only just begun. Fetch it again.")
    if head.removeprefix(b"\xef\xbb\xbf").startswith(b"version https://git-lfs"):
        stated = re.search(rb"^size (\d{1,18})\s*$", head, re.MULTILINE)
        real = f"the {file_size(int(stated[1]))} file" if stated else "the file itself"
        raise Fault("lfs-pointer", f"is a {size}-byte Git LFS pointer, not {real}. Run `git lfs pull`.")


def _refuse(head: bytes) -> Checkpoint:
    text = head.decode("utf-8-sig", errors="replace").strip()
    again = "Download it again from its direct link, signed in if the model needs that."
    for magic, what, remedy in _OTHER_FORMATS:
        if head.startswith(magic):
            raise Fault("not-a-model", f"is {what}, not a weight file that weightlint reads. {remedy}")
    if text.startswith("<"):
        title = re.search(r"<(?:title|Message)>([^<]+)", text, re.IGNORECASE)
        saying = f" ({quoted(title[1].strip(), 80)})" if title else ""
        raise Fault("not-a-model", f"is a web page{saying}, which a server sent in place of the weights. {again}")
    if len(head) <= 8 and (
        not text.isprintable() or "\ufffd" in text or _ZIP_MAGIC.startswith(head) or _GGUF_MAGIC.startswith(head)
    ):
        raise truncated("it ends within its first few bytes")
    if not head.strip(b"\0"):
        raise Fault(
            "corrupt", "begins with nothing but zeros: its space was reserved and never filled. Fetch it again."
        )
    if "\ufffd" not in text[:-1] and "".join(text.split()).isprintable():
        start = quoted(" ".join(text.split())[:60])
        raise Fault(
            "not-a-model",
            f"is text, not weights: it begins {start}. If that is a server's answer, download it from its direct link.",
        )
    raise Fault(
        "not-a-model", f"is not a safetensors, torch or GGUF file: it begins with {head[:8].hex(' ')}. {_ITS_OWN}"
    )


def _check_suffix(checkpoint: Checkpoint, source: Source) -> None:
    what, suffixes, loader = _FAMILIES[checkpoint.format or ""]
    suffix = os.path.splitext(source.path)[1].lower()
    if suffix in names.WEIGHT_SUFFIXES and suffix not in suffixes:
        fact = f"is {what}, whatever its name says, and loaders that go by the name will fail."
        source.report(Fault("wrong-extension", f"{fact} Rename it to `{suffixes[0]}`, and load it with {loader}."))
