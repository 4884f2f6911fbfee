"""Finding the file that a loader reads, and repeating that file's own faults at the load."""

import ast
import os
import re

from weightlint import formats
from weightlint.code.domain.abstract import NONE, Const, Instance, Load, Origin, Value
from weightlint.code.domain.knowledge import known
from weightlint.code.results import LoadSite, Span
from weightlint.code.rules.missing_files import HUB_ID, report_missing, written_at
from weightlint.code.state import recalling
from weightlint.code.state.call import Call
from weightlint.code.state.disk import Located, path_text
from weightlint.code.state.report import Violation, report
from weightlint.code.state.run import Binding
from weightlint.code.state.showing import show_file
from weightlint.formats.checkpoint import Checkpoint
from weightlint.project.comments import comments_at
from weightlint.runtime import files

#: Findings on a file that do not stop a loader, or that have a rule of their own.
_NOT_REPEATED = {"wrong-extension", "weights-only-fails", "limit-exceeded"}
_BINDING = re.compile(r"""(?:^|\s)path\s*=\s*(?:"([^"]+)"|'([^']+)'|(.+?)(?=\s+ignore\b|\s+#|$))""", re.IGNORECASE)


def read(call: Call, position: int, keyword: str, folder: bool = False) -> tuple[Load, Checkpoint | None]:
    """Notes the load site, and gives the checkpoint if it is known and sound."""
    frame, disk = call.frame, call.run.disk
    node, path = call.node_of(position, keyword) or call.node, call.get(position, keyword)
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
    load = Load(site, guessed=path.guessed, guards=tuple(call.run.flow.guards))
    if not isinstance(path, Const) or not text or disk.has(disk.written, text):
        return load, None
    if not (found := find_folder(call, path) if folder else disk.locate(text)):
        report_missing(call, load, path, text)
        return load, None
    site.path = load.path = found.path
    load.name = text if folder and not disk.locate(text) else disk.name(found.path)
    load.guessed |= found.ambiguous
    show_file(frame, node, path, found.path)
    if files.is_dir(found.path) and not folder:
        report_missing(call, load, path, text)
        return load, None
    checkpoint = formats.read(found.path)
    # In the Hub's cache, a loader fetches what is lacking. And some code of the user's may have mended the file.
    is_excused = (folder and not disk.locate(text)) or (call.run.flow.guards and disk.has(disk.examined, text))
    return load, checkpoint if _is_sound(call, load, checkpoint, path, quiet=bool(is_excused)) else None


def _is_sound(call: Call, load: Load, checkpoint: Checkpoint, path: Const, quiet: bool) -> bool:
    errors = [one for one in checkpoint.findings if one.severity == "error" and one.code not in _NOT_REPEATED]
    companions = [file for other in checkpoint.companions.values() for file in (other.path, *other.files)]
    errors = [one for one in errors if one.path not in companions]
    if errors and not quiet:
        first = errors[0]
        raises = None if first.code == "unsafe-pickle" else "Exception"
        # A folder may hold weights of a kind that only its library reads.
        if not (load.site.takes_folder and first.code == "not-a-model" and first.path == checkpoint.path):
            fault = Violation(first.code, first.message, load.site.argument, raises=raises, related=written_at(path))
            report(call.frame, fault, load)
    return not errors and not any(one.code == "limit-exceeded" for one in checkpoint.findings)


def _binding(call: Call) -> Const | None:
    """A comment at the load, or else at the nearest call that leads to it."""
    frame = call.frame
    statement = frame.statement if frame.statement and not hasattr(frame.statement, "body") else call.node
    places = [(frame.block, statement), *((block, node) for block, node in reversed(call.run.flow.calls))]
    for block, node in places:
        if hasattr(node, "body"):
            continue
        _, start, end = block.span(node)
        for offset, comment in comments_at(block.text, start, end):
            if found := _BINDING.search(comment):
                group = found.lastindex or 0
                span = Span(block.path, offset + found.start(group), offset + found.end(group))
                text = os.path.expanduser(found[group].replace("\\", "/"))
                return Const(text, (Origin(found[group], _Comment(block.text), span),), anchored=True)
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
    disk, text = call.run.disk, path_text(path)
    if not text or disk.has(disk.written, text):
        return None
    inner = known(call.get(None, "subfolder", NONE), False) if call.complete else known(call.kwargs.get("subfolder"))
    found = disk.locate(text) or find_in_hub(call, path)
    if found and isinstance(inner, str):
        return found._replace(path=within) if files.is_dir(within := os.path.join(found.path, inner)) else None
    return found if inner is None else None


def find_in_hub(call: Call, name: Value) -> Located | None:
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
    """Repeats the faults of a tokenizer in the project. One from the Hub is not the user's to mend."""
    path, node = call.get(0, "pretrained_model_name_or_path"), call.node_of(0, "pretrained_model_name_or_path")
    if not (node and (found := find_folder(call, path))):
        return
    show_file(call.frame, node, path, found.path)
    # Any further argument, such as `trust_remote_code` or `pad_token`, may be the remedy.
    is_as_saved = len(call.values) == 1 and call.complete and "Tokenizer" in call.name
    if (
        is_as_saved
        and call.run.disk.locate(path_text(path) or "")
        and files.is_dir(found.path)
        and not call.run.flow.muted
    ):
        from weightlint import tokenizer

        for one in (one for one in tokenizer.findings(found.path) if one.severity != "info"):
            raises = "Exception" if one.severity == "error" else None
            fault = Violation(one.code, one.message, call.frame.span(node), one.severity, raises)
            report(call.frame, fault._replace(guessed=path.guessed or found.ambiguous))
