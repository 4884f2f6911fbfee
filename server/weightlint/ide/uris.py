"""Editors spell one path as many URIs, so a URI becomes a path at once and only paths are compared."""

import os
import re
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit


def local_path(uri: str) -> Path | None:
    """None for anything but a `file:` URI."""
    if not uri.lower().startswith("file:"):
        return None
    parts = urlsplit(uri)
    path = os.fsdecode(unquote_to_bytes(parts.path))
    if parts.netloc not in ("", "localhost"):
        return Path(f"//{parts.netloc}{path}")
    return Path(path[1:] if os.name == "nt" and re.match("/[A-Za-z]:", path) else path)
