"""`rm`, `mv` and their like for a dry run's shell scripts. It runs as a script, under the watcher's guard on files."""

import os
import shutil
import sys
from pathlib import Path


def main(tool: str, arguments: list[str]) -> None:
    paths = [argument for argument in arguments if not argument.startswith("-")]
    if tool == "mkdir":
        for path in paths:
            os.makedirs(path, exist_ok=True)
    elif tool == "touch":
        for path in paths:
            Path(path).touch()
    elif tool == "tee":
        for line in sys.stdin.buffer:
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()
    elif tool in ("cp", "mv"):
        for source in paths[:-1]:
            _copy(source, paths[-1])


def _copy(source: str, target: str) -> None:
    if os.path.isdir(target):
        target = os.path.join(target, os.path.basename(os.path.normpath(source)))
    if os.path.isdir(source):
        shutil.copytree(source, target, dirs_exist_ok=True)
    elif os.path.exists(source):
        shutil.copy(source, target)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
