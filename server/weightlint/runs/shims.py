"""Keeps the watcher in a Python whose shell script has set PYTHONPATH anew, as in `PYTHONPATH=. python train.py`."""

import os
import shlex
import shutil
from pathlib import Path

_LAUNCHERS = (
    "python",
    "python3",
    *(f"python3.{minor}" for minor in range(9, 16)),
    "torchrun",
    "accelerate",
    "deepspeed",
)
#: It takes its own folder off the PATH, and starts the real program.
_SHIM = """\
#!/bin/sh
here={folder}:
PATH=${{PATH%%"$here"*}}${{PATH#*"$here"}}
{assignment} exec {name} "$@"
"""


def with_shims(environment: dict[str, str], startup: Path, folder: Path, is_dry: bool) -> dict[str, str]:
    """Writes them into `folder`. Windows has no such scripts."""
    if os.name == "nt":
        return environment
    assignment = f"PYTHONPATH={shlex.quote(str(startup))}${{PYTHONPATH:+:$PYTHONPATH}}"
    path = environment.get("PATH", os.defpath)
    added = {"PATH": f"{folder}:{path}"}
    for name in _LAUNCHERS:
        if shutil.which(name, path=path):
            script = _SHIM.format(folder=shlex.quote(str(folder)), assignment=assignment, name=name)
            (folder / name).write_text(script, encoding="utf-8")
            (folder / name).chmod(0o755)
        # Activating an environment puts its programs before the shims, but not before bash's functions.
        # A function changes what `$!` means, which only a dry run can afford.
        if is_dry and "." not in name:
            added[f"BASH_FUNC_{name}%%"] = f'() {{ {assignment} command {name} "$@"; }}'
    return environment | added
