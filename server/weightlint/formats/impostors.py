"""What turns up under a weight file's name and is none."""

import re

from weightlint.formats.source import Fault, truncated
from weightlint.wording import file_size, quoted

_UNPACK = "Unpack it first."
_ITS_OWN = "Open it with the library that wrote it."
#: A file's first bytes, what that is, and the remedy.
_Signature = tuple[bytes | tuple[bytes, ...], str, str]
#: Sound files of weights, of kinds that are not read.
_UNSUPPORTED: tuple[_Signature, ...] = (
    (b"\x89HDF", "an HDF5 file, as Keras writes", _ITS_OWN),
    (b"\x93NUMPY", "a NumPy array", "Open it with `numpy.load`."),
    ((b"lmgg", b"fmgg", b"tjgg"), "a GGML file, the format before GGUF", _ITS_OWN),
)
#: Likewise for what holds no weights as it stands.
_OTHER_FORMATS: tuple[_Signature, ...] = (
    (b"\x1f\x8b", "a gzip archive", _UNPACK),
    (b"\xfd7zXZ", "an xz archive", _UNPACK),
    (b"7z\xbc\xaf", "a 7-Zip archive", _UNPACK),
    (b"Rar!", "a RAR archive", _UNPACK),
    (b"\x28\xb5\x2f\xfd", "a Zstandard archive", _UNPACK),
    ((b"\x89PNG", b"\xff\xd8\xff"), "an image", "Download the model itself, not its preview."),
    (b"\x00\x05\x16\x07", "the attributes that macOS keeps beside a file", "Delete it."),
)
_DATA_ROW = re.compile(r'\[? ?\{ ?"(messages|conversations|prompt|text|instruction|input_ids)"')
_DIRECT_LINK = "from its direct link, signed in if the model needs that."


def check_is_no_placeholder(head: bytes, size: int) -> None:
    """Raises for what stands in a file's place when it was never fetched."""
    if not size:
        raise Fault("empty-file", "is empty. A download or save failed, or has only just begun. Fetch it again.")
    if head.removeprefix(b"\xef\xbb\xbf").startswith(b"version https://git-lfs"):
        stated = re.search(rb"^size (\d{1,18})\s*$", head, re.MULTILINE)
        real = f"the {file_size(int(stated[1]))} file" if stated else "the file itself"
        raise Fault("lfs-pointer", f"is a {size}-byte Git LFS pointer, not {real}. Run `git lfs pull`.")


def identify(head: bytes) -> Fault:
    """For the first bytes of a file that no reader takes."""
    for magic, what, remedy in _UNSUPPORTED:
        if head.startswith(magic):
            return Fault("unsupported-format", f"is {what}, which weightlint does not read. {remedy}")
    for magic, what, remedy in _OTHER_FORMATS:
        if head.startswith(magic):
            return Fault("not-a-model", f"is {what}, not a weight file that weightlint reads. {remedy}")
    text = " ".join(head.decode("utf-8-sig", errors="replace").split())
    is_text = text.isprintable() and "\ufffd" not in text[:-1]
    if text.startswith("<"):
        title = re.search(r"<(?:title|Message)>([^<]+)", text, re.IGNORECASE)
        page = f"a web page ({quoted(title[1].strip(), 80)})" if title else "a web page"
        return Fault("not-a-model", f"is {page}, sent in place of the weights. Download the file {_DIRECT_LINK}")
    if len(head) <= 8 and (not is_text or text in ("GG", "GGU", "PK")):
        return truncated("it ends within its first few bytes")
    if is_text and _DATA_ROW.match(text):
        fact = "looks like training data, not weights."
        return Fault("not-a-model", f"{fact} Check it with `weightlint tokenize MODEL --dataset FILE`.")
    if is_text:
        fact = f"is text, not weights: it begins {quoted(text[:60])}."
        return Fault("not-a-model", f"{fact} If that is a server's answer, download the file {_DIRECT_LINK}")
    if not head.strip(b"\0"):
        return Fault("corrupt", "begins with only zeros: its space was reserved and never filled. Fetch it again.")
    return Fault(
        "not-a-model", f"is no safetensors, torch or GGUF file: it begins with {head[:8].hex(' ')}. {_ITS_OWN}"
    )
