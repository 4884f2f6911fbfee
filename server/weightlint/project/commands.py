"""The commands that start a project's scripts, as its `launch.json`, its READMEs and its shell scripts give them."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from weightlint.formats.names import WEIGHT_SUFFIXES
from weightlint.project.launches import launches_of
from weightlint.project.sources import Project
from weightlint.runtime import files

_MOST_COMMANDS = 30
_MOST_FILES = 100
_SCRIPT_FOLDERS = ("scripts", "examples", "tools")
_CONTINUED = re.compile(r"[ \t]*\\[ \t]*\r?\n\s*")
_COMMAND = re.compile(
    r"^[ \t>$!`]*(?:cd (?P<folder>[^\s;&]+) *(?:&&|;) *)?"
    r"(?P<line>(?:\w+=\S* +)*(?:python[\d.]*|torchrun|accelerate launch|deepspeed) [^\r\n`]+)",
    re.MULTILINE,
)
#: A dry run cannot hold back the shell's own writes, so a redirection is left out with any comment.
_TAIL = re.compile(r"\s+(?:#|\d?>|&>|\|).*|\s*&\s*$")
_PROGRAM = re.compile(r"(?<!\S)(?P<file>[^\s=]+\.py)(?!\S)|(?<!\S)-m +(?!torch\.)(?P<module>[\w.]+)")


class Command(NamedTuple):
    line: str
    folder: Path
    #: Where it was found, such as `README.md`.
    source: str


def commands_for(script: Path, root: Path) -> list[Command]:
    """The likeliest first: those that start this script, and among the rest those that name a checkpoint."""
    project = Project((root,))
    launched = []
    for launch in launches_of(str(script), project):
        folder = Path(launch.folder or root)
        line = joined(["python", _relative(script, folder), *launch.arguments])
        launched.append(Command(line, folder, "launch.json"))

    ranked: dict[tuple[str, Path], tuple[tuple[bool, bool], Command]] = {}
    for path in list(_documents(script, root))[:_MOST_FILES]:
        for command, program in _commands_in(path, project.text(str(path)) or "", script, root):
            names_weights = any(word.strip("'\"").endswith(WEIGHT_SUFFIXES) for word in command.line.split())
            ranked.setdefault(command[:2], ((program != script, not names_weights), command))
    documented = [command for _, command in sorted(ranked.values(), key=lambda entry: entry[0])]
    bare = Command(joined(["python", _relative(script, root)]), root, "this script")
    return [*launched, *documented[:_MOST_COMMANDS], bare]


def joined(words: Sequence[str]) -> str:
    """As this system's shell reads them."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _relative(script: Path, folder: Path) -> str:
    return (script.relative_to(folder) if script.is_relative_to(folder) else script).as_posix()


def _documents(script: Path, root: Path) -> Iterator[Path]:
    for folder in dict.fromkeys([script.parent, root, *(root / name for name in _SCRIPT_FOLDERS)]):
        for name in sorted(files.entries(folder)):
            if name.lower().startswith("readme") or name.endswith((".sh", ".slurm", ".sbatch")):
                yield folder / name


def _commands_in(path: Path, text: str, script: Path, root: Path) -> Iterator[tuple[Command, Path]]:
    """Each with the script that it starts. One whose script is not there is left out."""
    for match in _COMMAND.finditer(_CONTINUED.sub(" ", text)):
        line = _TAIL.sub("", match["line"]).strip()
        named = _PROGRAM.search(line)
        if not named or not line.isprintable():
            continue
        name = named["file"] or named["module"].replace(".", "/") + ".py"
        for folder in root / (match["folder"] or ""), path.parent, script.parent:
            program = Path(os.path.normpath(folder / name))
            if files.is_file(program):
                yield Command(line, Path(os.path.normpath(folder)), _relative(path, root)), program
                break
