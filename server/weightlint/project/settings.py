"""`[tool.weightlint]` in the nearest `pyproject.toml` that has it."""

import fnmatch
import os
import sys
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

from weightlint.formats import limits
from weightlint.records import UsageError
from weightlint.runtime import files
from weightlint.runtime.cache import cached
from weightlint.wording import listed, quoted

_KEYS = ("ignore", "exclude", "roots")


@dataclass(frozen=True)
class Settings:
    #: The folder of the `pyproject.toml`.
    home: Path = Path()
    ignore: frozenset[str] = frozenset()
    exclude: tuple[str, ...] = ()
    roots: tuple[Path, ...] = ()

    def excludes(self, path: files.AnyPath) -> bool:
        """As in `.gitignore`, a pattern with a slash starts at `home`, and any other matches at any depth."""
        if not self.exclude or not (whole := os.path.abspath(path)).startswith(home := os.path.join(self.home, "")):
            return False
        names = whole.removeprefix(home).split(os.sep)
        routes = [f"/{route}" for route in accumulate(names, "{}/{}".format)]
        return any(fnmatch.filter(routes if "/" in pattern else names, pattern) for pattern in self.exclude)


@cached(256)
def settings_for(folder: Path) -> Settings:
    """Those that hold in an absolute folder. Raises UsageError if they are malformed."""
    file = folder / "pyproject.toml"
    if (table := _table(file)) is None:
        return Settings() if folder.parent == folder else settings_for(folder.parent)
    for key, value in table.items():
        if key not in _KEYS:
            raise UsageError(f"{quoted(file)}: weightlint has no setting {quoted(key)}, only {listed(_KEYS)}.")
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise UsageError(f"{quoted(file)}: weightlint's {quoted(key)} must be a list of strings.")
    return Settings(
        home=folder,
        ignore=frozenset(table.get("ignore", ())),
        exclude=tuple(map(_pattern, table.get("exclude", ()))),
        roots=tuple(Path(os.path.abspath(folder / os.path.expanduser(root))) for root in table.get("roots", ())),
    )


def _pattern(written: str) -> str:
    pattern = written.replace("\\", "/").rstrip("/")
    return "/" + pattern.removeprefix("./").lstrip("/") if "/" in pattern else pattern


def parse_toml(text: str) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    return tomllib.loads(text)


def _table(file: Path) -> dict[str, list[str]] | None:
    limits.check_config_size(file)
    try:
        text = files.read_text(file)
    except OSError:
        return None
    if "weightlint" not in text:  # A broken file that is not addressed to us is not our concern.
        return None
    try:
        tools = parse_toml(text).get("tool")
    except ValueError as error:
        raise UsageError(f"{quoted(file)} is not valid TOML: {error}.") from None
    table = tools.get("weightlint") if isinstance(tools, dict) else None
    return table if isinstance(table, dict) else None
