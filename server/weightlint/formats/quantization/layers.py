"""Finding a checkpoint's quantized layers, and putting each one's weight in the place of its stored tensors."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from weightlint.formats import data
from weightlint.formats.checkpoint import Branch, Checkpoint, Node, Quantization, Tensor
from weightlint.formats.quantization.parts import WIDE_FLOATS, StoredLayer, Unreadable
from weightlint.formats.quantization.schemes import ACTIVATION_SCALES, SCHEMES, Parts, Scheme
from weightlint.formats.tree import flatten

_SCALE_ENDINGS = tuple({scheme.scale for scheme in SCHEMES})

#: By a stored tensor's name: the name and the tensor that take its place, or None to leave it out.
_Replacements = Mapping[str, tuple[str, Tensor] | None]


class QuantizedLayer(NamedTuple):
    scheme: Scheme
    #: What the names of its tensors begin with.
    prefix: str
    parts: Parts

    @property
    def codes_name(self) -> str:
        return self.prefix + self.scheme.codes

    @property
    def weight_name(self) -> str:
        return self.prefix + self.scheme.weight

    @property
    def names(self) -> list[str]:
        return [self.prefix + ending for ending in self.parts]


def quantized_layers(tensors: Mapping[str, Tensor]) -> list[QuantizedLayer]:
    """The layers that a row of `SCHEMES` describes."""
    scale_names = [name for name in tensors if name.endswith(_SCALE_ENDINGS)]
    layers: dict[str, QuantizedLayer] = {}
    for scheme in SCHEMES:
        for name in scale_names:
            if not name.endswith(scheme.scale):
                continue
            prefix = name.removesuffix(scheme.scale)
            codes = tensors.get(prefix + scheme.codes)
            if codes is None or codes.dtype not in scheme.code_dtypes:
                continue
            endings = (scheme.codes, scheme.scale, *scheme.extras)
            parts = {ending: tensors[prefix + ending] for ending in endings if prefix + ending in tensors}
            layers.setdefault(prefix + scheme.codes, QuantizedLayer(scheme, prefix, parts))
    return list(layers.values())


def marked(checkpoint: Checkpoint) -> Checkpoint:
    """With each layer's stored tensors saying what they are."""
    replacements = {}
    for layer in quantized_layers(checkpoint.tensors):
        for name, tensor in _marked_parts(layer, checkpoint):
            replacements[name] = name, tensor
    return _with_replacements(checkpoint, replacements)


def _marked_parts(layer: QuantizedLayer, checkpoint: Checkpoint) -> Iterator[tuple[str, Tensor]]:
    """A scale in a wide float stays readable: a NaN there spoils the weights."""
    scheme = layer.scheme
    for ending, tensor in layer.parts.items():
        is_codes = ending == scheme.codes
        weights = scheme.count_weights(tensor, layer.parts, _settings(checkpoint)) if is_codes else 0
        part = tensor._replace(quantization=Quantization(scheme.name, weights))
        if tensor.layout == "dense" and (is_codes or tensor.dtype not in WIDE_FLOATS):
            part = part._replace(layout="packed")
        yield layer.prefix + ending, part
    for ending in ACTIVATION_SCALES:
        if activation_scale := checkpoint.tensors.get(layer.prefix + ending):
            yield layer.prefix + ending, activation_scale._replace(quantization=Quantization(scheme.name, 0))


def with_weights(checkpoint: Checkpoint) -> Checkpoint:
    """With each layer that can be read as one tensor."""
    companions = {name: with_weights(companion) for name, companion in checkpoint.companions.items()}
    if companions != checkpoint.companions:
        checkpoint = replace(checkpoint, companions=companions)
    if checkpoint.parts and isinstance(checkpoint.root, Branch):
        return _pipeline_with_weights(checkpoint, checkpoint.root)
    replacements: dict[str, tuple[str, Tensor] | None] = {}
    with data.Reader() as reader:
        for layer in quantized_layers(checkpoint.tensors):
            if weight := _weight(layer, checkpoint, reader):
                replacements.update(dict.fromkeys(layer.names))
                replacements[layer.codes_name] = layer.weight_name, weight
    return _with_replacements(checkpoint, replacements)


def _pipeline_with_weights(pipeline: Checkpoint, root: Branch) -> Checkpoint:
    """Each component has a config of its own."""
    parts = {name: with_weights(part) for name, part in pipeline.parts.items()}
    if parts == pipeline.parts:
        return pipeline
    children = dict(root.children)
    children.update((name, part.root) for name, part in parts.items() if part.root)
    root = root._replace(children=children)
    return replace(pipeline, root=root, tensors=flatten(root), parts=parts)


def _weight(layer: QuantizedLayer, checkpoint: Checkpoint, reader: data.Reader) -> Tensor | None:
    scheme, parts = layer.scheme, layer.parts
    name_is_taken = layer.weight_name != layer.codes_name and layer.weight_name in checkpoint.tensors
    has_values = all(part.layout in ("dense", "packed") for part in parts.values())
    if scheme.read is None or name_is_taken or not has_values:
        return None
    try:
        return scheme.read(StoredLayer(parts[scheme.codes], parts[scheme.scale], parts, _settings(checkpoint), reader))
    except Unreadable:
        return None


def _settings(checkpoint: Checkpoint) -> Mapping[str, Any]:
    config = checkpoint.config or {}
    for section in config, config.get("text_config"):
        if isinstance(section, Mapping):
            settings = section.get("quantization_config") or section.get("compression_config")
            if isinstance(settings, dict):
                return settings
    return {}


def _with_replacements(checkpoint: Checkpoint, replacements: _Replacements) -> Checkpoint:
    def replaced(branch: Branch, prefix: str) -> Branch:
        children: dict[str | int, Node] = {}
        for key, child in branch.children.items():
            name = f"{prefix}{key}"
            if isinstance(child, Branch):
                children[key] = replaced(child, f"{name}.")
            elif name not in replacements or child is not checkpoint.tensors.get(name):
                children[key] = child
            elif replacement := replacements[name]:
                new_name, tensor = replacement
                children[key if new_name == name else new_name.removeprefix(prefix)] = tensor
        return branch._replace(children=children)

    if not replacements or not isinstance(checkpoint.root, Branch):
        return checkpoint
    root = replaced(checkpoint.root, "")
    return replace(checkpoint, root=root, tensors=flatten(root))
