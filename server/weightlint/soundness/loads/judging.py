"""Whether a folder's weights load under its own config: by its library where that can be had, and else by headers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from weightlint.formats import names
from weightlint.matching.target import Shape
from weightlint.matching.targets import builder
from weightlint.matching.targets.models import NotBuilt
from weightlint.soundness.folder import ModelFolder
from weightlint.soundness.loads import by_diffusers, by_headers, by_transformers, quantization, saving
from weightlint.soundness.loads.explanation import explain
from weightlint.soundness.loads.outcome import Rehearsal
from weightlint.soundness.verdict import JudgedLoad, Verdict

_OWN_CODE = "it has code of its own, which weightlint never runs"
_LIBRARY_STEMS = ("model", "pytorch_model", "diffusion_pytorch_model")


class Judgment(NamedTuple):
    verdict: Verdict
    rehearsal: Rehearsal | None = None


def is_for_a_library(folder: ModelFolder) -> bool:
    """Whether its config is one of transformers or diffusers, and its weights have a name that those look for."""
    name = folder.weights_name
    is_looked_for = names.stem(name) in _LIBRARY_STEMS and name.endswith((".safetensors", ".bin", ".json"))
    if not is_looked_for and name != folder.config.get("transformers_weights"):
        return False
    return any(isinstance(folder.config.get(key), str) for key in ("model_type", "_class_name"))


def judge(folder: ModelFolder, build: bool) -> Judgment:
    tensors = folder.weights.tensors
    if cause := saving.from_names(tensors):
        return _by_headers(folder, Verdict.of(cause.finding(folder.path)), "they show the fault")
    if finding := quantization.mismatch(folder):
        return _by_headers(folder, Verdict.of(finding), "they show the fault")

    rehearsal = rehearse(folder, build, "AutoModel" if _is_sentence_encoder(folder) else "")
    if isinstance(rehearsal, NotBuilt):
        return _without_library(folder, rehearsal.reason)
    is_quantized = quantization.is_declared(folder)
    if is_quantized:  # Scales of activations and of the cache are the quantizer's to load.
        rehearsal = _without_scales(rehearsal)
    outcome = rehearsal.outcome
    doubt = _doubt(folder, rehearsal)
    if is_quantized and outcome.missing and outcome.unexpected:
        doubt = "its quantizer names the layers in its own way"
    if "auto_map" in folder.config and not rehearsal.is_named_class:
        return _without_library(folder, doubt)
    verdict = explain(folder, rehearsal, is_sure=not doubt)
    if doubt and not verdict.findings and not outcome.fills_the_model:
        return _without_library(folder, doubt)
    load = JudgedLoad(folder.path, folder.weights_name, rehearsal.class_name, rehearsal.library)
    return Judgment(verdict + Verdict(loads=(load,)), rehearsal)


def rehearse(folder: ModelFolder, build: bool, class_name: str = "") -> Rehearsal | NotBuilt:
    """The library's answer, for the class that the config names unless another is given."""
    tensors = folder.weights.tensors
    if folder.weights.metadata.get("format") == "mlx":
        return NotBuilt("it is in MLX's layout")
    if quantization.is_declared(folder) and any(map(quantization.hides_its_shape, tensors.values())):
        return NotBuilt("its quantized layers do not show their shapes")
    config = quantization.without_quantization(folder.config)
    shapes = {name: tensors[name].shape for name in sorted(tensors)}
    if isinstance(config.get("model_type"), str) and "_class_name" not in config:
        return builder.ask(by_transformers.rehearse, config, shapes, class_name, build=build)
    if not isinstance(config.get("_class_name"), str):
        return NotBuilt("its config names no model")
    return builder.ask(by_diffusers.rehearse, config, shapes, class_name, libraries=("torch", "diffusers"), build=build)


def _is_sentence_encoder(folder: ModelFolder) -> bool:
    """sentence-transformers loads the bare model under its pooling layer, whatever head `architectures` names."""
    if "modules.json" not in folder.entries:
        return False
    try:
        with folder.disk.open_binary(folder.join("modules.json")) as file:
            return b'.Pooling"' in file.read(2**16)
    except OSError:
        return False


def _doubt(folder: ModelFolder, rehearsal: Rehearsal) -> str:
    """Why the model that was built may not be the one that the weights are meant for."""
    if "auto_map" in folder.config:
        return _OWN_CODE
    if folder.config.get("architectures") and not rehearsal.is_named_class:
        return "its `architectures` names no class of transformers"
    return ""


def _without_scales(rehearsal: Rehearsal) -> Rehearsal:
    outcome = rehearsal.outcome
    unexpected = tuple(name for name in outcome.unexpected if "scale" not in name and "zero_point" not in name)
    return replace(rehearsal, outcome=outcome._replace(unexpected=unexpected))


def _without_library(folder: ModelFolder, reason: str) -> Judgment:
    tensors = folder.weights.tensors
    if "auto_map" in folder.config and reason != builder.NOT_YET.reason:
        reason = _OWN_CODE
    cause = saving.wrapped(tensors)
    if cause is None and by_headers.knows(folder.config):
        cause = saving.unmerged(tensors)
    if cause:
        return _by_headers(folder, Verdict.of(cause.finding(folder.path)), reason)
    rehearsal = by_headers.rehearse(folder.config, _plain_shapes(folder))
    if rehearsal is None:
        return _by_headers(folder, Verdict(), reason)
    return _by_headers(folder, explain(folder, rehearsal, is_sure=True), reason)._replace(rehearsal=rehearsal)


def _plain_shapes(folder: ModelFolder) -> Mapping[str, Shape | None]:
    shapes: dict[str, Shape | None] = {}
    for name, tensor in folder.weights.tensors.items():
        shapes[name] = None if quantization.hides_its_shape(tensor) else tensor.shape
    return shapes


def _by_headers(folder: ModelFolder, verdict: Verdict, reason: str) -> Judgment:
    return Judgment(verdict + Verdict(loads=(JudgedLoad(folder.path, folder.weights_name, reason=reason),)))
