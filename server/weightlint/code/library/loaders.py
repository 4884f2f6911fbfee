"""The calls that read a weight file."""

from functools import partial
from typing import NamedTuple

from weightlint.code.domain.abstract import NONE, UNKNOWN, Class, Const, Dict, External, Instance, Value
from weightlint.code.domain.knowledge import items_of
from weightlint.code.evaluate import checkpoints
from weightlint.code.models.networks import Network
from weightlint.code.rules import devices, pickles, state_dicts, weight_files, wrong_loaders
from weightlint.code.state.table import Call, knows
from weightlint.formats.checkpoint import Format

STEPS_PER_TENSOR = 50
PICKLES: tuple[Format, ...] = ("torch-zip", "torch-legacy")


class Loader(NamedTuple):
    name: str
    reads: tuple[Format, ...]
    #: The position and keyword of each argument.
    path: tuple[int, str]
    device: tuple[int | None, str] = (None, "")


LOADERS = (
    Loader("torch.load", PICKLES, (0, "f"), (1, "map_location")),
    Loader("torch.serialization.load", PICKLES, (0, "f"), (1, "map_location")),
    Loader("torch.jit.load", ("torchscript",), (0, "f"), (1, "map_location")),
    Loader("safetensors.torch.load_file", ("safetensors",), (0, "filename"), (1, "device")),
    Loader("safetensors.torch.load_model", ("safetensors",), (1, "filename"), (3, "device")),
    Loader("safetensors.torch.load", ("safetensors",), (0, "data")),
    Loader("safetensors.numpy.load_file", ("safetensors",), (0, "filename")),
    Loader("safetensors.safe_open", ("safetensors",), (0, "filename"), (2, "device")),
    Loader("safetensors.torch.safe_open", ("safetensors",), (0, "filename"), (2, "device")),
)


def _load(loader: Loader, call: Call) -> Value:
    load, checkpoint = weight_files.read(call, *loader.path)
    devices.check(call, *loader.device, checkpoint, load)
    if checkpoint and not wrong_loaders.is_read_by(call, load, checkpoint, loader.reads):
        checkpoint = None
    if checkpoint and loader.reads == PICKLES:
        pickles.check(call, load, checkpoint)
    if not checkpoint:
        load.path = ""
        call.run.blind_calls += 1
    if checkpoint and checkpoint.format == "torchscript":
        return UNKNOWN
    call.run.earn(STEPS_PER_TENSOR * len(checkpoint.tensors) if checkpoint else 0)
    tree = checkpoints.as_value(checkpoint.root if checkpoint else None, load)
    if loader.name.endswith("safe_open"):
        handle = Instance("safetensors.safe_open", {"_tensors": tree})
        handle.load = load
        return handle
    if loader.name.endswith("load_model"):
        if isinstance(network := call.get(0, "model"), Network) and isinstance(tree, Dict):
            state_dicts.check(call, network, tree, call.get(2, "strict", Const(True)))
        return UNKNOWN
    return tree


for _loader in LOADERS:
    knows(_loader.name)(partial(_load, _loader))


@knows("get_tensor get_slice keys offset_keys", prefix="safetensors.safe_open.")
def _from_handle(call: Call) -> Value:
    handle = call.get(0)
    tensors = handle.slots.get("_tensors") if isinstance(handle, Instance) else None
    if not isinstance(tensors, Dict):
        return UNKNOWN
    if call.name.endswith("keys"):
        return checkpoints.view(tensors, lambda key, _: key)
    node = call.node_of(1, "name") or call.node
    return checkpoints.entry(call.frame, tensors, call.get(1, "name"), node, True, "SafetensorError") or UNKNOWN


@knows("torch.serialization.safe_globals torch.serialization.add_safe_globals")
def _allow_globals(call: Call) -> Value:
    given = items_of(call.get(0, "safe_globals"))
    names = [None] if given is None else list(map(_global_name, given))
    if call.name.endswith(".safe_globals"):
        return Instance(call.name, {"names": Const(tuple(names))})
    call.run.safe_globals += names
    return NONE


def _global_name(value: Value) -> str | None:
    if isinstance(value, Class):
        return value.node.name
    return value.name if isinstance(value, External) else None
