"""Results that are slow to make, kept on disk between runs. The folder is bounded and safe to delete."""

import contextlib
import hashlib
import os
import sys
from pathlib import Path

from weightlint import __version__
from weightlint.runtime import files

MAX_BYTES = 512 * 2**20
_SUFFIX = ".entry"
_POINTER_SUFFIX = ".pointer"


def folder() -> Path:
    if chosen := os.environ.get("WEIGHTLINT_CACHE"):
        return Path(chosen)
    homes = {"win32": os.environ.get("LOCALAPPDATA"), "darwin": "~/Library/Caches"}
    home = homes.get(sys.platform, os.environ.get("XDG_CACHE_HOME")) or "~/.cache"
    return Path(home).expanduser() / "weightlint"


def load(key: object) -> bytes | None:
    """What was saved under a key of this `repr`, if it is still there and whole."""
    entry = _entry(key)
    try:
        content = entry.read_bytes()
        entry.touch()
    except OSError:
        return None
    digest, value = content[:32], content[32:]
    return value if hashlib.sha256(value).digest() == digest else None


def expect(key: object) -> None:
    """The running computation found nothing under this key, and is out of date once something is saved there."""
    files.stamp(_entry(key))


def is_awaited(stamps: files.Stamps) -> bool:
    """Whether the computation behind these stamps has called `expect`."""
    return any(stamp is None and path.endswith(_SUFFIX) for path, stamp in stamps.items())


def save(key: object, value: bytes) -> None:
    # A cache that cannot be written costs time and nothing else. The digest exposes a torn write.
    with contextlib.suppress(OSError):
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds source text and command lines.
        _entry(key).write_bytes(hashlib.sha256(value).digest() + value)
        _evict()


def point(key: object, name: str) -> None:
    """Keeps a short text, such as the name of the newest entry of some kind."""
    with contextlib.suppress(OSError):
        _entry(key).with_suffix(_POINTER_SUFFIX).write_text(name, encoding="utf-8")


def pointed(key: object) -> str:
    """The text, or an empty one. The running computation is out of date once that changes."""
    pointer = _entry(key).with_suffix(_POINTER_SUFFIX)
    with contextlib.suppress(OSError):
        if files.exists(pointer):
            return files.read_text(pointer)
    return ""


def _entry(key: object) -> Path:
    return folder() / f"{hashlib.sha256(ascii((__version__, key)).encode()).hexdigest()}{_SUFFIX}"


def _evict() -> None:
    total = 0
    entries = [*folder().glob(f"*{_SUFFIX}"), *folder().glob(f"*{_POINTER_SUFFIX}")]
    for entry in sorted(entries, key=lambda entry: -entry.stat().st_mtime):
        total += entry.stat().st_size
        if total > MAX_BYTES:
            entry.unlink()
