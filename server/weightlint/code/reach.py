"""Whether a file can lead to a load, told from its text: most files cannot, and are never parsed."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary

from weightlint.code.project import Project, find_module
from weightlint.runtime import files

#: How many imports away a loader may be.
MAX_HOPS = 5
#: Loaders by their last name. `load` counts only in a file where torch's may be meant.
LOADING = frozenset({"load_file", "load_model", "safe_open", "from_pretrained", "get_peft_model", "add_adapter"})

# In the reversed text a call begins with its bracket, which a regular expression finds many times as fast.
_CALL_REVERSED = re.compile(r"\((\w+(?:\.\w+)?)(?!\w| fed| ssalc)")
_IMPORT = re.compile(r"from (\.*)([\w.]*) import (\([^)]*|.*)")
_PLAIN_IMPORT = re.compile(r"import (?<![\w.] import )([\w., ]+)")
_MEMBER = re.compile(r"([\w.*]+)(?: as (\w+))?")
_TOP_DEFINITION = re.compile(r"\n(?:async def|def|class) (\w+)(?:\(([^)]*))?")
_METHOD = re.compile(r"def (\w+)")
_TORCH_LOAD = re.compile(r"torch(?:\.jit|\.serialization|)(?:\.load\b| as | import [^\n]*(?:\bload\b|\bjit\b|\*))")
_ALIAS = re.compile(r"(\w+) = (?:[\w.]*partial\()?(?:\w+\.load|load_file)\b(?!\()")


class _Import(NamedTuple):
    level: int
    module: str
    #: Empty where the module itself is imported.
    member: str


def calls_in(code: str) -> set[str]:
    """What is called, with the name before its dot if there is one: `load` and `torch.load`."""
    return {name[::-1] for name in set(_CALL_REVERSED.findall(code[::-1]))}


def called_in(code: str) -> set[str]:
    return {name.rpartition(".")[2] for name in calls_in(code)}


class _Outline:
    """A file's imports and definitions, by regular expression."""

    def __init__(self, text: str) -> None:
        # Without docstrings, whose examples are full of loads.
        self.code = "\n" + "".join(text.split('"""')[::2])

    @cached_property
    def imports(self) -> dict[str, _Import]:
        found = {}
        for names in _PLAIN_IMPORT.findall(self.code):
            found |= {new or old.rpartition(".")[2]: _Import(0, old, "") for old, new in _MEMBER.findall(names)}
        for dots, module, names in _IMPORT.findall(self.code):
            pairs = _MEMBER.findall(re.sub(r"#.*", "", names) if "#" in names else names)
            found |= {
                new or (f"*{module}" if old == "*" else old): _Import(len(dots), module, old) for old, new in pairs
            }
        return found

    @cached_property
    def loaders(self) -> set[str]:
        names = set(LOADING)
        if _TORCH_LOAD.search(self.code):
            names |= {"load", *(_ALIAS.findall(self.code) if re.search(r"load[,\s]", self.code) else ())}
        return names | {name for name, source in self.imports.items() if source.member in names}

    @cached_property
    def definitions(self) -> dict[str, tuple[str, str]]:
        """Each top-level function's or class's text, and what is in the brackets after its name."""
        found = pairwise([*_TOP_DEFINITION.finditer(self.code), None])
        return {one[1]: (self.code[one.start() : end and end.start()], one[2] or "") for one, end in found if one}


_outline = lru_cache(maxsize=256)(_Outline)
#: A project stands for one moment, so what is learnt of it holds for as long as it lives.
_learnt: WeakKeyDictionary[Project, dict[object, tuple[frozenset[str], files.Stamps]]] = WeakKeyDictionary()


def leading_names(script: str, project: Project) -> frozenset[str]:
    """Of the names that the script calls, those that may end in a load."""
    search, outline = _Search(project, project.import_folders(script)), _outline(project.text(script) or "")
    calls = calls_in(outline.code)
    bases = {
        base
        for text, listed in outline.definitions.values()
        if text[1] == "c"
        for base in re.findall(r"[\w.]+", listed)
    }
    names = set(outline.loaders)
    for name in calls | bases:
        names |= search.imported(script, outline, name, MAX_HOPS)
    called = {name.rpartition(".")[2] for name in calls}
    if called.isdisjoint(names) and bases.isdisjoint(names):
        return frozenset()
    for name in outline.definitions:
        names |= search.offered(script, name, MAX_HOPS)
    return frozenset(names & called)


def imported_files(script: str, project: Project) -> Iterator[str]:
    folders = project.import_folders(script)
    for level, module, member in _outline(project.text(script) or "").imports.values():
        for name in (module, f"{module}.{member}"):
            yield from filter(None, [find_module(name, level, script, folders)])


class _Search:
    def __init__(self, project: Project, folders: list[str]) -> None:
        self._project = project
        self._folders = folders
        self._learnt = _learnt.setdefault(project, {})

    def imported(self, path: str, outline: _Outline, name: str, hops: int) -> frozenset[str]:
        """The leading names that come with a name, or with `owner.name`, from other files."""
        owner, _, last = name.rpartition(".")
        source = outline.imports.get(owner or last)
        if not hops or (owner and not source):
            return frozenset()
        if not source:
            starred = (one._replace(member=name) for key, one in outline.imports.items() if key.startswith("*"))
            return frozenset().union(*(self._from(path, one, "", hops) for one in starred))
        names = self._from(path, source, last if owner else "", hops)
        return names | {last} if not owner and source.member in names else names

    def _from(self, path: str, source: _Import, attribute: str, hops: int) -> frozenset[str]:
        def search() -> frozenset[str]:
            level, module, member = source
            if attribute and (inner := find_module(f"{module}.{member}", level, path, self._folders)):
                return self.offered(inner, attribute, hops - 1)
            found = find_module(module, level, path, self._folders)
            return self.offered(found, member or attribute, hops - 1) if found else frozenset()

        place = os.path.dirname(path)
        key = os.path.normpath(os.path.join(place, *[".."] * (source.level - 1))) if source.level else (*self._folders,)
        return self._remembered((key, *source[1:], attribute), search)

    def offered(self, path: str, name: str, hops: int) -> frozenset[str]:
        """A function's name if it leads to a load; a class's methods that do, and its name for its constructor."""

        def search() -> frozenset[str]:
            outline = _outline(self._project.text(path) or "")
            if name not in outline.definitions:
                return self.imported(path, outline, name, hops)
            text, listed = outline.definitions[name]
            used = calls_in(text) | set(re.findall(r"[\w.]+", listed) if text[1] == "c" else ())
            names = set(outline.loaders)
            for one in used:
                is_local = one.partition(".")[0] in outline.definitions
                names |= (
                    self.offered(path, one.partition(".")[0], hops)
                    if is_local
                    else self.imported(path, outline, one, hops)
                )
            if text[1] != "c":
                return frozenset() if names.isdisjoint(one.rpartition(".")[2] for one in used) else frozenset([name])
            return (
                _leading_methods(name, text, names, inherits=not names.isdisjoint(re.findall(r"\w+", listed))) - LOADING
            )

        return self._remembered((path, name), search)

    def _remembered(self, key: object, search: Callable[[], frozenset[str]]) -> frozenset[str]:
        if key not in self._learnt:
            self._learnt[key] = frozenset(), {}  # A cycle ends here.
            with files.recording() as stamps, suppress(RecursionError):
                self._learnt[key] = search(), stamps
        names, stamps = self._learnt[key]
        files.depend_on(stamps)
        return names


def _leading_methods(name: str, text: str, names: set[str], inherits: bool) -> frozenset[str]:
    names = names | ({name} if inherits else set())
    if not names.isdisjoint(called_in(text)):
        _, *parts = _METHOD.split(text)
        methods = [
            (name if one.startswith("__") else one, called_in(body))
            for one, body in zip(parts[::2], parts[1::2], strict=True)
        ]
        while found := {method for method, calls in methods if not names.isdisjoint(calls)} - names:
            names |= found
    return frozenset(names - {"load"} if "def load(" not in text else names)
