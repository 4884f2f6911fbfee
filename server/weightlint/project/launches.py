"""The command lines in `.vscode/launch.json`."""

import json
import os
import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

from weightlint.project.sources import Project

MAX_LAUNCHES = 4
#: JSON with comments: strings are kept; comments and trailing commas go.
_NOT_JSON = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/|,(?=(?:\s|//[^\n]*\n|/\*.*?\*/)*[\]}])', re.DOTALL)


def launch_arguments(script: str, project: Project) -> list[list[str]]:
    """The arguments that the editor's debugger would start the script with, for each configuration that has any."""
    command_lines = []
    for root in project.roots:
        text = project.text(os.fspath(root / ".vscode" / "launch.json")) or "{}"
        with suppress(ValueError, TypeError, AttributeError, RecursionError):  # It is malformed.
            for launch in json.loads(_NOT_JSON.sub(r"\1", text)).get("configurations", []):
                arguments = _arguments(launch, root)
                if arguments and _starts(launch, script, root):
                    command_lines.append(arguments)
    return command_lines[:MAX_LAUNCHES]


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
