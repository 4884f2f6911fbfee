"""`wrong-loader`: bytes that are not what the loader reads."""

import ast

from weightlint.code import fixes
from weightlint.code.knowledge import known
from weightlint.code.pins import has_torch_before
from weightlint.code.report import Fault, report
from weightlint.code.results import Edit, Fix
from weightlint.code.table import Call
from weightlint.code.values import NONE, Instance, Load
from weightlint.formats.checkpoint import Checkpoint, Format
from weightlint.wording import quoted

#: An older `torch.load` surely reads no safetensors. That of 2.13 does.
ONLY_PICKLES_BEFORE = (2, 9)
#: For each format: what it is called, and the function that reads it.
READERS: dict[Format | None, tuple[str, str]] = {
    "safetensors": ("a safetensors file", "safetensors.torch.load_file"),
    "torch-zip": ("a pickle from `torch.save`", "torch.load"),
    "torch-legacy": ("a pickle from `torch.save`", "torch.load"),
    "torchscript": ("a TorchScript archive", "torch.jit.load"),
    "gguf": ("a GGUF file", ""),
    "sharded": ("an index of shards", ""),
}


def is_read_by(call: Call, load: Load, checkpoint: Checkpoint, reads: tuple[Format, ...]) -> bool:
    """Reports it if not."""
    found, is_torch_load = checkpoint.format, "torch-zip" in reads
    # torch.load goes by a path's extension, and hands a TorchScript archive on if it may run code.
    by_name = is_torch_load and load.path.endswith(".safetensors") and not isinstance(call.get(0, "f"), Instance)
    by_name = by_name and not has_torch_before(call.run.project, ONLY_PICKLES_BEFORE)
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
