"""The calls that read a weight file."""

from functools import partial
from typing import NamedTuple

from weightlint.code.domain.abstract import (
    NONE,
    UNKNOWN,
    Class,
    Const,
    Dict,
    External,
    Instance,
    Load,
    Value,
)
from weightlint.code.domain.knowledge import items_of
from weightlint.code.evaluate import checkpoints
from weightlint.code.models.networks import Network
from weightlint.code.rules import devices, pickles, state_dicts, weight_files, wrong_loaders
from weightlint.code.state.call import Call
from weightlint.code.state.table import knows
from weightlint.formats.checkpoint import Checkpoint, Format

STEPS_PER_TENSOR = 50
PICKLES: tuple[Format, ...] = ("torch-zip", "torch-legacy")


class Loader(NamedTuple):
    """A function that reads a weight file."""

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
    load, checkpoint = _read(loader, call)
    if checkpoint is None:
        load.path = ""
        call.run.uncertainty.blind_calls += 1
    elif checkpoint.format == "torchscript":
        return UNKNOWN
    else:
        call.run.budget.earn(STEPS_PER_TENSOR * len(checkpoint.tensors))
    tree = checkpoints.loaded_value(checkpoint, load)
    if call.last_name == "safe_open":
        handle = Instance("safetensors.safe_open", {"_tensors": tree})
        handle.load = load
        return handle
    if call.last_name == "load_model":
        network = call.get(0, "model")
        if isinstance(network, Network) and isinstance(tree, Dict):
            state_dicts.check(call, network, tree, call.get(2, "strict", Const(True)))
        return UNKNOWN
    return tree


def _read(loader: Loader, call: Call) -> tuple[Load, Checkpoint | None]:
    """Runs the rules on the call itself. Gives the checkpoint if it is known, and this loader can read it."""
    load, checkpoint = weight_files.read(call, *loader.path)
    devices.check(call, *loader.device, checkpoint, load)
    if not checkpoint or not wrong_loaders.is_read_by(call, load, checkpoint, loader.reads):
        return load, None
    if loader.reads == PICKLES:
        pickles.check(call, load, checkpoint)
    return load, checkpoint


for _loader in LOADERS:
    knows(_loader.name)(partial(_load, _loader))


@knows("get_tensor get_slice keys offset_keys", prefix="safetensors.safe_open.")
def _from_handle(call: Call) -> Value:
    handle = call.get(0)
    if not isinstance(handle, Instance) or not isinstance(tensors := handle.slots.get("_tensors"), Dict):
        return UNKNOWN
    if call.name.endswith("keys"):
        return checkpoints.view(tensors, lambda key, tensor: key)
    key, node = call.get(1, "name"), call.node_of(1, "name") or call.node
    return checkpoints.entry(call.frame, tensors, key, node, required=True, raises="SafetensorError") or UNKNOWN


@knows("torch.serialization.safe_globals")
def _safe_globals(call: Call) -> Value:
    """A `with` statement allows the names."""
    return Instance(call.name, {"names": Const(_global_names(call))})


@knows("torch.serialization.add_safe_globals")
def _add_safe_globals(call: Call) -> Value:
    call.run.note(call.run.libraries.safe_globals, _global_names(call))
    return NONE


def _global_names(call: Call) -> tuple[str | None, ...]:
    """None stands for any that are unknown."""
    given = items_of(call.get(0, "safe_globals"))
    if given is None:
        return (None,)
    return tuple(value.name if isinstance(value, Class | External) else None for value in given)
