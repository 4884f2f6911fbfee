"""transformers' Jinja environment. Only a worker of its own runs this: Jinja bounds neither time nor memory."""

import contextlib
import json
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import Any, NoReturn

import jinja2
from jinja2 import meta, nodes
from jinja2.exceptions import SecurityError
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace

from weightlint.runtime import progress
from weightlint.tokenizer.engine import MAX_CHARACTERS, Span
from weightlint.tokenizer.installed import chat_code_has
from weightlint.tokenizer.rendered import Failure, Prompt, Variable

MAX_MEMORY = 512 * 2**20
_FAIR_CPU_SECONDS = 0.5
#: For all but a template's own run: compiling it, and the work between two renders.
_COMPILE_CPU_SECONDS = 30
#: A render may also take this many times as long as compiling did.
_TIMES_THE_COMPILING = 5
#: The processor time at which the heartbeat ends.
_allowance = SimpleNamespace(ends=0.0)
#: Of the render in progress: how much it has written, and the spans of its generation blocks.
_written = SimpleNamespace(length=0, generated=[])


class _Generation(Extension):
    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.CallBlock(self.call_method("_mark"), [], [], body).set_lineno(line)

    def _mark(self, caller: Callable[[], str]) -> str:
        text = caller()
        _written.generated.append((_written.length, _written.length + len(text)))
        return text


class _PublicNamespace(Namespace):
    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        super().__init__()
        for name, value in dict(*args, **kwargs).items():
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        if str(name).startswith("_"):
            raise SecurityError(f"a namespace may not have a name that starts with an underscore, such as {name!r}")
        super().__setitem__(name, value)


class _PlainDict:
    __call__: Any = staticmethod(dict)
    fromkeys = staticmethod(dict.fromkeys)


def _tojson(
    x: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    return json.dumps(x, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


def _raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


@cache
def _environment() -> jinja2.Environment:
    # Where the system has no such limit, time is the bound.
    with contextlib.suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols]
    )
    environment.filters["tojson"] = _tojson
    environment.globals["raise_exception"] = _raise_exception
    environment.globals["strftime_now"] = lambda format: datetime.now().strftime(format)
    if chat_code_has("TemplateNamespace"):
        environment.globals.update({"dict": _PlainDict(), "namespace": _PublicNamespace})
    return environment


@lru_cache(maxsize=16)
def _compiled(source: str) -> tuple[jinja2.Template | Failure, float]:
    """With the processor time that one render may take.

    The time to compile measures both the template's size and the machine's speed, so it sets that allowance.
    """
    _allow(_COMPILE_CPU_SECONDS)
    began = time.process_time()
    try:
        template: jinja2.Template | Failure = _environment().from_string(source)
    except Exception as error:
        template = _failure(error)
    return template, _FAIR_CPU_SECONDS + _TIMES_THE_COMPILING * (time.process_time() - began)


def render(jobs: list[tuple[str, dict[str, Any] | None]]) -> list[Prompt | Failure]:
    with heartbeat():
        return [render_one(source, variables) for source, variables in jobs]


def render_one(source: str, variables: dict[str, Any] | None) -> Prompt | Failure:
    """Call it under `heartbeat`. Without variables, the source is only compiled."""
    template, seconds = _compiled(source)
    if isinstance(template, Failure):
        return template
    _allow(seconds)
    try:
        return Prompt("", []) if variables is None else _write(template.generate(variables))
    except Exception as error:
        return _failure(error)
    finally:
        _allow(_COMPILE_CPU_SECONDS)


def _allow(cpu_seconds: float) -> None:
    _allowance.ends = time.process_time() + cpu_seconds


@contextlib.contextmanager
def heartbeat() -> Iterator[None]:
    """Holds off the time limit until a job has had its share of the processor. A busy machine is no fault of its."""
    ended = threading.Event()
    _allow(_COMPILE_CPU_SECONDS)

    def beat() -> None:
        while not ended.wait(0.2):
            if time.process_time() < _allowance.ends:
                progress.report("Rendering", 0, 0)

    thread = threading.Thread(target=beat)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def _write(parts: Iterator[str]) -> Prompt:
    generated: list[Span] = []
    _written.length, _written.generated, kept = 0, generated, []
    for part in parts:
        kept.append(part)
        _written.length += len(part)
        if _written.length > MAX_CHARACTERS:
            raise MemoryError(f"writes more than {MAX_CHARACTERS:,} characters")
    return Prompt("".join(kept), generated)


def _failure(error: Exception) -> Failure:
    if isinstance(error, jinja2.TemplateSyntaxError):
        return Failure("syntax", error.message or "", error.lineno)
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == "<template>"]
    line = lines[-1] if lines else None
    if isinstance(error, MemoryError):
        return Failure("runaway", str(error) or f"needs more than {MAX_MEMORY >> 20} MiB of memory", line)
    if type(error) is jinja2.TemplateError:
        return Failure("refusal", str(error), line)
    return Failure("sandbox" if isinstance(error, SecurityError) else "error", f"{type(error).__name__}: {error}", line)


@heartbeat()
def variables(source: str) -> list[Variable]:
    """The names that a template reads from its caller, each with the constants that it is set against."""
    try:
        tree = _environment().parse(source)
        free = meta.find_undeclared_variables(_environment().parse(source))  # This rewrites the tree that it gets.
    except Exception:  # Rendering reports it.
        return []
    assigned = {name.name for name in tree.find_all(nodes.Name) if name.ctx != "load"}
    tested = {_name(node.node) for node in tree.find_all((nodes.Test, nodes.Filter)) if node.name in _ABSENCE_CHECKS}
    hints: dict[str, list[Any]] = {name: [] for name in sorted(free - (assigned - tested))}
    for name, value in _hints(tree):
        if name in hints and value not in hints[name]:
            hints[name].append(value)
    return [Variable(name, values) for name, values in hints.items()]


#: A name that the template also sets is the caller's only if the template asks whether it was given.
_ABSENCE_CHECKS = ("defined", "undefined", "default", "d")


def _name(node: nodes.Node | None) -> str | None:
    return node.name if isinstance(node, nodes.Name) else None


def _hints(tree: nodes.Template) -> Iterator[tuple[str | None, Any]]:
    for node in tree.find_all(nodes.Node):
        subject: nodes.Node | None = None
        beside: list[Any] = []
        match node:
            case nodes.Test(name="true" | "false" | "boolean"):
                subject, beside = node.node, [nodes.Const(True)]
            case nodes.Compare():
                subject, beside = node.expr, [item for op in node.ops for item in getattr(op.expr, "items", [op.expr])]
            case nodes.Filter(name="default" | "d"):
                subject, beside = node.node, node.args[:1]
            case nodes.Assign():
                subject, beside = node.target, [node.node]
                yield _name(node.node), []
            case nodes.Output() | nodes.Concat():
                yield from ((_name(part), "") for part in node.nodes)
            case nodes.Add():
                yield from ((_name(part), "") for part in (node.left, node.right))
            case nodes.For():
                yield _name(node.iter), []
            case nodes.Getattr() | nodes.Getitem() | nodes.Filter():
                yield _name(node.node), []
        yield from ((_name(subject), item.value) for item in beside if isinstance(item, nodes.Const))
