"""The scratch folder and the environment of a dry run, and the removal of what it made."""

import contextlib
import json
import os
import shlex
import sys
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from weightlint.watch.dry import disk

_ENVIRONMENT = {"TORCH_COMPILE_DISABLE": "1", "PYTHONDONTWRITEBYTECODE": "1"}
#: The shell's programs that change files. In a dry run each is a Python function, which the watcher holds back.
_SHELL_TOOLS = ("rm", "rmdir", "mv", "cp", "mkdir", "tee", "touch")
#: Where libraries keep their downloads, which a real run will want.
_CACHE_VARIABLES = ("HF_HOME", "HF_HUB_CACHE", "TORCH_HOME", "XDG_CACHE_HOME")


@contextlib.contextmanager
def scratch_folder(weights: Collection[str]) -> Iterator[str]:
    """Afterwards, removes what the run made, but for downloads and the files that are then among `weights`."""
    with tempfile.TemporaryDirectory(prefix="weightlint-dry-", ignore_cleanup_errors=True) as folder:
        journal = Path(folder, disk.JOURNAL)
        journal.touch()
        try:
            yield folder
        finally:
            made = map(json.loads, journal.read_text(encoding="utf-8").splitlines())
            _remove(set(made), kept=[*_caches(), *map(os.path.realpath, filter(None, weights))])


def dry_environment(scratch: str) -> dict[str, str]:
    tools = Path(scratch, "bin")
    tools.mkdir()
    script = shlex.quote(str(Path(disk.__file__).with_name("shell_tools.py")))
    for name in _SHELL_TOOLS:
        tool = tools / name
        tool.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {script} {name} "$@"\n', encoding="utf-8")
        tool.chmod(0o755)
    return {**os.environ, **_ENVIRONMENT, "PATH": os.pathsep.join([str(tools), os.environ.get("PATH", "")])}


def _caches() -> list[str]:
    folders = [os.path.expanduser("~/.cache"), *filter(None, map(os.environ.get, _CACHE_VARIABLES))]
    return [os.path.realpath(folder) for folder in folders]


def _remove(made: set[str], kept: list[str]) -> None:
    """A folder goes only if it is empty: another program may have put files in it."""
    for path in sorted(made, reverse=True):
        if any(Path(path).is_relative_to(folder) for folder in kept):
            continue
        with contextlib.suppress(OSError):
            if os.path.isdir(path) and not os.path.islink(path):
                os.rmdir(path)
            else:
                os.remove(path)
