"""`wrong-loader`: bytes that are not what the loader reads."""

import ast
import re

from weightlint.code.domain.abstract import NONE, Const, Dict, Function, Instance, Load
from weightlint.code.domain.knowledge import known
from weightlint.code.editing import fixes
from weightlint.code.results import Edit, Fix
from weightlint.code.state.call import Call
from weightlint.code.state.report import Violation, report
from weightlint.formats.checkpoint import Checkpoint, Format
from weightlint.project.pins import has_torch_before
from weightlint.wording import quoted

#: From this version on, `torch.load` also reads a path that ends in `.safetensors`.
ONLY_PICKLES_BEFORE = (2, 13)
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
    file_format, is_torch_load = checkpoint.format, "torch-zip" in reads
    # torch.load goes by a path's extension, and hands a TorchScript archive on if it may run code.
    by_name = is_torch_load and load.path.endswith(".safetensors") and not isinstance(call.get(0, "f"), Instance)
    by_name = by_name and not has_torch_before(call.run.project, ONLY_PICKLES_BEFORE)
    if file_format in (("safetensors",) if by_name else reads):
        return True
    if file_format == "torchscript" and is_torch_load and known(call.get(None, "weights_only", NONE), False) is False:
        return True
    if call.run.flow.guards and call.run.disk.has(call.run.disk.examined, load.site.wanted or ""):
        return False
    what, reader = READERS[file_format]
    message = (
        f"{quoted(load.name)} is {what}, which {quoted(call.name.removeprefix('safetensors.torch.'))} cannot read."
    )
    fix = None
    if by_name and reader == "torch.load":
        message = f"{quoted(load.name)} is {what}, but `torch.load` goes by its extension and will fail. Rename it."
    elif reader:
        message += f" Use {quoted(reader)}."
        fix = _swap(call, reader)
    report(call.frame, Violation("wrong-loader", message, call.span, raises="Exception", fixes=[fix]), load)
    return False


def _swap(call: Call, reader: str) -> Fix | None:
    """Writes the call anew, with only the arguments that the other loader takes."""
    if not isinstance(call.node, ast.Call) or call.name.endswith(("safe_open", ".torch.load")):
        return None
    path = _path_argument(call, reader)
    if path is None:
        return None
    name, edits = fixes.spelling(call.frame, reader)
    device, device_risk = _device_argument(call, reader)
    loading = f"{name}({path}{device})"
    if call.name.endswith("load_model"):
        model = call.node_of(0, "model")
        if model is None:
            return None
        if strict := call.node_of(2, "strict"):
            loading += f", strict={fixes.standalone(call.frame, strict)}"
        loading = f"{fixes.operand(call.frame, model)}.load_state_dict({loading})"
    risk = _changed_result(call, reader) or device_risk
    return Fix(f"Load it with {quoted(reader)}", fixes.in_order(*edits, Edit(call.span, loading)), risk)


def _path_argument(call: Call, reader: str) -> str | None:
    position = 1 if call.name.endswith("load_model") else 0
    keyword = "filename" if call.name.startswith("safetensors") else "f"
    node = call.node_of(position, keyword)
    if node is None:
        return None
    if not (reader.startswith("safetensors") and isinstance(call.get(position, keyword), Instance)):
        return call.frame.block.source(node)
    # `load_file` takes a path, and no open file or buffer.
    if isinstance(node, ast.Call) and call.frame.block.source(node.func) == "open" and node.args:
        return call.frame.block.source(node.args[0])
    if isinstance(node, ast.Name) and re.search(rf"open\(.*\) as {node.id}\b", call.frame.block.text):
        return f"{node.id}.name"
    return None


def _device_argument(call: Call, reader: str) -> tuple[str, str]:
    """The text that passes the device on, and its risk. safetensors takes a name or a number, torch no number."""
    to_safetensors = reader.startswith("safetensors")
    position = 3 if call.name.endswith("load_model") else 1
    given = "device" if call.name.startswith("safetensors") else "map_location"
    keyword = "device" if to_safetensors else "map_location"
    node, value = call.node_of(position, given), call.get(position, given, NONE)
    if isinstance(value, Const) and value.value is None and not value.guessed:
        return "", ""
    if node is None:
        return "", "the unpacked arguments are left out"
    text = fixes.standalone(call.frame, node)
    if not to_safetensors:
        if isinstance(known(value), int):
            text = f"{fixes.spelling(call.frame, 'torch.device')[0]}({text})"
        return f", {keyword}={text}", ""
    if isinstance(node, ast.Constant | ast.JoinedStr):
        return f", {keyword}={text}", ""
    if isinstance(value, Function | Dict):
        return "", "" if _stays_on_cpu(value) else "`map_location` is left out"
    # The analysis knows a `torch.device` by its name.
    if isinstance(known(value), str) or re.match(r"[\w.]*device\b", text, re.IGNORECASE):
        return f", {keyword}=str({text})", ""
    return f", {keyword}=str({text})", f"{quoted(text)} must be a device"


def _stays_on_cpu(mapping: Function | Dict) -> bool:
    """Whether a `map_location` does what `load_file` does without one."""
    if isinstance(mapping, Dict):
        return all(known(device) == "cpu" for device in mapping.slots.values())
    function = mapping.node
    if not (isinstance(function, ast.Lambda) and function.args.args):
        return False
    storage = function.args.args[0].arg
    return ast.unparse(function.body) in (storage, f"{storage}.cpu()")


def _changed_result(call: Call, reader: str) -> str:
    """The risk, if the other loader gives another type."""
    if call.name.startswith("safetensors.numpy"):
        return "it gives tensors, not NumPy arrays"
    if reader == "torch.jit.load":
        return "it gives a module, not a dict"
    if call.name == "torch.jit.load" and not fixes.goes_into_model(call):
        return "it gives what was saved, not a TorchScript module"
    return ""
