"""Whether an adapter has learned anything. It needs no numpy, and a trained one shows in its first few bytes."""

from collections.abc import Iterator

from weightlint import adapters
from weightlint.formats import data
from weightlint.formats.checkpoint import Checkpoint, Tensor
from weightlint.records import Finding
from weightlint.runtime import progress
from weightlint.wording import counted

#: A module does nothing while any one of these tensors holds this value throughout.
_AT_REST = {
    **dict.fromkeys(("up", "down", "mid", "lora_E", "vera_lambda_b", "oft_R", "oft_blocks", "weight"), 0),
    **dict.fromkeys(("hada_w1_a", "hada_w1_b", "hada_w2_a", "hada_w2_b"), 0),
    **dict.fromkeys(("lokr_w1", "lokr_w1_a", "lokr_w1_b", "lokr_w2", "lokr_w2_a", "lokr_w2_b"), 0),
    "ia3_l": 1,
}
#: An untrained adapter is about half zeros, and reading them takes about a second at this size.
CHEAP_BYTES = 4 * 2**30
_WITHOUT_SIGN = bytes(range(128)) * 2


def untrained(checkpoint: Checkpoint, limit: float = CHEAP_BYTES) -> list[Finding]:
    """`untrained-adapter`, or nothing: also where the file is larger than `limit` or cannot be read."""
    modules = [module for module in adapters.modules(checkpoint) if any(_deciding(checkpoint, module))]
    if not modules or checkpoint.size > limit:
        return []
    try:
        with data.Reader() as reader:
            for done, module in enumerate(modules):
                if not any(_holds_only(reader, *pair) for pair in _deciding(checkpoint, module)):
                    return []
                progress.report("Reading the adapter", done, len(modules))
    except (data.NoData, OSError):
        return []
    subject = f"All {counted(len(modules), 'adapted module')} are" if modules[1:] else "The adapted module is"
    message = (
        f"{subject} as initialized, with no effect on the base model. The adapter was saved before a training step, "
        "or the copy that was trained is not the one that was saved."
    )
    return [Finding("untrained-adapter", "warning", message, checkpoint.path)]


def _deciding(checkpoint: Checkpoint, module: adapters.AdaptedModule) -> Iterator[tuple[Tensor, int]]:
    """AdaLoRA prunes some modules to nothing, and those tell nothing."""
    for role, value in _AT_REST.items():
        if role in module.tensors and (tensor := checkpoint.tensors[module.tensors[role]]).elements:
            yield tensor, value


def _holds_only(reader: data.Reader, tensor: Tensor, value: int) -> bool:
    corner = data.view(tensor, (range(1),) * len(tensor.shape))
    if reader.scalar(corner) != value:
        return False
    width = data.item_size(tensor.value_dtype)
    element = bytes(reader.read(corner)) if value else bytes(width)
    for chunk in reader.chunks(tensor, 2**18):
        content, expected = bytearray(chunk), element * (len(chunk) // width)
        if content != expected and not value and "float" in tensor.value_dtype:
            content[width - 1 :: width] = content[width - 1 :: width].translate(_WITHOUT_SIGN)  # -0 is zero too.
        if content != expected:
            return False
    return True
