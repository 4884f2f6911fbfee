"""Which libraries are installed, told without the seconds that importing them takes."""

from importlib.util import find_spec
from pathlib import Path

from weightlint.records import MissingPackage


def identity(package: str) -> tuple[str, int] | None:
    """Changes whenever the package is installed anew."""
    spec = find_spec(package)
    return (spec.origin, Path(spec.origin).stat().st_mtime_ns) if spec and spec.origin else None


def require(module: str, package: str = "") -> None:
    """`package` is what to install, where that is not the module's name."""
    if not (find_spec(module.partition(".")[0]) and find_spec(module)):
        raise MissingPackage(package or module)
