"""Whether a file can lead to a load, told from its text: most files cannot, and are never parsed."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from weightlint.code.project import Project, find_module
from weightlint.runtime import files
from weightlint.runtime.cache import Cache

#: How many imports away a loader may be.
MAX_HOPS = 3
#: Calls that are a load, or tell of one, by their last name. `load` counts only where torch's may be meant.
LOADING = frozenset({"load_file", "load_model", "safe_open", "from_pretrained", "get_peft_model", "add_adapter"})

_DOCSTRING = re.compile(r'""".*?"""', re.DOTALL)
# On the reversed text a call begins with its bracket, which a regular expression finds ten times as fast.
_CALL_REVERSED = re.compile(r"\((\w+)(?!\w| fed| ssalc)")
_IMPORT = re.compile(r"\n[ \t]*(?:from (\.*)([\w.]*) import (\([^)]*|.*)|import ([\w., ]+))")
_DEFINITION = re.compile(r"\n([ \t]*)(?:async )?(def|class) (\w+)")
_TORCH_LOAD = re.compile(
    r"(?:torch|jit|serialization)\.load\b|import torch as|from (?:safetensors\.)?torch\S* import [^\n]*(?:load|\*)"
)

_leading: Cache[frozenset[str]] = Cache(4096)


class _Outline(NamedTuple):
    code: str
    called: frozenset[str]
    #: The level, module and names of each import.
    imports: list[tuple[int, str, str]]


def called_in(code: str) -> frozenset[str]:
    return frozenset(name[::-1] for name in set(_CALL_REVERSED.findall(code[::-1])))


@lru_cache(maxsize=64)
def _outline(text: str) -> _Outline:
    code = "\n" + _DOCSTRING.sub("", text)
    imports = []
    for dots, module, names, plain in _IMPORT.findall(code):
        imports += [(0, name.split()[0], "") for name in plain.split(",") if name.strip()] or [
            (len(dots), module, names)
        ]
    return _Outline(code, called_in(code), imports)


def leading_names(path: str, project: Project, folders: list[str], hops: int = MAX_HOPS) -> frozenset[str]:
    """Of the names that the file calls or defines, those that may end in a load."""
    outline = _outline(project.text(path) or "")
    names = set(LOADING) | ({"load"} if "load" in outline.code and _TORCH_LOAD.search(outline.code) else set())
    for module in _imported(path, outline, folders) if hops else ():
        names |= _exported(module, project, folders, hops - 1)
    renames = re.findall(
        r"(\w+) as (\w+)", " ".join(imported for _, _, imported in outline.imports if " as " in imported)
    )
    names |= {new for old, new in renames if old in names}
    names |= (
        set(re.findall(r"(\w+) = (?:\w+\.)?(?:partial\()?(?:torch\.load|load_file)\b(?!\()", outline.code))
        if "load" in names
        else set()
    )
    if names.isdisjoint(outline.called):
        return frozenset(names - LOADING - {"load"}) if os.path.basename(path) == "__init__.py" else frozenset()
    pending = list(_definitions(outline.code))
    while found := [one for one in pending if not names.isdisjoint(one[1])]:
        names |= {name for defined, _ in found for name in defined}
        pending = [one for one in pending if one not in found]
    return frozenset(names)


def _exported(path: str, project: Project, folders: list[str], hops: int) -> frozenset[str]:
    key = (path, hops, tuple(folders))
    try:
        if path not in project.buffers:
            return _leading[key]
    except KeyError:
        pass
    with files.recording() as stamps:
        names = leading_names(path, project, folders, hops)
    if project.buffers.keys().isdisjoint(stamps):
        _leading.put(key, names, stamps)
    return names


def _imported(path: str, outline: _Outline, folders: list[str]) -> Iterator[str]:
    for level, name, members in outline.imports:
        if module := find_module(name, level, path, folders):
            yield module
            if os.path.basename(module) == "__init__.py":
                inner = (find_module(member, 1, module, ()) for member in re.findall(r"\b[a-z_]\w*", members))
                yield from filter(None, inner)


def _definitions(code: str) -> Iterator[tuple[tuple[str, ...], frozenset[str]]]:
    """The names by which each function is called, and the names that it calls."""
    found = list(_DEFINITION.finditer(code))
    outer = ""
    for one, following in pairwise([*found, None]):
        indent, kind, name = one.groups()
        outer = outer if indent else name
        body = code[one.end() : following.start() if following else None]
        # A class is as good as its constructor, its `__call__` and its bases.
        called = called_in(body) if kind == "def" else frozenset(re.findall(r"\w+", body.partition(":")[0]))
        yield (outer,) if name.startswith("__") and name.endswith("__") else (name,), called
