"""Whether a file can lead to a load, told from its text: most files cannot, and are never parsed."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple
from weakref import WeakKeyDictionary

from weightlint.code.source.lexing import without_long_strings
from weightlint.project.sources import MAX_STAR_IMPORTS, Project, find_module
from weightlint.runtime import files

#: How many imports away a loader may be.
MAX_HOPS = 5
MAX_OUTLINES = 1000
MAX_IMPORTED_FILES = 64
#: Loaders by their last name. `load` counts only in a file where torch's may be meant.
LOADING = frozenset(
    {"load_file", "load_model", "safe_open", "from_pretrained", "load_from_checkpoint", "get_peft_model", "add_adapter"}
)

# In the reversed text a call begins with its bracket, which a regular expression finds many times as fast.
_CALL_REVERSED = re.compile(r"\((\w+(?:\.\w+)?)(?!\w| fed| ssalc)")
_IMPORT = re.compile(r"from (\.*)([\w.]*) import (\([^)]*|.*)")
_PLAIN_IMPORT = re.compile(r"import (?<![\w.] import )([\w., ]+)")
_MEMBER = re.compile(r"([\w.*]+)(?: as (\w+))?")
_TOP_DEFINITION = re.compile(r"\n(?:async def|def|class) (\w+)(?:\(([^)]*))?")
_DEFINITION_BLOCK = re.compile(r"\n(?:async def|def|class) .*(?:\n(?:[ \t\r)#].*|(?=\n)))*")
_METHOD = re.compile(r"def (\w+)")
_TORCH_LOAD = re.compile(r"torch(?:\.jit|\.serialization|)(?:\.load\b| as | import [^\n]*(?:\bload\b|\bjit\b|\*))")
_SOUNDS_LIKE_LOADING = re.compile(r"load|restore|resume|pretrained|checkpoint|weight|from_|setup")
_ALIAS_REVERSED = re.compile(r"daol(?<![\w(]daol)\.\w+(?:\(laitrap[\w.]*)? = (\w+)")
#: Signs that code knows a file or a device by itself. Each begins with plain text, which is searched for quickly.
_CLUES = [
    re.compile(clue)
    for clue in (
        r"""\.(pt|pth|bin|ckpt|safetensors|tar|ya?ml)['"]""",
        *(rf"""{device}(:[^'"]*)?['"]""" for device in ("cuda", "mps", "xpu")),
        *("weightlint", "__file__", r"parse_\w*args", "hydra"),
        *(
            rf"""{loader}\w*\(\s*(f?['"]|[\w.]*\(|[\w.]*[A-Z_]{{4}})"""
            for loader in ("load", "safe_open", "pretrained")
        ),
    )
]


class _Import(NamedTuple):
    level: int
    module: str
    #: Empty where the module itself is imported.
    member: str


def has_clue(code: str) -> bool:
    code = without_long_strings(code)
    return any(clue.search(code) for clue in _CLUES)


@lru_cache(maxsize=64)
def mentions(text: str, pattern: re.Pattern[str]) -> bool:
    """For a question about a whole file that each of its loads asks again."""
    return pattern.search(text) is not None


def calls_in(code: str) -> set[str]:
    """What is called, with the name before its dot if there is one: `load` and `torch.load`."""
    return {name[::-1] for name in set(_CALL_REVERSED.findall(code[::-1]))}


def called_in(code: str) -> set[str]:
    return {name.rpartition(".")[2] for name in calls_in(code)}


class _Outline:
    """A file's imports and definitions, by regular expression."""

    def __init__(self, text: str) -> None:
        self.code = "\n" + without_long_strings(text)

    @cached_property
    def every_import(self) -> list[tuple[str, _Import]]:
        """Each with the name that it goes by."""
        imports = []
        for names in _PLAIN_IMPORT.findall(self.code):
            for old, new in _MEMBER.findall(names):
                imports.append((new or old.rpartition(".")[2], _Import(0, old, "")))
        for dots, module, names in _IMPORT.findall(self.code):
            for old, new in _MEMBER.findall(re.sub(r"#.*", "", names) if "#" in names else names):
                imports.append((new or (f"*{module}" if old == "*" else old), _Import(len(dots), module, old)))
        return imports

    @cached_property
    def imports(self) -> dict[str, _Import]:
        return dict(self.every_import)

    @cached_property
    def starred(self) -> list[_Import]:
        starred = [one for one in self.imports.values() if one.member == "*"]
        return starred if len(starred) <= MAX_STAR_IMPORTS else []

    @cached_property
    def loaders(self) -> set[str]:
        names = set(LOADING)
        if "load" in self.code and _TORCH_LOAD.search(self.code):
            names |= {"load", *(alias[::-1] for alias in _ALIAS_REVERSED.findall(self.code[::-1]))}
        return names | {name for name, source in self.imports.items() if source.member in names}

    @cached_property
    def definitions(self) -> dict[str, tuple[str, str]]:
        """Each top-level function's or class's text, and what is in the brackets after its name."""
        found = pairwise([*_TOP_DEFINITION.finditer(self.code), None])
        return {one[1]: (self.code[one.start() : end and end.start()], one[2] or "") for one, end in found if one}


_outline = lru_cache(maxsize=64)(_Outline)
_Answers = dict[object, tuple[frozenset[str], files.Stamps]]
#: A project stands for one moment, so what is learnt of it holds for as long as it lives.
_learnt: WeakKeyDictionary[Project, tuple[_Answers, dict[str, _Outline]]] = WeakKeyDictionary()


def leading_names(script: str, project: Project) -> frozenset[str]:
    """Of the names that the script calls, those that may end in a load."""
    search = _Search(project, project.import_folders(script))
    outline = search.outline(script)
    calls = calls_in(outline.code)
    bases = {
        base
        for text, listed in outline.definitions.values()
        if text[1] == "c"
        for base in re.findall(r"[\w.]+", listed)
    }
    names = set(outline.loaders)
    for name in calls:
        names |= search.imported(script, outline, name, MAX_HOPS)
    for name in bases:
        names |= _telling(search.imported(script, outline, name, MAX_HOPS), name)
    called = {name.rpartition(".")[2] for name in calls}
    if called.isdisjoint(names) and (bases.isdisjoint(names) or called.isdisjoint(outline.definitions)):
        return frozenset()
    for name, (text, _) in outline.definitions.items():
        if name in called or text[1] == "c":
            names |= search.offered(script, name, MAX_HOPS)
    return frozenset(names & called)


def loads_when_run(script: str, project: Project) -> bool:
    """Whether the code outside its functions and classes may end in a load."""
    search = _Search(project, project.import_folders(script))
    outline = search.outline(script)
    calls = calls_in(_DEFINITION_BLOCK.sub("", outline.code))
    names = outline.loaders | search.through(script, calls, MAX_HOPS) if calls else set()
    return any(one.rpartition(".")[2] in names for one in calls)


def imported_files(importer: str, project: Project, script: str) -> Iterator[str]:
    """The project's files that one file imports, when `script` is run."""
    folders = project.import_folders(script)
    for _, (level, module, member) in _outline(project.text(importer) or "").every_import:
        for name in (module, f"{module}.{member}"):
            yield from filter(None, [find_module(name, level, importer, folders)])


def imported_names(script: str, project: Project) -> set[str]:
    """The full names that a script imports, by itself or through the project's modules."""
    names: set[str] = set()
    paths = [script]
    for path in paths:
        imports = _outline(project.text(path) or "").every_import
        names.update(f"{one.module}.{one.member}".rstrip(".") for _, one in imports if not one.level)
        if len(paths) < MAX_IMPORTED_FILES:
            paths += set(imported_files(path, project, script)).difference(paths)
    return names


class _Search:
    def __init__(self, project: Project, folders: list[str]) -> None:
        self._project = project
        self._folders = folders
        self._learnt, self._outlines = _learnt.setdefault(project, ({}, {}))

    def outline(self, path: str) -> _Outline:
        files.stamp(path)
        if path not in self._outlines:
            if len(self._outlines) >= MAX_OUTLINES:
                self._outlines.clear()
            self._outlines[path] = _outline(self._project.text(path) or "")
        return self._outlines[path]

    def imported(self, path: str, outline: _Outline, name: str, hops: int) -> frozenset[str]:
        """The leading names that come with a name, or with `owner.name`, from other files."""
        owner, _, last = name.rpartition(".")
        source = outline.imports.get(owner or last)
        if not hops or (owner and not source):
            return frozenset()
        if not source:
            starred = (one._replace(member=name) for one in outline.starred)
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
            outline = self.outline(path)
            if name not in outline.definitions:
                return self.imported(path, outline, name, hops)
            text, listed = outline.definitions[name]
            names = outline.loaders | self.through(path, calls := calls_in(text), hops)
            if text[1] != "c":
                is_leading = any(one.rpartition(".")[2] in names for one in calls)
                return frozenset([name] if is_leading else [])
            bases = re.findall(r"[\w.]+", listed)
            inherited = {name if one in bases else one for one in self.through(path, bases, hops)}
            return frozenset(inherited | _leading_methods(name, text, names | inherited))

        return self._remembered((path, name, hops == MAX_HOPS), search)

    def through(self, path: str, used: Iterable[str], hops: int) -> set[str]:
        """The leading names that come with what some of a file's code calls."""
        outline, in_script = self.outline(path), hops == MAX_HOPS
        found: set[str] = set()
        for one in used:
            owner = one.partition(".")[0]
            if owner in outline.definitions:
                names = self.offered(path, owner, hops)
            elif in_script or owner in outline.imports or outline.starred:
                names = self.imported(path, outline, one, hops)
            else:
                continue
            found |= names if in_script else _telling(names, one)
        return found

    def _remembered(self, key: object, search: Callable[[], frozenset[str]]) -> frozenset[str]:
        if key not in self._learnt:
            self._learnt[key] = frozenset(), {}  # A cycle ends here.
            with files.recording() as stamps, suppress(RecursionError):
                self._learnt[key] = search(), stamps
        names, stamps = self._learnt[key]
        files.depend_on(stamps)
        return names


def _telling(names: frozenset[str], called: str) -> set[str]:
    """Methods are matched by name alone. Beyond a class's direct user, `to` or `get` would match everything."""
    return {name for name in names if name in called.split(".") or _SOUNDS_LIKE_LOADING.search(name)}


def _leading_methods(name: str, text: str, names: set[str]) -> set[str]:
    leading: set[str] = set()
    if not names.isdisjoint(called_in(text)):
        _, *parts = _METHOD.split(text)
        methods = [
            (name if one in ("__init__", "__post_init__", "__enter__") else one, called_in(body))
            for one, body in zip(parts[::2], parts[1::2], strict=True)
        ]
        while found := {method for method, calls in methods if not calls.isdisjoint(names | leading)} - leading:
            leading |= found
    return leading
