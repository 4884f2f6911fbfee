"""The version of torch that a project holds itself to."""

import os
import re

from weightlint.project.sources import Project

_FILES = ("requirements.txt", "pyproject.toml", "setup.py", "environment.yml")
_CEILING = re.compile(r"(?<![\w.-])(?:py)?torch *(?:>=?[\d. ]+, *)?(==?|<=?) *(\d{1,3})\.(\d{1,3})(?:\.(\d{1,3}))?")


def has_torch_before(project: Project, version: tuple[int, int]) -> bool:
    for path in (os.fspath(root / name) for root in project.roots for name in _FILES):
        if pin := _CEILING.search(re.sub(r"#.*", "", project.text(path) or "")):
            ceiling = int(pin[2]), int(pin[3]), int(pin[4] or 0)
            return ceiling <= (*version, 0) if pin[1] == "<" else ceiling < version
    return False
