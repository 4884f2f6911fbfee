"""Which code a run's model and its load depend on. It goes by names, and errs on the side of too much."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from weightlint.runs.history.edits import Region
from weightlint.watch.facts import Line

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
Scope = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef


class Step(NamedTuple):
    """A simple statement, or the head of a compound one."""

    path: str
    scope: Scope
    node: ast.AST
    lines: range
    #: The names, attributes and keywords in it.
    words: frozenset[str]
    #: The variables that it assigns to, or may change by a call.
    subjects: frozenset[str]


class Program:
    """A run's source files, as steps."""

    def __init__(self, sources: Mapping[str, str]) -> None:
        self._steps: defaultdict[Scope, list[Step]] = defaultdict(list)
        self._at: dict[Line, Step] = {}
        self._definitions: defaultdict[str, list[Scope]] = defaultdict(list)
        self._modules: list[Scope] = []
        self._unparsed: dict[str, Region] = {}
        for path, text in sources.items():
            try:
                module = ast.parse(text)
            except (SyntaxError, ValueError, RecursionError):  # The run's Python may be newer than ours.
                every_line = frozenset(range(len(text.splitlines()) + 1))
                self._unparsed[path] = Region(every_line, every_line)
                continue
            self._modules.append(module)
            self._index(path, module, module)

    def building(self, built_at: Iterable[Line], load: Iterable[Line]) -> dict[str, Region]:
        """The code that built a model. In a function that goes on to load it, only what leads to the model counts."""
        loading = self._steps_at(load)
        ends = {step.scope: step.lines.start for step in loading}
        seeds = self._steps_at(built_at)
        chosen = {step for step in seeds if step.scope in ends}
        whole = {step.scope for step in seeds} - ends.keys() - set(self._modules)
        chosen |= {step for step in seeds if step.scope in self._modules}
        variables: set[str] = set()
        size = None
        while size != (len(chosen), len(whole)):
            size = (len(chosen), len(whole))
            words = self._words(chosen, whole)
            variables = _variables(chosen)
            whole |= self._named(words) - ends.keys()
            for scope in {*ends, *self._modules}:
                wanted = words if scope in self._modules and scope not in ends else variables | _constants(words)
                for step in self._steps[scope]:
                    is_before = step.lines.start < ends.get(scope, step.lines.stop)
                    if is_before and step.subjects & wanted and "load_state_dict" not in step.words:
                        chosen.add(step)
        steps = [*chosen, *(step for scope in whole for step in self._steps[scope])]
        regions = self._regions(_without_unused_options(steps), whole)
        for step in loading:
            region = regions.get(step.path, Region())
            end = max(region.end, step.lines.start)
            regions[step.path] = Region(region.lines, region.gaps, frozenset(variables), end)
        return regions

    def loading(self, load: Iterable[Line], used_at: Iterable[Line]) -> dict[str, Region]:
        """The code that ran around a load, up to the model's first use."""
        scopes = {step.scope for step in self._steps_at(load)}
        ends = {step.scope: step.lines.start for step in self._steps_at(used_at)}
        steps = set()
        for scope in scopes:
            steps |= {step for step in self._steps[scope] if step.lines.start < ends.get(scope, step.lines.stop)}
        steps |= set(self._steps_at(load))
        whole: set[Scope] = set()
        while named := self._named(self._words(steps, whole)) - scopes - whole:
            whole |= named
        steps |= {step for scope in whole for step in self._steps[scope]}
        return self._regions(_without_unused_options(steps), scopes | whole)

    def _index(self, path: str, scope: Scope, parent: ast.AST) -> None:
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
                self._definitions[node.name].append(node)
                self._add(path, node, node)
                self._index(path, node, node)
            elif isinstance(node, ast.stmt | ast.ExceptHandler):
                self._add(path, scope, node)
                self._index(path, scope, node)
            elif isinstance(node, ast.match_case):
                self._index(path, scope, node)

    def _add(self, path: str, scope: Scope, node: ast.stmt | ast.ExceptHandler) -> None:
        head = [part for part in ast.iter_child_nodes(node) if not isinstance(part, ast.stmt | ast.ExceptHandler)]
        parts = [inner for part in head if not isinstance(part, ast.match_case) for inner in ast.walk(part)]
        last = max((getattr(part, "end_lineno", 0) for part in parts), default=0)
        lines = range(node.lineno, max(last, node.lineno) + 1)
        step = Step(path, scope, node, lines, frozenset(_words_in(parts)), frozenset(_subjects(node, parts)))
        self._steps[scope].append(step)
        self._at.update(((path, line), step) for line in lines)

    def _steps_at(self, lines: Iterable[Line]) -> list[Step]:
        return [self._at[path, number] for path, number in lines if (path, number) in self._at]

    def _words(self, steps: Iterable[Step], scopes: Iterable[Scope]) -> set[str]:
        inner = (step for scope in scopes for step in self._steps[scope])
        return {word for step in (*steps, *inner) for word in step.words}

    def _named(self, words: set[str]) -> set[Scope]:
        """The functions and classes that these words may call. Of a class, its fields and its constructor."""
        named = {scope for word in words - {"__init__"} for scope in self._definitions.get(word, ())}
        for scope in list(named):
            for node in scope.body if isinstance(scope, ast.ClassDef) else ():
                if isinstance(node, ast.FunctionDef) and node.name in ("__init__", "__post_init__"):
                    named.add(node)
        return named

    def _regions(self, steps: Iterable[Step], closed: set[Scope]) -> dict[str, Region]:
        """In a `closed` scope, new code between the steps matters too."""
        lines: defaultdict[str, set[int]] = defaultdict(set)
        gaps: defaultdict[str, set[int]] = defaultdict(set)
        for step in steps:
            lines[step.path].update(step.lines)
            gaps[step.path].update(step.lines if step.scope in closed else step.lines[:-1])
            end = getattr(step.node, "end_lineno", 0)
            if not hasattr(step.node, "body"):  # A closing bracket may have a line of its own.
                lines[step.path].add(end)
                gaps[step.path].update(range(step.lines[-1], end + (step.scope in closed)))
        return {path: Region(frozenset(lines[path]), frozenset(gaps[path])) for path in lines} | self._unparsed


def _words_in(parts: Iterable[ast.AST]) -> Iterator[str]:
    for part in parts:
        match part:
            case ast.Name(word) | ast.Attribute(attr=word) | ast.Subscript(slice=ast.Constant(str(word))):
                yield word


def _subjects(node: ast.AST, parts: Iterable[ast.AST]) -> Iterator[str]:
    targets: list[ast.AST] = []
    for part in parts:
        if isinstance(getattr(part, "ctx", None), ast.Store | ast.Del):
            targets.append(part)
        elif isinstance(part, ast.alias):
            yield part.asname or part.name
    match node:
        case ast.Expr(ast.Call(function, arguments)):
            targets += [function, *arguments[:1]]
    for target in targets:
        while isinstance(target, ast.Attribute | ast.Subscript):
            target = target.value
        if isinstance(target, ast.Name):
            yield target.id


def _variables(steps: Iterable[Step]) -> set[str]:
    """Those that the steps use or assign, less modules: a call of `torch.manual_seed` changes no model."""
    steps = list(steps)
    names: set[str] = set()
    for step in steps:
        if not hasattr(step.node, "body"):
            names.update(part.id for part in ast.walk(step.node) if isinstance(part, ast.Name))
        else:
            names |= step.words
    imported = {name for step in steps if isinstance(step.node, ast.Import) for name in step.subjects}
    return names - imported - {"torch", "os", "print"}


def _constants(words: set[str]) -> set[str]:
    return {word for word in words if word.isupper()}


def _without_unused_options(steps: Iterable[Step]) -> list[Step]:
    """A parser's option counts only where the code reads it."""
    steps = list(steps)
    words = {word for step in steps if "add_argument" not in step.words for word in step.words}
    if words & {"vars", "__dict__"}:
        return steps
    return [step for step in steps if "add_argument" not in step.words or words & _option_names(step.node)]


def _option_names(node: ast.AST) -> set[str]:
    names = set()
    for part in ast.walk(node):
        if isinstance(part, ast.Constant) and isinstance(part.value, str):
            names.add(part.value.lstrip("-").replace("-", "_"))
    return names
