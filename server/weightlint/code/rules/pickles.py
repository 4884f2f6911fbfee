"""`weights-only-fails`: a pickle that `torch.load` refuses by default."""

import re

from weightlint.code.domain.abstract import NONE, UNKNOWN, Load
from weightlint.code.domain.knowledge import known
from weightlint.code.editing import fixes
from weightlint.code.results import Edit, Fix
from weightlint.code.rules import registered_globals
from weightlint.code.source.reach import imported_files
from weightlint.code.state.call import Call
from weightlint.code.state.report import Violation, report
from weightlint.code.state.run import Run
from weightlint.formats.checkpoint import Checkpoint
from weightlint.project.pins import has_torch_before
from weightlint.wording import listed, quoted

WEIGHTS_ONLY_BY_DEFAULT = (2, 6)
_ABOUT_VERSION = re.compile(r"version|weights_only|torch_?\d", re.IGNORECASE)
_DOTTED_NAME = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)+", re.ASCII)


def check(call: Call, load: Load, checkpoint: Checkpoint) -> None:
    """Reports a `torch.load` whose file needs globals that nothing has allowed."""
    setting = call.get(None, "weights_only", NONE)
    allowed = call.run.libraries.safe_globals
    has_own_unpickler = call.get(2, "pickle_module", NONE) is not NONE
    if known(setting, UNKNOWN) not in (None, True) or has_own_unpickler or None in allowed:
        return
    if not checkpoint.refused_globals or _is_arranged_elsewhere(call.run):
        return
    if any(_ABOUT_VERSION.search(guard.block.source(guard.test)) for guard in call.run.flow.guards):
        return
    if known(setting) is None and has_torch_before(call.run.project, WEIGHTS_ONLY_BY_DEFAULT):
        return
    # A class goes by its last name, since a package may export it from another module than its own.
    last_names = {str(name).rpartition(".")[2] for name in allowed}
    refused = [name for name in checkpoint.refused_globals if name.rpartition(".")[2] not in last_names]
    refused = registered_globals.still_refused(call.run, refused)
    if not refused or (allowed and not checkpoint.loads_once_allowed):
        return
    default = "" if known(setting) else ", the default from torch 2.6,"
    can_allow = checkpoint.loads_once_allowed and all(map(_DOTTED_NAME.fullmatch, refused))
    remedy = "allow that with `torch.serialization.safe_globals`" if can_allow else "pass `weights_only=False`"
    if can_allow and all(map(registered_globals.is_dtensor_global, refused)):
        remedy = f"import {quoted(registered_globals.DTENSOR_MODULE)} before the load, which allows that"
    message = (
        f"{quoted(load.name)} needs {listed(map(quoted, refused))}, which `weights_only=True`{default} refuses. "
        f"If you trust the file, {remedy}."
    )
    edit = fixes.with_keyword(call, None, "weights_only", "False")
    unchecked = Fix("Trust the file: pass `weights_only=False`", (edit,), "any code in the file will run")
    offered = [_allowing(call, refused) if can_allow else None, unchecked]
    violation = Violation(
        "weights-only-fails", message, call.span, "error", "UnpicklingError", offered, guessed=setting.guessed
    )
    report(call.frame, violation, load)


def _is_arranged_elsewhere(run: Run) -> bool:
    """An import is followed only once its names are used, so what it does on the side is read from its text."""
    imported = [run.project.text(path) or "" for path in imported_files(run.script, run.project, run.script)]
    texts = [*imported, run.project.text(run.script) or ""]
    return (
        "torch.load" in run.libraries.patched
        or any("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD" in text for text in texts)
        or any(re.search(r"^(torch\.load =|[\w.]*add_safe_globals)", text, re.MULTILINE) for text in imported)
    )


def _allowing(call: Call, refused: list[str]) -> Fix | None:
    edits: list[Edit] = []
    names = []
    for name in ("torch.serialization.safe_globals", *refused):
        module, _, last = name.rpartition(".")
        if module == "__main__" and not any(last in scope.slots for scope in call.frame.scope.chain()):
            return None  # The script that saved the file defined it, and this one does not.
        if module in ("__main__", "builtins"):
            names.append(last)
            continue
        written, imports = fixes.spelling(call.frame, name)
        names.append(written)
        edits += [edit for edit in imports if edit not in edits]
    if not (wrapped := fixes.within_block(call, f"with {names[0]}([{', '.join(names[1:])}]):")):
        return None
    return Fix(f"Allow {listed(map(quoted, refused))} for this load", fixes.in_order(*edits, wrapped))
