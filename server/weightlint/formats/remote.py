"""`hf://OWNER/NAME[@REVISION][/FILE]`: a model on the Hub, listed by range requests and never downloaded."""

import io
import posixpath
import time
from functools import lru_cache
from typing import BinaryIO
from urllib.parse import unquote

from huggingface_hub import hf_hub_url

from weightlint.formats.checkpoint import Checkpoint
from weightlint.formats.folder import read_model
from weightlint.formats.hub import ADDRESS
from weightlint.formats.hub_requests import BLOCK, Refused, RemoteFile, list_files
from weightlint.formats.source import Disk
from weightlint.records import Finding
from weightlint.runtime import files
from weightlint.wording import quoted

_KEPT_SECONDS = 300


def read_remote(address: str) -> Checkpoint:
    try:
        return _read(address, time.monotonic() // _KEPT_SECONDS)
    except Refused as refusal:
        files.depend_on({address: files.Stamp(0, 0, 0, 0, 0)})  # Matches nothing, so that no cache keeps a failure.
        code, predicate = refusal.args
        return Checkpoint(address, None, findings=(Finding(code, "error", f"{quoted(address)} {predicate}", address),))


def repository_of(address: str) -> Disk:
    """The files around an address that `read_remote` has just read."""
    return _repository(address, time.monotonic() // _KEPT_SECONDS)


@lru_cache(maxsize=4)
def _repository(address: str, _period: float) -> "_Repository":
    if (parsed := ADDRESS.fullmatch(address)) is None:
        raise Refused(
            "missing-file", "is not an address on the Hub. Write `hf://OWNER/NAME`, or `hf://OWNER/NAME/FILE`."
        )
    repository = _Repository(parsed["root"], parsed["model"], parsed["revision"] and unquote(parsed["revision"]))
    if not (repository.is_dir(address) or repository.is_file(address)):
        raise Refused("missing-file", f"does not exist: {quoted(parsed['model'])} has no such file.")
    return repository


@lru_cache(maxsize=4)
def _read(address: str, period: float) -> Checkpoint:
    return read_model(address, _repository(address, period))


class _Repository:
    """One commit of a model, as a Disk."""

    def __init__(self, root: str, model: str, revision: str | None) -> None:
        self._root, self._model = root, model
        self._commit, self._names = list_files(model, revision)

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
        url = hf_hub_url(self._model, self._name(path), revision=self._commit)
        return io.BufferedReader(RemoteFile(url), BLOCK)
