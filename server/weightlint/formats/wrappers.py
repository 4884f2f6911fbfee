"""The wrappers that hold a model during training, and so add a level to the names of its tensors."""

import re
from collections.abc import Iterable
from typing import NamedTuple


class Wrapper(NamedTuple):
    #: The attribute that holds the model, which is the level that its keys gain.
    attribute: str
    #: What a message calls it.
    title: str
    #: The calls that make it, each with the class that it returns.
    makers: tuple[tuple[str, str], ...] = ()


WRAPPERS = (
    Wrapper(
        "module",
        "DataParallel",
        (("torch.nn.DataParallel", "DataParallel"), ("torch.nn.DistributedDataParallel", "DistributedDataParallel")),
    ),
    Wrapper("_orig_mod", "torch.compile", (("torch.compile", "OptimizedModule"),)),
    Wrapper("_forward_module", "Lightning Fabric"),
    Wrapper("_fsdp_wrapped_module", "FSDP"),
    Wrapper("_checkpoint_wrapped_module", "activation checkpointing"),
)
ATTRIBUTES = tuple(wrapper.attribute for wrapper in WRAPPERS)
#: Where each class of wrapper keeps the model. `watch/` imports nothing of ours, so a test holds its copy to this.
ATTRIBUTE_BY_CLASS = {class_name: wrapper.attribute for wrapper in WRAPPERS for _, class_name in wrapper.makers}

#: What a `PeftModel` puts before the keys of its base. `matching/peft_layout.py` has the rest of peft's names.
PEFT_PREFIX = "base_model.model."
#: Where a layer with an adapter keeps the layer that it replaced.
PEFT_BASE_LAYER = "base_layer"

_LEADING = re.compile(rf"(?:(?:{'|'.join(ATTRIBUTES)})\.)*")
#: Any model may call a child `module`, so only the private names are a wrapper's in the middle of a key.
_INNER = re.compile(rf"(?<![^.])(?:{'|'.join(name for name in ATTRIBUTES if name.startswith('_'))})\.")


def leading(name: str) -> str:
    """What wrappers have put before this name, such as `module._orig_mod.`."""
    match = _LEADING.match(name)
    return match[0] if match else ""


def shared_prefix(names: Iterable[str]) -> str:
    """What wrappers have put before all of these names."""
    return min(map(leading, names), key=len, default="")


def without_wrappers(name: str) -> str:
    """The name as the model alone has it."""
    return _INNER.sub("", name.removeprefix(leading(name)))
