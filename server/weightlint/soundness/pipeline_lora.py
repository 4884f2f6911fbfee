"""Whether a diffusers pipeline's `load_lora_weights` would take any of a LoRA's keys."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from weightlint.formats.checkpoint import Checkpoint
from weightlint.matching.target import Shape
from weightlint.matching.targets import builder, models
from weightlint.matching.targets.models import NotBuilt
from weightlint.wording import listed, quoted

#: How the keys begin that diffusers takes as they are. For these, nothing needs to be asked.
_COMPONENTS = ("transformer.", "unet.", "text_encoder.", "text_encoder_2.")


class Reception(NamedTuple):
    #: The components that can have a LoRA.
    components: tuple[str, ...]
    #: How many keys begin with the name of one, after the pipeline's own conversions.
    taken: int


def why_nothing_loads(lora: Checkpoint, pipeline_class: str) -> str | None:
    """None where some keys load, or where diffusers cannot be asked."""
    if not lora.tensors or any(name.startswith(_COMPONENTS) for name in lora.tensors):
        return None
    shapes = {name: tensor.shape for name, tensor in lora.tensors.items()}
    reception = builder.ask(_receive, {}, pipeline_class, shapes, libraries=("torch", "diffusers"))
    if isinstance(reception, NotBuilt) or reception.taken:
        return None
    first = min(lora.tensors)
    prefixes = listed((quoted(f"{component}.") for component in reception.components), last="or")
    return (
        f"{quoted(pipeline_class)} takes only keys that begin with {prefixes}, and these are like {quoted(first)}. "
        "diffusers only logs that, and the pipeline stays as it was. "
        "Save the LoRA with the pipeline's `save_lora_weights`, or rewrite it with `weightlint convert --to diffusers`."
    )


def _receive(_config: str, pipeline_class: str, shapes: Mapping[str, Shape]) -> Reception | NotBuilt:
    """Runs in the builder. Conversions read the alphas, so only those have values."""
    models.go_offline()
    import diffusers
    import torch

    diffusers.logging.set_verbosity(diffusers.logging.CRITICAL)
    state = {name: torch.empty(shape, device="meta") if shape else torch.tensor(1.0) for name, shape in shapes.items()}
    try:
        pipeline: Any = getattr(diffusers, pipeline_class)
        components = tuple(pipeline._lora_loadable_modules)
        converted = pipeline.lora_state_dict(state)
    except Exception as error:
        return NotBuilt(f"diffusers could not convert it ({type(error).__name__})")
    if not components:
        return NotBuilt("its pipeline does not say which components take a LoRA")
    keys = converted[0] if isinstance(converted, tuple) else converted
    prefixes = (*_COMPONENTS, *(f"{component}." for component in components))
    return Reception(components, sum(key.startswith(prefixes) for key in keys))
