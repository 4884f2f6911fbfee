"""What can be done at a place: a problem's fixes, ignoring it, and binding a load to a file."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from weightlint import formats
from weightlint.code.notebook import is_notebook
from weightlint.code.results import Edit, Fix, LoadSite, Problem, Span
from weightlint.formats.checkpoint import Branch, Node
from weightlint.ide.code.candidates import candidates
from weightlint.ide.code.scene import Scene, shown_problems, spans_of
from weightlint.runtime import progress
from weightlint.runtime.cache import cached
from weightlint.wording import counted

_MAX_BINDINGS = 6
_LINE = re.compile(r"(?P<indent>[ \t]*)[^\r\n]*(?P<end>\r\n?|\n)?")
_IGNORED = re.compile(r"#\s*weightlint:\s*ignore\[[^\]]*")
_BOUND = re.compile(r"#\s*weightlint:\s*path=")


class Action(NamedTuple):
    fix: Fix
    #: What it mends, if anything.
    problem: Problem | None = None
    is_preferred: bool = False


def actions(scene: Scene, start: int, end: int) -> tuple[list[Action], dict[str, str]]:
    """With the texts of the closed files that they mention."""
    analyses = scene.analyses()
    problems = [
        each for each in shown_problems(analyses) if (at := scene.anchor(each)) and scene.touches(at, start, end)
    ]
    found = [Action(fix, problem, at == 0) for problem in problems for at, fix in enumerate(problem.fixes)]
    loads = [load for each in analyses for load in each.loads if scene.touches(load.statement, start, end)]
    found += map(Action, _bindings(scene, loads))
    if not scene.path.endswith(".json"):
        found += (Action(fix, problem) for problem in problems if (fix := _ignoring(scene, problem)))
    # Several callers' problems may share a fix.
    found = list({action.fix: action for action in reversed(found)}.values())[::-1]
    # No client can edit a closed notebook.
    closed_notebooks = set(filter(is_notebook, scene.entries)) - dict(scene.editor.buffers).keys()
    found = [action for action in found if closed_notebooks.isdisjoint(edit.span.path for edit in action.fix.edits)]
    edited = [edit.span for action in found for edit in action.fix.edits]
    return found, scene.editor.texts([*spans_of(problems), *edited])


def _ignoring(scene: Scene, problem: Problem) -> Fix | None:
    line = _line_at(scene.text, (scene.anchor(problem) or problem.span).start)
    if ignored := _IGNORED.search(scene.text, *line.span()):
        offset, text = ignored.end(), f", {problem.code}"
    elif line[0].rstrip().endswith("\\"):  # No comment may follow a backslash.
        return None
    else:
        offset, text = line.start() + len(line[0].rstrip()), f"  # weightlint: ignore[{problem.code}]"
    return Fix(f"Ignore {problem.code} on this line", (Edit(Span(scene.path, offset, offset), text),))


def _bindings(scene: Scene, loads: list[LoadSite]) -> Iterator[Fix]:
    """For the first load whose file no caller tells."""
    resolved = {load.span for load in loads if load.path}
    if not (load := next((load for load in loads if load.span not in resolved), None)):
        return
    line = _line_at(scene.text, load.statement.start)
    if _BOUND.search(scene.text, _line_at(scene.text, max(line.start() - 1, 0)).start(), load.statement.end):
        return
    same = [each for each in loads if each.span == load.span]
    keys = frozenset(key for each in same for key in each.keys)
    model_keys = frozenset(key for each in same for key in each.model_keys)
    choices = candidates(load, scene.editor.project(scene.path).roots)
    ranked = []
    for done, choice in enumerate(choices):
        progress.report("Ranking weights", done, len(choices))
        if choice.name.isprintable() and (score := _score(choice.path, keys, model_keys)) is not None:
            ranked.append((score, load.wanted and Path(load.wanted).name == choice.path.name, choice.name))
    ranked.sort(key=lambda each: (each[0], bool(each[1])), reverse=True)
    for score, _, name in ranked[:_MAX_BINDINGS]:
        total = len(keys) + len(model_keys)
        reason = f" (has {score:,} of {counted(total, 'key')} used)" if total else ""
        comment = f"{line['indent']}# weightlint: path={name}{line['end'] or chr(10)}"
        yield Fix(
            f"Bind this load to a file: {name}{reason}", (Edit(Span(scene.path, line.start(), line.start()), comment),)
        )


@cached(1024)
def _score(path: Path, keys: frozenset[str], model_keys: frozenset[str]) -> int | None:
    """How many of the keys the file has. A model's may lie under any prefix. None if it holds no weights."""
    checkpoint = formats.read(path)
    if checkpoint.root is None:
        return None
    names = (name.split(".") for name in checkpoint.tensors) if model_keys else ()
    endings = {".".join(parts[at:]) for parts in names for at in range(min(len(parts), 4))}
    return sum(_has(checkpoint.root, key) for key in keys) + len(model_keys & endings)


def _has(node: Node, chain: str) -> bool:
    """A chain is keys joined by dots, and a key may hold dots of its own."""
    if not isinstance(node, Branch):
        return False
    children = {str(key): child for key, child in node.children.items()} if node.kind == "list" else node.children
    cuts = ((chain[: dot.start()], chain[dot.end() :]) for dot in re.finditer(r"\.", chain))
    return chain in children or any(key in children and _has(children[key], rest) for key, rest in cuts)


def _line_at(text: str, offset: int) -> re.Match[str]:
    return next(_LINE.finditer(text, text.rfind("\n", 0, offset) + 1))
