"""Finding the file that a loader reads, and repeating that file's own faults at the load."""

import ast
import os
import re

from weightlint import formats
from weightlint.code.domain.abstract import NONE, Const, Instance, Load, Origin, Value
from weightlint.code.domain.knowledge import known
from weightlint.code.results import LoadSite, Span
from weightlint.code.rules.missing_files import HUB_ID, report_missing, written_at
from weightlint.code.source.syntax import Positioned
from weightlint.code.state import recalling
from weightlint.code.state.call import Call
from weightlint.code.state.disk import Located, path_text
from weightlint.code.state.flow import CallSite
from weightlint.code.state.report import Violation, report
from weightlint.code.state.run import Binding
from weightlint.code.state.showing import show_file
from weightlint.formats.checkpoint import Checkpoint
from weightlint.project.comments import comments_at
from weightlint.records import Finding
from weightlint.runtime import files

#: Findings on a file that do not stop a loader, or that have a rule of their own.
_NOT_REPEATED = {"wrong-extension", "weights-only-fails", "limit-exceeded"}
_BINDING = re.compile(r"""(?:^|\s)path\s*=\s*(?:"([^"]+)"|'([^']+)'|(.+?)(?=\s+ignore\b|\s+#|$))""", re.IGNORECASE)


def read(call: Call, position: int | None, keyword: str, folder: bool = False) -> tuple[Load, Checkpoint | None]:
    """Notes the load site, and gives the checkpoint if it is known and sound."""
    frame, disk = call.frame, call.run.disk
    node = call.node_of(position, keyword) or call.node
    path = call.get(position, keyword)
    if isinstance(path, Instance) and path.kind == "file":
        path = path.slots["name"]
    if bound := _binding(call):
        path = bound
        if not call.run.flow.muted:
            call.run.coverage.bindings.append(Binding(bound.origins[0].span, call.span))
    elif seen := _seen_in_a_run(call, node, path, folder):
        path = seen
    text = path_text(path)
    site = LoadSite(
        call.span, frame.span(frame.statement or call.node), frame.span(node), call.name, folder, wanted=text
    )
    call.run.analysis.loads.append(site)
    load = Load(site, guessed=path.guessed, guards=tuple(call.run.flow.guards), is_bound=bound is not None)
    if not isinstance(path, Const) or not text or disk.has(disk.written, text):
        return load, None
    located = find_folder(call, path) if folder else disk.locate(text)
    if not located:
        report_missing(call, load, path, text)
        return load, None
    site.path = load.path = located.path
    is_from_hub = folder and not disk.locate(text)
    load.name = text if is_from_hub else disk.name(located.path)
    load.guessed |= located.ambiguous
    show_file(frame, node, path, located.path)
    if files.is_dir(located.path) and not folder:
        report_missing(call, load, path, text)
        return load, None
    checkpoint = formats.read(located.path)
    # In the Hub's cache, a loader fetches what is lacking. And some code of the user's may have fixed the file.
    may_be_fixed = call.run.flow.guards and disk.has(disk.examined, text)
    errors = _own_errors(checkpoint)
    if errors and not (is_from_hub or may_be_fixed):
        _repeat(call, load, checkpoint, errors[0], path)
    if errors or any(finding.code == "limit-exceeded" for finding in checkpoint.findings):
        return load, None
    return load, checkpoint


def _own_errors(checkpoint: Checkpoint) -> list[Finding]:
    """Those that stop a loader, less those of the files beside it that the loader does not read."""
    companions: set[str] = set()
    for companion in checkpoint.companions.values():
        companions.update((companion.path, *companion.files))
    errors = []
    for finding in checkpoint.findings:
        if finding.severity == "error" and finding.code not in _NOT_REPEATED and finding.path not in companions:
            errors.append(finding)
    return errors


def _repeat(call: Call, load: Load, checkpoint: Checkpoint, error: Finding, path: Const) -> None:
    if load.site.takes_folder and error.code == "not-a-model" and error.path == checkpoint.path:
        return  # A folder may hold weights of a kind that only its library reads.
    raises = None if error.code == "unsafe-pickle" else "Exception"
    violation = Violation(error.code, error.message, load.site.argument, raises=raises, related=written_at(path))
    report(call.frame, violation, load)


def _binding(call: Call) -> Const | None:
    """A comment at the load, or else at the nearest call that leads to it."""
    frame = call.frame
    statement: Positioned = call.node
    if frame.statement and not hasattr(frame.statement, "body"):
        statement = frame.statement
    for block, node, _ in [CallSite(frame.block, statement), *reversed(call.run.flow.calls)]:
        if hasattr(node, "body"):
            continue
        _, start, end = block.span(node)
        for offset, comment in comments_at(block.text, start, end):
            if match := _BINDING.search(comment):
                group = match.lastindex or 0
                span = Span(block.path, offset + match.start(group), offset + match.end(group))
                text = os.path.expanduser(match[group].replace("\\", "/"))
                return Const(text, (Origin(match[group], _Comment(block.text), span),), anchored=True)
    return None


def _seen_in_a_run(call: Call, node: ast.expr, path: Value, folder: bool) -> Const | None:
    """The file that the last real run read here, unless the code names one that is there."""
    if not call.run.past:
        return None
    text = path_text(path)
    if text and not path.guessed and call.run.disk.locate(text):
        return None
    file = recalling.file_read_by(call, node)
    if not file:
        return None
    if folder and not files.is_dir(file):
        file = os.path.dirname(file)
    return Const(file, anchored=True)


class _Comment:
    def __init__(self, text: str) -> None:
        self.text = text

    def span(self, node: Span) -> Span:
        return node


def find_folder(call: Call, path: Value) -> Located | None:
    """The folder that a `from_pretrained` reads, on disk or in the Hub's cache."""
    disk, text = call.run.disk, path_text(path)
    if not text or disk.has(disk.written, text):
        return None
    if call.complete:
        subfolder = known(call.get(None, "subfolder", NONE), False)
    else:
        subfolder = known(call.kwargs.get("subfolder"))
    located = disk.locate(text) or find_in_hub(call, path)
    if subfolder is None:
        return located
    if located and isinstance(subfolder, str):
        within = os.path.join(located.path, subfolder)
        if files.is_dir(within):
            return located._replace(path=within)
    return None


def find_in_hub(call: Call, name: Value) -> Located | None:
    """The cached snapshot of a Hub id."""
    from weightlint.formats.hub import cached_snapshot

    text, cache = known(name), call.kwargs.get("cache_dir", NONE)
    if not isinstance(text, str) or not HUB_ID.fullmatch(text):
        return None
    if known(call.kwargs.get("revision", NONE), "") not in (None, "main"):
        return None
    place = call.run.disk.locate(os.path.expanduser(path_text(cache) or "\0"))
    if not place and known(cache, "") is not None:
        return None
    snapshot = cached_snapshot(text, place.path if place else None)
    return Located(os.fspath(snapshot), cache.guessed) if snapshot else None


def read_tokenizer(call: Call) -> None:
    """Repeats the faults of a tokenizer in the project. One from the Hub is not the user's to fix."""
    path = call.get(0, "pretrained_model_name_or_path")
    node = call.node_of(0, "pretrained_model_name_or_path")
    if not (node and (located := find_folder(call, path))):
        return
    show_file(call.frame, node, path, located.path)
    # Any further argument, such as `trust_remote_code` or `pad_token`, may be the remedy.
    is_as_saved = len(call.values) == 1 and call.complete and "Tokenizer" in call.name
    if not is_as_saved or call.run.flow.muted:
        return
    if not call.run.disk.locate(path_text(path) or "") or not files.is_dir(located.path):
        return
    from weightlint import tokenizer

    guessed = path.guessed or located.ambiguous
    for finding in tokenizer.findings(located.path):
        if finding.severity == "info":
            continue
        raises = "Exception" if finding.severity == "error" else None
        span = call.frame.span(node)
        report(call.frame, Violation(finding.code, finding.message, span, finding.severity, raises, guessed=guessed))
