"""Hydra's `defaults` lists: which files make up a config, in which order, and where each one's entries go."""

import os
import re
from dataclasses import dataclass, replace

from weightlint.code.configs import config_files, trees
from weightlint.code.configs.interpolation import REFERENCE
from weightlint.code.domain.abstract import Dict, List, Value
from weightlint.code.domain.knowledge import known
from weightlint.project.sources import Project
from weightlint.runtime import files

#: Past these, no more files are brought in. A list may name its own file.
MAX_DEPTH = 8
MAX_FILES = 256
_PACKAGE_HEADER = re.compile(r"\A(?:\s*#\s*@.*\n)*?\s*#\s*@package[ \t]+(\S+)")
_GLOBAL = "_global_"

#: One file of a group, several, or none.
Option = str | list[str] | None


@dataclass(frozen=True)
class _Default:
    """An entry of a defaults list."""

    #: The folder of its file, from the top of the configs.
    group: str
    option: Option
    #: Where its entries go, unless the file's header says otherwise.
    package: str
    #: The entry names that package with `@`, and then a header has no say.
    is_moved: bool = False
    #: It is written `group: option`, so that an override can choose another.
    is_choice: bool = False
    is_override: bool = False

    @property
    def key(self) -> str:
        """What an override calls it."""
        if self.package == self.group.replace("/", "."):
            return self.group
        return f"{self.group}@{self.package or _GLOBAL}"


def compose(project: Project, folder: str, name: str, arguments: list[str]) -> tuple[Value, list[str]]:
    """The config, and those of the command line's arguments that set a value instead of choosing a file."""
    composer = _Composer(project, folder)
    settings = []
    for argument in arguments:
        if not composer.choose(argument):
            settings.append(argument)
    config: Value = Dict()
    for part in composer.parts(_default(name, "", ""), depth=0):
        config = trees.merged(config, part)
    return config, settings


class _Composer:
    def __init__(self, project: Project, folder: str) -> None:
        self._project = project
        self._folder = folder
        self._overrides: dict[str, Option] = {}
        self._chosen: dict[str, Option] = {}
        self._appended: list[_Default] = []
        self._files_read = 0

    def choose(self, argument: str) -> bool:
        """Takes `model=large`, `+model=large` or `~model`. False if the argument is about no group."""
        key, _, written = argument.lstrip("+~").partition("=")
        group = key.partition("@")[0]
        if not group or not files.is_dir(os.path.join(self._folder, group)):
            return False
        option: Option = written
        if written.startswith("["):
            option = re.findall(r"[^\[\],\s]+", written)
        if argument.startswith("+"):
            self._appended.append(_default({key: option}, "", ""))
        elif argument.startswith("~"):
            self._overrides[key] = None
        else:
            self._overrides[key] = option
        return True

    def parts(self, default: _Default, depth: int) -> list[Value]:
        """The trees that an entry brings in, in the order of merging."""
        if isinstance(default.option, list):
            each = [self.parts(replace(default, option=option), depth) for option in reversed(default.option)]
            return _in_order(each)
        path = self._path_of(default)
        self._files_read += 1
        if not path or depth > MAX_DEPTH or self._files_read > MAX_FILES:
            return []
        own = config_files.read(self._project, path, "omegaconf")
        package = self._package_of(default, path)
        defaults: list[_Default | None] = []
        for entry in _take_defaults_list(own):
            if entry == "_self_":
                defaults.append(None)
            else:
                defaults.append(_default(entry, default.group, package))
        if depth == 0:
            defaults += self._appended
        return self._children(defaults, _placed(own, package), depth)

    def _children(self, defaults: list[_Default | None], own: Value, depth: int) -> list[Value]:
        """None stands for the file's own entries. Hydra goes backwards, so that a later override comes first."""
        for default in defaults:
            if default and default.is_override:
                self._overrides.setdefault(default.key, default.option)
        each: list[list[Value]] = []
        interpolated: dict[int, _Default] = {}
        for default in reversed(defaults):
            if default is None:
                each.append([own])
            elif not default.is_override:
                default = self._after_overrides(default)
                if "${" in str(default.option):
                    interpolated[len(each)] = default
                    each.append([])
                else:
                    each.append(self.parts(default, depth + 1))
        for index, default in interpolated.items():
            option = REFERENCE.sub(lambda reference: str(self._chosen.get(reference[1])), str(default.option))
            each[index] = self.parts(replace(default, option=option), depth + 1)
        return _in_order(each)

    def _after_overrides(self, default: _Default) -> _Default:
        if not default.is_choice:
            return default
        option = self._overrides.get(default.key, default.option)
        self._chosen.setdefault(default.key, option)
        return replace(default, option=option)

    def _path_of(self, default: _Default) -> str | None:
        if not isinstance(default.option, str):
            return None
        stem = os.path.join(self._folder, default.group, default.option.removesuffix(".yaml").removesuffix(".yml"))
        return next(filter(files.is_file, (f"{stem}.yaml", f"{stem}.yml")), None)

    def _package_of(self, default: _Default, path: str) -> str:
        header = _PACKAGE_HEADER.match(self._project.text(path) or "")
        if default.is_moved or not header or header[1] == "_group_":
            return default.package
        return _joined("", header[1].replace("_group_", default.group.replace("/", ".")))


def _take_defaults_list(config: Value) -> list[object]:
    """Removes the list from the config. The file's own entries come last, unless it says otherwise."""
    entries = []
    if isinstance(config, Dict) and isinstance(written := config.slots.pop("defaults", None), List):
        entries = list(filter(None, map(known, written.items)))
    if "_self_" not in entries:
        entries.append("_self_")
    return entries


def _default(entry: object, parent_group: str, parent_package: str) -> _Default:
    """From `group/file@package`, or from `{"override group@package": option}`."""
    option: Option
    if isinstance(entry, dict):
        left, written = next(iter(entry.items()))
        *keywords, name = str(left).split(" ")
        group, is_moved, package = name.partition("@")
        option = _option(written)
    else:
        keywords = []
        name, is_moved, package = str(entry).partition("@")
        option = name.rpartition("/")[2]
        group = name.removesuffix(option)
    relative = group.strip("/")
    if not is_moved:
        package = relative.replace("/", ".")
    if group.startswith("/"):
        parent_group = ""
    return _Default(
        group=f"{parent_group}/{relative}".strip("/"),
        option=option,
        package=_joined(parent_package, package),
        is_moved=bool(is_moved),
        is_choice=isinstance(entry, dict),
        is_override="override" in keywords,
    )


def _option(written: object) -> Option:
    if isinstance(written, list):
        return list(map(str, written))
    if written is None:
        return None
    return str(written)


def _joined(parent: str, package: str) -> str:
    """`_global_` starts again from the top, and `_here_` adds nothing."""
    names = f"{parent}.{package}".rpartition(_GLOBAL)[2].split(".")
    return ".".join(name for name in names if name not in ("", "_here_"))


def _placed(tree: Value, package: str) -> Value:
    if not isinstance(tree, Dict | List):
        tree = Dict()
    if package:
        return trees.nested(package, tree)
    return tree


def _in_order(backwards: list[list[Value]]) -> list[Value]:
    return [part for parts in reversed(backwards) for part in parts]
