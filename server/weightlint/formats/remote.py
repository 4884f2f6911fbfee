"""`hf://OWNER/NAME[@REVISION][/FILE]`: a model on the Hub, listed by range requests and never downloaded."""

import io
import posixpath
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, BinaryIO
from urllib.parse import unquote

from huggingface_hub import HfApi, errors, hf_hub_url
from huggingface_hub.utils import build_hf_headers, get_session, hf_raise_for_status  # type: ignore[attr-defined]

from weightlint.formats.checkpoint import Checkpoint
from weightlint.formats.folder import read_model
from weightlint.formats.names import HUB_SCHEME
from weightlint.records import Finding
from weightlint.runtime import files
from weightlint.wording import quoted

_ADDRESS = re.compile(rf"(?P<root>{HUB_SCHEME}(?P<model>[\w.-]+/[\w.-]+)(?:@(?P<revision>[^/]+))?)(?:/.*)?", re.ASCII)
_BLOCK = 2**18
_TIMEOUT_SECONDS = 20
_KEPT_SECONDS = 300
_SIGN_IN = "sign in with `hf auth login`"
#: By the library's error, the most particular first: the finding's code and the rest of its sentence.
_REFUSALS = (
    (errors.GatedRepoError, "unreadable", f"is gated. Ask for access on its Hub page, then {_SIGN_IN}."),
    (
        errors.RepositoryNotFoundError,
        "missing-file",
        f"is not on the Hub. Check its name, or {_SIGN_IN} if it is private.",
    ),
    (errors.RevisionNotFoundError, "missing-file", "has no such branch, tag or commit. Check what follows the `@`."),
    (errors.HFValidationError, "missing-file", "is not a name that a model on the Hub can have."),
    (
        errors.OfflineModeIsEnabled,
        "unreadable",
        "cannot be listed offline. Unset `HF_HUB_OFFLINE`, or name a local copy.",
    ),
)


class _Refused(Exception):
    """Ends the whole reading, since every other file would fail in the same way. Has a code and a sentence."""


def read_remote(address: str) -> Checkpoint:
    try:
        return _read(address, time.monotonic() // _KEPT_SECONDS)
    except _Refused as refusal:
        files.depend_on({address: files.Stamp(0, 0, 0, 0, 0)})  # Matches nothing, so that no cache keeps a failure.
        code, predicate = refusal.args
        return Checkpoint(address, None, findings=(Finding(code, "error", f"{quoted(address)} {predicate}", address),))


@lru_cache(maxsize=4)
def _read(address: str, _period: float) -> Checkpoint:
    if (parsed := _ADDRESS.fullmatch(address)) is None:
        raise _Refused(
            "missing-file", "is not an address on the Hub. Write `hf://OWNER/NAME`, or `hf://OWNER/NAME/FILE`."
        )
    repository = _Repository(parsed["root"], parsed["model"], parsed["revision"] and unquote(parsed["revision"]))
    if not (repository.is_dir(address) or repository.is_file(address)):
        raise _Refused("missing-file", f"does not exist: {quoted(parsed['model'])} has no such file.")
    return read_model(address, repository)


@contextmanager
def _asking() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The library's HTTP client, and so its errors, differ from release to release.
        for kind, code, predicate in _REFUSALS:
            if isinstance(error, kind):
                raise _Refused(code, predicate) from None
        if status := getattr(getattr(error, "response", None), "status_code", None):
            code = "missing-file" if status == 404 else "unreadable"
            remedy = f"Check its name, and {_SIGN_IN}." if status in (401, 403, 404) else "Try again later."
            raise _Refused(code, f"cannot be listed: the Hub answered with status {status}. {remedy}") from None
        cause = f"the Hub cannot be reached ({type(error).__name__}), so this machine may be offline"
        raise _Refused("unreadable", f"cannot be listed: {cause}. Check the network, or name a local copy.") from None


class _Repository:
    """One commit of a model, as a Disk."""

    def __init__(self, root: str, model: str, revision: str | None) -> None:
        with _asking():
            info = HfApi().model_info(model, revision=revision, timeout=_TIMEOUT_SECONDS)
        self._root, self._model, self._commit = root, model, info.sha or revision
        self._names = {sibling.rfilename for sibling in info.siblings or ()}

    def _name(self, path: str) -> str:
        return posixpath.normpath("/" + path.removeprefix(self._root).replace("\\", "/").lstrip("/"))[1:]

    def entries(self, folder: str) -> list[str]:
        prefix = posixpath.join(self._name(folder), "")
        return sorted({name[len(prefix) :].partition("/")[0] for name in self._names if name.startswith(prefix)})

    def is_dir(self, path: str) -> bool:
        return not self._name(path) or bool(self.entries(path))

    def is_file(self, path: str) -> bool:
        return self._name(path) in self._names

    def open_binary(self, path: str) -> BinaryIO:
        return io.BufferedReader(_Ranges(hf_hub_url(self._model, self._name(path), revision=self._commit)), _BLOCK)


class _Ranges(io.RawIOBase):
    """The first block comes with the file's size, and is the whole header of most files."""

    def __init__(self, url: str) -> None:
        self._url, self._position = url, 0
        self._head, self._size = self._fetch(0, _BLOCK)

    def _fetch(self, start: int, size: int) -> tuple[bytes, int]:
        with _asking():
            wanted = {"Range": f"bytes={start}-{start + size - 1}", "Accept-Encoding": "identity"}
            response = get_session().get(self._url, headers=build_hf_headers() | wanted, timeout=_TIMEOUT_SECONDS)
            if response.status_code == 416:  # An empty file has no first byte.
                return b"", 0
            hf_raise_for_status(response)
            if response.status_code == 206:
                return response.content, int(response.headers["Content-Range"].rpartition("/")[2])
        self._head = response.content  # A server without ranges has sent all of it.
        return (self._head[start : start + size] if start else self._head), len(self._head)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        start, size = self._position, min(len(buffer), self._size - self._position)
        if size <= 0:
            return 0
        data = self._head[start : start + size] or self._fetch(start, size)[0][:size]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
