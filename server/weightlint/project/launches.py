"""The command lines in `.vscode/launch.json`."""

import json
import os
import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from weightlint.project.sources import Project

MAX_LAUNCHES = 4
#: JSON with comments: strings are kept; comments and trailing commas go.
_NOT_JSON = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/|,(?=(?:\s|//[^\n]*\n|/\*.*?\*/)*[\]}])', re.DOTALL)


class Launch(NamedTuple):
    #: The command line, without the script.
    arguments: list[str]
    #: The working directory, where the configuration gives one.
    folder: str | None = None


def launches_of(script: str, project: Project) -> list[Launch]:
    """How the editor's debugger would start the script, for each configuration that says anything."""
    launches = []
    for root in project.roots:
        text = project.text(os.fspath(root / ".vscode" / "launch.json")) or "{}"
        with suppress(ValueError, TypeError, AttributeError, RecursionError):  # It is malformed.
            for configuration in json.loads(_NOT_JSON.sub(r"\1", text)).get("configurations", []):
                launch = Launch(_arguments(configuration, root), _folder(configuration, script, root))
                if any(launch) and _starts(configuration, script, root):
                    launches.append(launch)
    return launches[:MAX_LAUNCHES]


def _folder(launch: dict[str, Any], script: str, root: Path) -> str | None:
    folder = _expanded(launch.get("cwd", ""), root).replace("${fileDirname}", os.path.dirname(script))
    return os.path.normpath(root / folder) if folder and "${" not in folder else None


def _arguments(launch: dict[str, Any], root: Path) -> list[str]:
    words = launch.get("args", [])
    if isinstance(words, str):
        words = shlex.split(words)
    return [_expanded(str(word), root) for word in words]


def _starts(launch: dict[str, Any], script: str, root: Path) -> bool:
    program = launch.get("program") or launch.get("module", "").replace(".", "/") + ".py"
    return program == "${file}" or root / _expanded(program, root) == Path(script)


def _expanded(text: str, root: Path) -> str:
    return re.sub(r"\$\{workspace(Folder|Root)\}", lambda _: os.fspath(root), text)
