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
    {"load_file", "load_model", "safe_open", "from_pretrained", "load_from_checkpoint"}
    | {"get_peft_model", "add_adapter", "SFTTrainer"}
)
_LIGHTNING_STAGES = frozenset({"fit", "validate", "test", "predict"})

# In the reversed text a call begins with its bracket, which a regular expression finds many times as fast.
_CALL_REVERSED = re.compile(r"\((\w+(?:\.\w+)?)(?!\w| fed| ssalc)")
_PICKED_CALL_REVERSED = re.compile(r"\(\][^\[\n]{1,80}\[(\w+(?:\.\w+)?)")
_REGISTRY = re.compile(r"\n(\w+)(?::[^=\n]+)? = (?:\{([^}]*)|dict\(([^)]*))")
_IMPORT = re.compile(r"from (\.*)([\w.]*) import (\([^)]*|.*)")
_PLAIN_IMPORT = re.compile(r"import (?<![\w.] import )([\w., ]+)")
_MEMBER = re.compile(r"([\w.*]+)(?: as (\w+))?")
_TOP_DEFINITION = re.compile(r"\n(?:async def|def|class) (\w+)(?:\(([^)]*))?")
_DEFINITION_BLOCK = re.compile(r"\n(?:async def|def|class) .*(?:\n(?:[ \t\r)#].*|(?=\n)))*")
_DOTTED = re.compile(r"[\w.]+")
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


class _Definition(NamedTuple):
    """A top-level function or class."""

    text: str
    is_class: bool
    #: The names in the brackets after a class's name.
    bases: list[str]


def has_clue(code: str) -> bool:
    """Whether the code names a weight file, a config or a device by itself."""
    code = without_long_strings(code)
    return any(clue.search(code) for clue in _CLUES)


@lru_cache(maxsize=64)
def mentions(text: str, pattern: re.Pattern[str]) -> bool:
    """For a question about a whole file that each of its loads asks again."""
    return pattern.search(text) is not None


def calls_in(code: str) -> set[str]:
    """What is called, with the name before its dot if there is one: `load` and `torch.load`.

    A registry counts as called where one of its entries is, as in `BUILDERS[name](path)`.
    """
    backwards = code[::-1]
    names = set(_CALL_REVERSED.findall(backwards))
    if "](" in code:
        names.update(_PICKED_CALL_REVERSED.findall(backwards))
    return {name[::-1] for name in names}


def called_in(code: str) -> set[str]:
    """The last names of what is called."""
    return _last_names(calls_in(code))


def _last_names(calls: Iterable[str]) -> set[str]:
    return {name.rpartition(".")[2] for name in calls}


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
            if "#" in names:
                names = re.sub(r"#.*", "", names)
            for old, new in _MEMBER.findall(names):
                name = f"*{module}" if old == "*" else old
                imports.append((new or name, _Import(len(dots), module, old)))
        return imports

    @cached_property
    def imports(self) -> dict[str, _Import]:
        return dict(self.every_import)

    @cached_property
    def starred(self) -> list[_Import]:
        starred = [source for source in self.imports.values() if source.member == "*"]
        return starred if len(starred) <= MAX_STAR_IMPORTS else []

    @cached_property
    def loaders(self) -> set[str]:
        names = set(LOADING)
        if "load" in self.code and _TORCH_LOAD.search(self.code):
            names |= {"load", *(alias[::-1] for alias in _ALIAS_REVERSED.findall(self.code[::-1]))}
        if "ckpt_path" in self.code and "lightning" in self.code:
            names |= _LIGHTNING_STAGES
        return names | {name for name, source in self.imports.items() if source.member in names}

    @cached_property
    def definitions(self) -> dict[str, _Definition]:
        definitions = {}
        matches = list(_TOP_DEFINITION.finditer(self.code))
        bounds = [match.start() for match in matches] + [len(self.code)]
        for match, (start, end) in zip(matches, pairwise(bounds), strict=True):
            is_class = match[0].startswith("\nclass")
            bases = _DOTTED.findall(match[2] or "") if is_class else []
            definitions[match[1]] = _Definition(self.code[start:end], is_class, bases)
        return definitions

    @cached_property
    def registries(self) -> dict[str, list[str]]:
        """For each top-level dict, the names in it."""
        return {name: _DOTTED.findall(braces or brackets) for name, braces, brackets in _REGISTRY.findall(self.code)}


_outline = lru_cache(maxsize=64)(_Outline)
_Answers = dict[object, tuple[frozenset[str], files.Stamps]]
#: A project stands for one moment, so what is learned of it holds for as long as it lives.
_learned: WeakKeyDictionary[Project, tuple[_Answers, dict[str, _Outline]]] = WeakKeyDictionary()


def leading_names(script: str, project: Project) -> frozenset[str]:
    """Of the names that the script calls, those that may end in a load."""
    search = _Search(project, project.import_folders(script))
    outline = search.outline(script)
    calls = calls_in(outline.code)
    bases: set[str] = set()
    for definition in outline.definitions.values():
        bases.update(definition.bases)
    names = set(outline.loaders)
    for name in calls:
        names |= search.imported(script, outline, name, MAX_HOPS)
    for name in bases:
        names |= _telling(search.imported(script, outline, name, MAX_HOPS), name)
    called = _last_names(calls)
    if called.isdisjoint(names) and (bases.isdisjoint(names) or called.isdisjoint(outline.definitions)):
        return frozenset()
    for name, definition in outline.definitions.items():
        if name in called or definition.is_class:
            names |= search.offered(script, name, MAX_HOPS)
    return frozenset(names & called)


def loads_when_run(script: str, project: Project) -> bool:
    """Whether the code outside its functions and classes may end in a load."""
    search = _Search(project, project.import_folders(script))
    outline = search.outline(script)
    calls = calls_in(_DEFINITION_BLOCK.sub("", outline.code))
    if not calls:
        return False
    names = outline.loaders | search.through(script, calls, MAX_HOPS)
    return not names.isdisjoint(_last_names(calls))


def imported_files(importer: str, project: Project, script: str) -> Iterator[str]:
    """The project's files that one file imports, when `script` is run."""
    folders = project.import_folders(script)
    for _, (level, module, member) in _outline(project.text(importer) or "").every_import:
        for name in (module, f"{module}.{member}"):
            if path := find_module(name, level, importer, folders):
                yield path


def imported_names(script: str, project: Project) -> set[str]:
    """The full names that a script imports, by itself or through the project's modules."""
    names: set[str] = set()
    paths = [script]
    for path in paths:
        for _, source in _outline(project.text(path) or "").every_import:
            if not source.level:
                names.add(f"{source.module}.{source.member}".rstrip("."))
        if len(paths) < MAX_IMPORTED_FILES:
            paths += set(imported_files(path, project, script)).difference(paths)
    return names


class _Search:
    """Follows names through a project's imports. A name is *leading* if a call of it may end in a load."""

    def __init__(self, project: Project, folders: list[str]) -> None:
        self._project = project
        self._folders = folders
        self._learned, self._outlines = _learned.setdefault(project, ({}, {}))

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
            starred = [self._from(path, star._replace(member=name), "", hops) for star in outline.starred]
            return frozenset().union(*starred)
        if owner:
            return self._from(path, source, last, hops)
        names = self._from(path, source, "", hops)
        if source.member in names:  # It may have been imported under another name.
            return names | {last}
        return names

    def _from(self, path: str, source: _Import, attribute: str, hops: int) -> frozenset[str]:
        def search() -> frozenset[str]:
            level, module, member = source
            if attribute and (inner := find_module(f"{module}.{member}", level, path, self._folders)):
                return self.offered(inner, attribute, hops - 1)
            if module_file := find_module(module, level, path, self._folders):
                return self.offered(module_file, member or attribute, hops - 1)
            return frozenset()

        searched: object = tuple(self._folders)
        if source.level:
            parents = [os.pardir] * (source.level - 1)
            searched = os.path.normpath(os.path.join(os.path.dirname(path), *parents))
        return self._remembered((searched, source.module, source.member, attribute), search)

    def offered(self, path: str, name: str, hops: int) -> frozenset[str]:
        """A function's name if it leads to a load; a class's methods that do, and its name for its constructor."""

        def search() -> frozenset[str]:
            outline = self.outline(path)
            if name not in outline.definitions and name not in outline.imports and name in outline.registries:
                entries = outline.registries[name]
                return frozenset([name] if self.through(path, entries, hops) & _last_names(entries) else [])
            if name not in outline.definitions:
                return self.imported(path, outline, name, hops)
            text, is_class, bases = outline.definitions[name]
            calls = calls_in(text)
            names = outline.loaders | self.through(path, calls, hops)
            if is_class:
                inherited = {name if leading in bases else leading for leading in self.through(path, bases, hops)}
                return frozenset(inherited | _leading_methods(name, text, names | inherited))
            if names.isdisjoint(_last_names(calls)):
                return frozenset()
            return frozenset([name])

        return self._remembered((path, name, hops == MAX_HOPS), search)

    def through(self, path: str, used: Iterable[str], hops: int) -> set[str]:
        """The leading names that come with what some of a file's code calls."""
        outline, in_script = self.outline(path), hops == MAX_HOPS
        leading: set[str] = set()
        for called in used:
            owner = called.partition(".")[0]
            if owner in outline.definitions:
                names = self.offered(path, owner, hops)
            elif in_script or owner in outline.imports or outline.starred:
                names = self.imported(path, outline, called, hops)
            else:
                continue
            leading |= names if in_script else _telling(names, called)
        return leading

    def _remembered(self, key: object, search: Callable[[], frozenset[str]]) -> frozenset[str]:
        if key not in self._learned:
            self._learned[key] = frozenset(), {}  # A cycle ends here.
            with files.recording() as stamps, suppress(RecursionError):
                self._learned[key] = search(), stamps
        names, stamps = self._learned[key]
        files.depend_on(stamps)
        return names


def _telling(names: frozenset[str], called: str) -> set[str]:
    """Methods are matched by name alone. Beyond a class's direct user, `to` or `get` would match everything."""
    return {name for name in names if name in called.split(".") or _SOUNDS_LIKE_LOADING.search(name)}


def _leading_methods(name: str, text: str, names: set[str]) -> set[str]:
    """A class's methods that call one of the names, or one another. Its constructor goes by the class's name."""
    if names.isdisjoint(called_in(text)):
        return set()
    _, *parts = _METHOD.split(text)
    methods = []
    for method, body in zip(parts[::2], parts[1::2], strict=True):
        if method in ("__init__", "__post_init__", "__enter__"):
            method = name
        methods.append((method, called_in(body)))
    leading: set[str] = set()
    while True:
        callers = {method for method, calls in methods if not calls.isdisjoint(names | leading)}
        if callers <= leading:
            return leading
        leading |= callers
