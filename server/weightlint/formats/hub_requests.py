"""Requests to the Hub: a model's list of files, and a file as something to seek in. Busy answers are retried."""

import io
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import quote

from huggingface_hub import constants, errors, utils
from huggingface_hub.utils import (  # type: ignore[attr-defined]
    build_hf_headers,
    hf_raise_for_status,
    http_backoff,
    validate_repo_id,
)

from weightlint.records import WeightlintError
from weightlint.wording import file_size

BLOCK = 2**18
#: How much is downloaded and dropped to reach an offset, where a server sends each file from its start.
MAX_SKIPPED_BYTES = 64 * 10**6
#: A busy Hub is asked again, with the library's own waits. One that cannot be reached is reported at once.
_OPTIONS: dict[str, Any] = {
    "timeout": 20,
    "retry_on_status_codes": (429, 500, 502, 503, 504),
    "retry_on_exceptions": (),
}
_SIGN_IN = "sign in with `hf auth login`"
_USE_A_COPY = "Download it, and name the local copy."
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


class Refused(WeightlintError):
    """Ends the whole reading, since every other file would fail in the same way. Has a code and a sentence."""

    def __str__(self) -> str:
        return f"The model on the Hub {self.args[1]}"


class Listing(NamedTuple):
    commit: str | None
    names: set[str]


@contextmanager
def _asking() -> Iterator[None]:
    try:
        yield
    except Refused:
        raise
    except Exception as error:  # The library's HTTP client, and so its errors, differ from release to release.
        for kind, code, predicate in _REFUSALS:
            if isinstance(error, kind):
                raise Refused(code, predicate) from None
        if status := getattr(getattr(error, "response", None), "status_code", None):
            code = "missing-file" if status == 404 else "unreadable"
            remedy = f"Check its name, and {_SIGN_IN}." if status in (401, 403, 404) else "Try again later."
            raise Refused(code, f"cannot be listed: the Hub answered with status {status}. {remedy}") from None
        cause = f"the Hub cannot be reached ({type(error).__name__}), so this machine may be offline"
        raise Refused("unreadable", f"cannot be listed: {cause}. Check the network, or name a local copy.") from None


def list_files(model: str, revision: str | None) -> Listing:
    """The request of `HfApi.model_info`, which does not retry."""
    url = f"{constants.ENDPOINT}/api/models/{model}"
    if revision:
        url += f"/revision/{quote(revision, safe='')}"
    with _asking():
        validate_repo_id(model)
        response = http_backoff("GET", url, headers=build_hf_headers(), **_OPTIONS)
        hf_raise_for_status(response)
        info = response.json()
        return Listing(info.get("sha") or revision, {file["rfilename"] for file in info.get("siblings") or ()})


@contextmanager
def _streamed(url: str, headers: dict[str, str]) -> Iterator[tuple[Any, Iterator[bytes]]]:
    """A response, and its body as it arrives."""
    if hasattr(utils, "http_stream_backoff"):
        with utils.http_stream_backoff("GET", url, headers=headers, **_OPTIONS) as response:
            yield response, response.iter_bytes(BLOCK)
    else:  # transformers 4 holds huggingface_hub below 1.0, which is built on requests.
        old_response: Any = http_backoff("GET", url, headers=headers, stream=True, **_OPTIONS)
        with old_response:
            yield old_response, old_response.iter_content(BLOCK)


class RemoteFile(io.RawIOBase):
    """Holds its first block, which is the whole header of most files, and the block that is being read."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._position = 0
        self._size = 0
        self._has_ranges = True
        #: The rest of the open response, and the last block that it gave, with that block's offset.
        self._blocks = self._download(0, BLOCK)
        self._block_start, self._block = next(self._blocks, (0, b""))
        self._head = self._block

    def _download(self, start: int, size: int) -> Generator[tuple[int, bytes], None, None]:
        """Blocks with their offsets. A server that ignores the range sends them from 0 until it is hung up on."""
        wanted = {"Range": f"bytes={start}-{start + size - 1}", "Accept-Encoding": "identity"}
        with _asking(), _streamed(self._url, build_hf_headers() | wanted) as (response, body):
            if response.status_code == 416:  # An empty file has no first byte.
                return
            hf_raise_for_status(response)
            self._has_ranges = response.status_code == 206
            if self._has_ranges:
                offset, stated_size = start, response.headers["Content-Range"].rpartition("/")[2]
            else:
                offset, stated_size = 0, response.headers.get("Content-Length", "")
            if start - offset > MAX_SKIPPED_BYTES:
                cause = f"the server ignores range requests, and the index lies {file_size(start)} into the file"
                raise Refused("unreadable", f"cannot be listed: {cause}. {_USE_A_COPY}")
            # A range is read to its end at once, which leaves the connection fit for the next request.
            for block in list(body) if self._has_ranges else body:
                if not stated_size.isdecimal() and len(block) == BLOCK:
                    raise Refused("unreadable", f"cannot be listed: the server gives no file sizes. {_USE_A_COPY}")
                self._size = int(stated_size) if stated_size.isdecimal() else len(block)
                yield offset, block
                offset += len(block)

    def _read_at(self, start: int, size: int) -> bytes:
        """At least one byte, and at most `size`."""
        if start < len(self._head):
            return self._head[start : start + size]
        gap = start - self._block_start - len(self._block)
        can_wait = gap <= (0 if self._has_ranges else MAX_SKIPPED_BYTES)
        if not (start >= self._block_start and can_wait and self._advance_to(start)):
            self._blocks.close()
            self._blocks, self._block = self._download(start, size), b""
            if not self._advance_to(start):
                raise Refused("unreadable", "cannot be listed: the server's answer ends early. Try again later.")
        return self._block[start - self._block_start :][:size]

    def _advance_to(self, start: int) -> bool:
        """Whether the open response reaches that offset."""
        while not 0 <= start - self._block_start < len(self._block):
            self._block_start, self._block = next(self._blocks, (0, b""))
            if not self._block:
                return False
        return True

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        size = min(len(buffer), self._size - self._position)
        if size <= 0:
            return 0
        data = self._read_at(self._position, size)
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._blocks.close()
        super().close()
