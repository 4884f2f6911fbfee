"""Finding the file that a loader reads: `missing-file`, `wrong-loader`, and the file's own faults."""

import ast
import os
import re
from itertools import islice
from pathlib import Path, PurePath

from weightlint import formats
from weightlint.code import checkpoints, fixes
from weightlint.code.disk import Disk, Located, path_text
from weightlint.code.known import Call
from weightlint.code.report import Fault, comments, report
from weightlint.code.results import Edit, Fix, LoadSite, Span
from weightlint.code.values import NONE, Const, Instance, Load, Origin, Value, known
from weightlint.formats.checkpoint import Checkpoint, Format
from weightlint.records import Severity
from weightlint.runtime import files
from weightlint.runtime.cache import cached
from weightlint.runtime.walk import walk
from weightlint.wording import quoted

#: How far to look for the file that was meant.
MAX_FOLDERS = 2000
MAX_CANDIDATES = 2000
#: For each format: what it is called, and the function that reads it.
READERS: dict[Format | None, tuple[str, str]] = {
    "safetensors": ("a safetensors file", "safetensors.torch.load_file"),
    "torch-zip": ("a pickle from `torch.save`", "torch.load"),
    "torch-legacy": ("a pickle from `torch.save`", "torch.load"),
    "torchscript": ("a TorchScript archive", "torch.jit.load"),
    "gguf": ("a GGUF file", ""),
    "sharded": ("an index of shards", ""),
}
#: Findings on a file that do not stop a loader, or that have a rule of their own.
_NOT_REPEATED = {"wrong-extension", "weights-only-fails", "limit-exceeded"}
_BINDING = re.compile(r"""(?:^|\s)path\s*=\s*(?:"([^"]+)"|'([^']+)'|(.+?)(?=\s+ignore\b|\s+#|$))""", re.IGNORECASE)
_HUB_ID = re.compile(r"\w[\w.-]*(/[\w.-]+)?")


def read(call: Call, position: int, keyword: str, folder: bool = False) -> tuple[Load, Checkpoint | None]:
    """Notes the load site, and gives the checkpoint if it is known and sound."""
    frame, disk = call.frame, call.run.disk
    node, path = call.node_of(position, keyword) or call.node, call.get(position, keyword)
    if isinstance(path, Instance) and path.kind == "file":
        path = path.slots["name"]
    path = _binding(call) or path
    text = path_text(path)
    site = LoadSite(
        call.span, frame.span(frame.statement or call.node), frame.span(node), call.name, folder, wanted=text
    )
    call.run.found.loads.append(site)
    load = Load(site, guessed=path.guessed, guards=tuple(call.run.guards))
    if not isinstance(path, Const) or not text or disk.has(disk.written, text):
        return load, None
    if not (found := find_folder(call, path) if folder else disk.locate(text)):
        _report_missing(call, load, path, text)
        return load, None
    site.path = load.path = found.path
    load.name = text if folder and not disk.locate(text) else disk.name(found.path)
    load.guessed |= found.ambiguous
    checkpoints.show_file(frame, node, path, found.path)
    if files.is_dir(found.path) and not folder:
        _report_missing(call, load, path, text)
        return load, None
    checkpoint = formats.read(found.path)
    # In the Hub's cache, a loader fetches what is lacking. And some code of the user's may have mended the file.
    is_excused = (folder and not disk.locate(text)) or (call.run.guards and disk.has(disk.examined, text))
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
            fault = Fault(first.code, first.message, load.site.argument, raises=raises, related=_written_at(path))
            report(call.frame, fault, load)
    return not errors and not any(one.code == "limit-exceeded" for one in checkpoint.findings)


def _binding(call: Call) -> Const | None:
    """A comment at the load, or else at the nearest call that leads to it."""
    frame = call.frame
    statement = frame.statement if frame.statement and not hasattr(frame.statement, "body") else call.node
    places = [(frame.block, statement), *((block, node) for block, node in reversed(call.run.calls))]
    for block, node in places:
        if "weightlint" not in block.text or hasattr(node, "body"):
            continue
        for offset, comment in comments(block.text, block.span(node)):
            if found := _BINDING.search(comment):
                group = found.lastindex or 0
                span = Span(block.path, offset + found.start(group), offset + found.end(group))
                text = os.path.expanduser(found[group].replace("\\", "/"))
                return Const(text, (Origin(found[group], _Comment(block.text), span),), anchored=True)
    return None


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
    if not isinstance(text, str) or not _HUB_ID.fullmatch(text):
        return None
    if known(call.kwargs.get("revision", NONE), "") not in (None, "main"):
        return None
    place = call.run.disk.locate(os.path.expanduser(path_text(cache) or "\0"))
    if not place and known(cache, "") is not None:
        return None
    snapshot = cached_snapshot(text, place.path if place else None)
    return Located(os.fspath(snapshot), cache.guessed) if snapshot else None


def read_tokenizer(call: Call) -> None:
    """A tokenizer's findings stay on its files; here it is enough that the folder exists."""
    path = call.get(0, "pretrained_model_name_or_path")
    if (node := call.node_of(0, "pretrained_model_name_or_path")) and (found := find_folder(call, path)):
        checkpoints.show_file(call.frame, node, path, found.path)


def _report_missing(call: Call, load: Load, path: Const, text: str) -> None:
    run, disk, is_folder = call.run, call.run.disk, load.site.takes_folder
    if path.guessed or run.muted or not disk.candidates(text) or "://" in text or disk.has(disk.created, text):
        return
    if is_folder and disk.locate(text):
        return
    could_be_hub_id = is_folder and isinstance(path.value, str) and not path.anchored and _HUB_ID.fullmatch(text)
    if could_be_hub_id and not ("/" in text and disk.locate(text.partition("/")[0])):
        return
    choices = _choices(disk, text, is_folder)
    near = fixes.nearest(text.replace("\\", "/"), choices, 0)
    is_slip = near is not None and fixes.nearest(os.path.basename(text), [os.path.basename(near)], 0.75) is not None
    is_asked_about = disk.has(disk.examined, text) and (run.guards or not disk.locate(text))
    if is_asked_about or (could_be_hub_id and not is_slip) or not (is_slip or all(one.likely for one in run.guards)):
        return
    state = "is a folder, not a weight file" if load.path else "does not exist"
    message = f"{quoted(disk.name(os.path.normpath(text)) if os.path.isabs(text) else text)} {state}."
    fix = None
    if near:
        shown = disk.name(near) if os.path.isabs(near) else near
        message += f" Did you mean {quoted(shown)}?" if is_slip else f" The nearest that does is {quoted(shown)}."
        edit = fixes.respelt(path, text, near) or _replaced(call, load, shown)
        fix = edit and Fix(f"Use {quoted(shown)}", (edit,))
    is_fresh_clone = not _weights_under(disk.root) and any(
        files.exists(Path(disk.root, name)) for name in (".gitignore", ".git/HEAD")
    )
    if is_fresh_clone:
        message += " The project has no weights yet: download or train them first."
    severity: Severity = "info" if is_fresh_clone else "error" if path.anchored else "warning"
    fault = Fault("missing-file", message, load.site.argument, severity, "FileNotFoundError", [fix], _written_at(path))
    report(call.frame, fault, load)


def _replaced(call: Call, load: Load, path: str) -> Edit | None:
    """The whole argument, unless other callers depend on it."""
    is_argument = load.site.argument != load.site.span and not call.run.calls
    return Edit(load.site.argument, fixes.literal(path)) if is_argument else None


def _choices(disk: Disk, text: str, is_folder: bool) -> list[str]:
    """Existing weights, spelt as the missing path is: those beside it if there are any, else the workspace's."""
    parent = os.path.dirname(text)
    if found := disk.locate(parent or "."):
        suffixes = (*formats.WEIGHT_SUFFIXES, os.path.splitext(text)[1].lower() or ".pt")
        names = [
            name
            for name in files.entries(found.path)[:MAX_CANDIDATES]
            if (
                formats.is_model_folder(os.path.join(found.path, name))
                if is_folder
                else name.lower().endswith(suffixes)
            )
        ]
        beside = [text[: len(text) - len(os.path.basename(text))] + name for name in names]
    else:
        beside = []
    paths = {os.path.dirname(path) if is_folder else path for path in _weights_under(disk.root)}
    others = sorted(path if os.path.isabs(text) else disk.name(path) for path in paths)
    same_name = [path for path in others if PurePath(path).name == PurePath(text).name]
    return (beside + same_name) or others


@cached(4)
def _weights_under(root: str) -> list[str]:
    folders = islice(walk(Path(root)), MAX_FOLDERS)
    names = (one.path / name for one in folders for name in one.names if name.lower().endswith(formats.WEIGHT_SUFFIXES))
    return list(map(os.fspath, islice(names, MAX_CANDIDATES)))


def _written_at(path: Const) -> list[tuple[Span, str]]:
    return [(origin.span, "The path is written here") for origin in path.origins[-1:]]


def is_read_by(call: Call, load: Load, checkpoint: Checkpoint, reads: tuple[Format, ...]) -> bool:
    """Reports `wrong-loader` if not."""
    found, is_torch_load = checkpoint.format, "torch-zip" in reads
    # torch.load goes by a path's extension, and hands a TorchScript archive on if it may run code.
    by_name = is_torch_load and load.path.endswith(".safetensors") and not isinstance(call.get(0, "f"), Instance)
    if found in (("safetensors",) if by_name else reads):
        return True
    if found == "torchscript" and is_torch_load and known(call.get(None, "weights_only", NONE), False) is False:
        return True
    if call.run.guards and call.run.disk.has(call.run.disk.examined, load.site.wanted or ""):
        return False
    what, reader = READERS[found]
    message = (
        f"{quoted(load.name)} is {what}, which {quoted(call.name.removeprefix('safetensors.torch.'))} cannot read."
    )
    fix = None
    if by_name and reader == "torch.load":
        message = f"{quoted(load.name)} is {what}, but `torch.load` goes by its extension and will fail. Rename it."
    elif reader:
        message += f" Use {quoted(reader)}."
        fix = _swap(call, load, reader)
    report(call.frame, Fault("wrong-loader", message, call.span, raises="Exception", fixes=[fix]), load)
    return False


def _swap(call: Call, load: Load, reader: str) -> Fix | None:
    if not isinstance(call.node, ast.Call) or call.name.endswith(("safe_open", ".torch.load")):
        return None
    name, edits = fixes.spelling(call.frame, reader)
    text, argument = call.frame.block.text, load.site.argument
    device = call.node_of(None, "device") or call.node_of(None, "map_location")
    keyword = "device" if reader.startswith("safetensors") else "map_location"
    placed = f", {keyword}={call.frame.block.source(device)}" if device else ""
    loading = f"{name}({text[argument.start : argument.end]}{placed})"
    if call.name.endswith("load_model") and (model := call.node_of(0, "model")):
        strict = f", strict={call.frame.block.source(given)}" if (given := call.node_of(2, "strict")) else ""
        loading = f"{fixes.operand(call.frame, model)}.load_state_dict({loading}{strict})"
    return Fix(f"Load it with {quoted(reader)}", (*edits, Edit(call.span, loading)))
