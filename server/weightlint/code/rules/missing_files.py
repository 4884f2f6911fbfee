"""`missing-file`: a known path that leads nowhere, and the file that may have been meant."""

import os
import re
from fnmatch import fnmatch
from pathlib import Path, PurePath

from weightlint import formats
from weightlint.code import fixes
from weightlint.code.census import MAX_WEIGHTS, census
from weightlint.code.disk import Disk
from weightlint.code.report import Fault, report
from weightlint.code.results import Edit, Fix, Span
from weightlint.code.table import Call
from weightlint.code.values import Const, Load
from weightlint.records import Severity
from weightlint.runtime import files
from weightlint.wording import quoted, string_literal

HUB_ID = re.compile(r"\w[\w.-]*(/[\w.-]+)?")


def report_missing(call: Call, load: Load, path: Const, text: str) -> None:
    run, disk, is_folder = call.run, call.run.disk, load.site.takes_folder
    if path.guessed or run.muted or not disk.candidates(text) or "://" in text or disk.has(disk.created, text):
        return
    if is_folder and disk.locate(text):
        return
    could_be_hub_id = is_folder and isinstance(path.value, str) and not path.anchored and HUB_ID.fullmatch(text)
    if could_be_hub_id and not ("/" in text and disk.locate(text.partition("/")[0])):
        return
    choices = _choices(disk, text, is_folder)
    near = fixes.nearest(text.replace("\\", "/"), choices, 0)
    is_slip = near is not None and fixes.nearest(os.path.basename(text), [os.path.basename(near)], 0.75) is not None
    is_asked_about = disk.has(disk.examined, text) and (run.guards or not disk.locate(text))
    if is_asked_about or (could_be_hub_id and not is_slip) or not (is_slip or all(one.likely for one in run.guards)):
        return
    # Uncalled functions run in no known order, and one of them may be the one that saves it.
    if run.is_exploring and not is_slip and re.search(r"\bsave\w*\(", call.frame.block.text):
        return
    state = "is a folder, not a weight file" if load.path else "does not exist"
    message = f"{quoted(disk.name(os.path.normpath(text)) if os.path.isabs(text) else text)} {state}."
    fix = None
    if near:
        shown = disk.name(near) if os.path.isabs(near) else near
        message += f" Did you mean {quoted(shown)}?" if is_slip else f" The nearest that does is {quoted(shown)}."
        edit = fixes.respelt(path, text, near) or _replaced(call, load, shown)
        fix = edit and Fix(f"Use {quoted(shown)}", (edit,))
    # A file at a fixed place is part of the repository, unless Git is told to leave it out.
    is_fresh_clone = _has_no_weights_yet(Path(disk.root)) and (not path.anchored or _is_ignored(disk, text))
    if is_fresh_clone:
        message += " The project has no weights yet: download or train them first."
    severity: Severity = "info" if is_fresh_clone else "error" if path.anchored else "warning"
    fault = Fault("missing-file", message, load.site.argument, severity, "FileNotFoundError", [fix], written_at(path))
    report(call.frame, fault, load)


def _has_no_weights_yet(root: Path) -> bool:
    return any(files.exists(root / name) for name in (".gitignore", ".git/HEAD")) and not census(root).weights


def _is_ignored(disk: Disk, text: str) -> bool:
    """Whether a `.gitignore` on the way may cover the path. It errs towards yes, which is the quieter answer."""
    path = PurePath(disk.candidates(text)[0])
    if not path.is_relative_to(disk.root):
        return True
    for folder in (one for one in path.parents if one.is_relative_to(disk.root)):
        rules = files.read_text(listing).splitlines() if files.is_file(listing := folder / ".gitignore") else []
        inner = f"/{path.relative_to(folder).as_posix()}/"
        if any(fnmatch(inner, f"*/{rule.strip().removeprefix('**/').strip('/')}/*") for rule in rules):
            return True
    return False


def _replaced(call: Call, load: Load, path: str) -> Edit | None:
    """The whole argument, unless other callers depend on it."""
    is_argument = load.site.argument != load.site.span and not call.run.calls
    return Edit(load.site.argument, string_literal(path)) if is_argument else None


def _choices(disk: Disk, text: str, is_folder: bool) -> list[str]:
    """Existing weights, spelt as the missing path is: those beside it if there are any, else the workspace's."""
    parent = os.path.dirname(text)
    if found := disk.locate(parent or "."):
        suffixes = (*formats.WEIGHT_SUFFIXES, os.path.splitext(text)[1].lower() or ".pt")
        names = [
            name
            for name in files.entries(found.path)[:MAX_WEIGHTS]
            if (
                formats.is_model_folder(os.path.join(found.path, name))
                if is_folder
                else name.lower().endswith(suffixes)
            )
        ]
        beside = [text[: len(text) - len(os.path.basename(text))] + name for name in names]
    else:
        beside = []
    paths = {os.path.dirname(path) if is_folder else path for path in census(Path(disk.root)).weights}
    others = sorted(path if os.path.isabs(text) else disk.name(path) for path in paths)
    same_name = [path for path in others if PurePath(path).name == PurePath(text).name]
    return (beside + same_name) or others


def written_at(path: Const) -> list[tuple[Span, str]]:
    return [(origin.span, "The path is written here") for origin in path.origins[-1:]]
