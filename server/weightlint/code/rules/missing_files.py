"""`missing-file`: a known path that leads nowhere, and the file that may have been meant."""

import ast
import os
import re
from fnmatch import fnmatch
from pathlib import Path, PurePath

from weightlint import formats
from weightlint.code.domain.abstract import Const, Instance, Load
from weightlint.code.editing import fixes
from weightlint.code.results import Edit, Fix, Span
from weightlint.code.source.reach import mentions
from weightlint.code.source.syntax import Block
from weightlint.code.state.call import Call
from weightlint.code.state.disk import Disk
from weightlint.code.state.report import Violation, report
from weightlint.project.census import MAX_WEIGHTS, census
from weightlint.records import Severity
from weightlint.runtime import files
from weightlint.wording import quoted, string_literal

HUB_ID = re.compile(r"\w[\w.-]*(/[\w.-]+)?")
_SAVING = re.compile(r"\bsave\w*\(")


def report_missing(call: Call, load: Load, path: Const, text: str) -> None:
    """Reports a path that leads to no weights, unless the code may expect that."""
    run, disk, is_folder = call.run, call.run.disk, load.site.takes_folder
    if path.guessed or run.flow.muted or not disk.candidates(text) or "://" in text or disk.has(disk.created, text):
        return
    if is_folder and disk.locate(text):
        return
    could_be_hub_id = is_folder and isinstance(path.value, str) and not path.anchored and HUB_ID.fullmatch(text)
    if could_be_hub_id and not ("/" in text and disk.locate(text.partition("/")[0])):
        return
    siblings = _siblings(disk, text, is_folder)
    near = _meant_instead(text, [*siblings, *_all_weights(disk, text, is_folder)])
    is_slip = near is not None
    is_asked_about = disk.has(disk.examined, text) and (run.flow.guards or not disk.locate(text))
    if is_asked_about:
        return
    if not is_slip and (could_be_hub_id or not all(guard.likely for guard in run.flow.guards)):
        return
    # Uncalled functions run in no known order, and one of them may be the one that saves it.
    if run.coverage.is_exploring and not is_slip and mentions(call.frame.block.text, _SAVING):
        return
    name = text
    if os.path.isabs(text):
        name = disk.name(os.path.normpath(text))
    state = "is a folder, not a weight file" if load.path else "does not exist"
    message = f"{quoted(name)} {state}."
    offered: list[Fix | None] = []
    if near:
        shown = disk.name(near) if os.path.isabs(near) else near
        message += f" Did you mean {quoted(shown)}?"
        if edit := fixes.replace_text(path, text, near):
            offered.append(Fix(f"Use {quoted(shown)}", (edit,), changes_literals=True))
        if not (edit and load.site.argument.contains(edit.span)):
            offered.append(_replacing_argument(call, load, path, shown))
    # A file at a fixed place is part of the repository, unless Git is told to leave it out.
    may_be_output = _is_repository(Path(disk.root)) and (not path.anchored or _is_ignored(disk, text))
    is_among_weights = bool(siblings) and not _is_at_a_root(disk, text)
    severity: Severity = "error" if path.anchored else "warning"
    if may_be_output and not (is_slip or is_among_weights or load.path):
        severity = "info"
        message += " Download or create it first."
    span = _call_that_names(call, path) or load.site.argument
    violation = Violation("missing-file", message, span, severity, "FileNotFoundError", offered, written_at(path))
    report(call.frame, violation, load)


def _call_that_names(call: Call, path: Const) -> Span | None:
    """Where another file hands its own path to the code that loads, such as a test to a library, it is at fault."""
    authors = {origin.source.path for origin in path.origins if isinstance(origin.source, Block)}
    for block, node, _ in reversed(call.run.flow.calls):
        if block.path in authors and block.path != call.frame.block.path and isinstance(node, ast.Call):
            return block.span(node)
    return None


def _is_repository(root: Path) -> bool:
    return any(files.exists(root / name) for name in (".gitignore", ".git/HEAD"))


def _is_at_a_root(disk: Disk, text: str) -> bool:
    return any(os.path.dirname(path) in disk.bases for path in disk.candidates(text))


def _is_ignored(disk: Disk, text: str) -> bool:
    """Whether a `.gitignore` on the way may cover the path. It errs towards yes, which is the quieter answer."""
    path = PurePath(disk.candidates(text)[0])
    if not path.is_relative_to(disk.root):
        return True
    for folder in path.parents:
        listing = folder / ".gitignore"
        if not folder.is_relative_to(disk.root) or not files.is_file(listing):
            continue
        rules = files.read_text(listing).splitlines()
        inner = f"/{path.relative_to(folder).as_posix()}/"
        if any(fnmatch(inner, f"*/{rule.strip().removeprefix('**/').strip('/')}/*") for rule in rules):
            return True
    return False


def _replacing_argument(call: Call, load: Load, path: Const, new: str) -> Fix | None:
    """Writes the path at the load, unless other callers depend on the argument or it is an open file."""
    argument = load.site.argument
    has_open_file = any(isinstance(value, Instance) and value.kind == "file" for value in call.values)
    if argument == load.site.span or call.run.flow.calls or has_open_file:
        return None
    risk = "the path then depends on the working folder" if path.anchored else ""
    return Fix(f"Use {quoted(new)} here", (Edit(argument, string_literal(new)),), risk, is_fallback=True)


def _siblings(disk: Disk, text: str, is_folder: bool) -> list[str]:
    """The weights in the missing path's folder, spelled as that path is."""
    folder = disk.locate(os.path.dirname(text) or ".")
    if not folder:
        return []
    names = files.entries(folder.path)[:MAX_WEIGHTS]
    if is_folder:
        names = [name for name in names if formats.is_model_folder(os.path.join(folder.path, name))]
    else:
        suffixes = (*formats.WEIGHT_SUFFIXES, os.path.splitext(text)[1].lower() or ".pt")
        names = [name for name in names if name.lower().endswith(suffixes)]
    return [text.removesuffix(os.path.basename(text)) + name for name in names]


def _all_weights(disk: Disk, text: str, is_folder: bool) -> list[str]:
    paths = set(census(Path(disk.root)).weights)
    if is_folder:
        paths = set(map(os.path.dirname, paths))
    return sorted(paths if os.path.isabs(text) else map(disk.name, paths))


def _meant_instead(text: str, existing: list[str]) -> str | None:
    """The nearest path that differs by a slip, an extension, or folders that were left out or added."""
    text = text.replace("\\", "/")
    wanted = PurePath(text)
    related = [path for path in existing if _is_related(wanted, PurePath(path))]
    return fixes.nearest(text, related, 0)


def _is_related(wanted: PurePath, other: PurePath) -> bool:
    if wanted.parent == other.parent:
        return _is_slip(wanted.stem, other.stem) or _is_slip(wanted.name, other.stem)
    if wanted.name.casefold() != other.name.casefold():
        return False
    shorter, longer = sorted((wanted.parent.parts, other.parent.parts), key=len)
    if len(shorter) < len(longer):
        return set(shorter) <= set(longer)
    return all(map(_is_slip, shorter, longer))


def _is_slip(wanted: str, other: str) -> bool:
    return wanted == other or fixes.nearest(wanted, [other], 0.75) is not None


def written_at(path: Const) -> list[tuple[Span, str]]:
    """A note that leads to the path's literal."""
    return [(origin.span, "The path is written here") for origin in path.origins[-1:]]
