"""Files that a folder lacks, and files that are left over in it and win in silence."""

import os
from collections.abc import Iterator
from dataclasses import replace

from weightlint.formats import data, names
from weightlint.formats.checkpoint import Checkpoint
from weightlint.formats.folder import read_model
from weightlint.matching import peft_layout
from weightlint.records import Finding, has_error
from weightlint.runtime import files
from weightlint.soundness import sampling
from weightlint.soundness.folder import ADAPTER_CONFIG, CONFIG, GENERATION_CONFIG, PIPELINE_INDEX, ModelFolder
from weightlint.wording import listed, quoted

_ADAPTER_STEM = "adapter_model"
#: The sets of weights that `from_pretrained` chooses among, as transformers, diffusers and peft name them.
_CANDIDATES = tuple(
    f"{stem}{suffix}{index}"
    for stem in ("model", "pytorch_model", "diffusion_pytorch_model", _ADAPTER_STEM)
    for suffix in (".safetensors", ".bin")
    for index in ("", ".index.json")
)
_COMPARED_TENSORS, _COMPARED_ROWS = 256, 3


def missing_config(folder: ModelFolder) -> Iterator[Finding]:
    """A module of one's own never had a config, so something else must show that `save_pretrained` wrote this."""
    entries, tensors = folder.entries, folder.weights.tensors
    stem = names.stem(folder.weights_name)
    if stem == _ADAPTER_STEM:
        if ADAPTER_CONFIG not in entries and any(name.startswith(peft_layout.PREFIX) for name in tensors):
            message = f"The folder has no `{ADAPTER_CONFIG}`, without which peft cannot load it. Copy that file too."
            yield folder.finding("missing-file", "warning", message)
        return
    if CONFIG in entries or stem not in ("model", "pytorch_model") or "trainer_state.json" in entries:
        return
    is_causal_model = "model.embed_tokens.weight" in tensors and "model.norm.weight" in tensors
    if GENERATION_CONFIG in entries or (is_causal_model and "tokenizer_config.json" in entries):
        yield _no_config(folder.path)


def _no_config(path: str) -> Finding:
    message = (
        f"The folder has no `{CONFIG}`, so `from_pretrained` cannot tell which model to build, and raises. "
        "Copy the file from where the weights were saved."
    )
    return Finding("missing-file", "error", message, path)


def missing_components(pipeline: ModelFolder) -> Iterator[Finding]:
    """`[null, null]` in the index is a component that was left out on purpose."""
    absent = []
    for name, component in pipeline.config.items():
        is_component = isinstance(component, list) and len(component) == 2
        is_named = is_component and all(isinstance(word, str) for word in component) and not name.startswith("_")
        if is_named and not pipeline.disk.entries(pipeline.join(name)):
            absent.append(name)
    if absent:
        message = (
            f"The pipeline names {listed(map(quoted, absent))}, but has no such folder, so `from_pretrained` raises. "
            "Download or copy it too, or pass the component to the call."
        )
        yield pipeline.finding_in(PIPELINE_INDEX, absent[:1], "missing-file", "error", message)
    for part in pipeline.weights.parts.values():
        if part.tensors and not pipeline.disk.is_file(os.path.join(part.path, CONFIG)):
            yield _no_config(part.path)


def weighed(finding: Finding) -> Finding:
    """A stale index is no error where `from_pretrained` takes a single file first. Other loaders still trip on it."""
    single = finding.path.removesuffix(".index.json")
    if finding.code == "stale-index" and single != finding.path and files.is_file(single):
        return replace(finding, severity="warning")
    return finding


def leftover_adapter(folder: ModelFolder) -> Iterator[Finding]:
    """For a whole model's folder. With peft installed, `from_pretrained` obeys an adapter's config in it."""
    adapter_config = folder.read_json(ADAPTER_CONFIG)
    if adapter_config is None:
        return
    if not any(names.stem(name) == _ADAPTER_STEM for name in folder.entries):
        message = (
            f"`{ADAPTER_CONFIG}` is left beside the whole model. With peft installed, `from_pretrained` looks for that "
            "adapter's weights, and raises. Delete the file."
        )
        yield folder.finding_in(ADAPTER_CONFIG, [], "shadowed-weights", "warning", message)
    elif not _is_its_own_base(folder, adapter_config.get("base_model_name_or_path")):
        message = (
            f"An adapter lies beside the whole model in {quoted(folder.weights_name)}. With peft installed, "
            "`from_pretrained` puts it on top in silence, so a merged model gets the update twice. "
            "If the weights are merged, move the adapter's files to another folder."
        )
        yield folder.finding("shadowed-weights", "warning", message)


def _is_its_own_base(folder: ModelFolder, base: object) -> bool:
    """Whether the adapter was trained on the very weights beside it."""
    if not isinstance(base, str) or not base:
        return False
    return base == "." or names.display_name(base.rstrip("/")) == names.display_name(folder.path)


def shadowed_copies(folder: ModelFolder) -> Iterator[Finding]:
    picked = folder.weights_name
    is_adapter = names.stem(picked) == _ADAPTER_STEM
    for name in _CANDIDATES:
        is_rival = name in folder.entries and name != picked and name.startswith(_ADAPTER_STEM) == is_adapter
        if not is_rival or picked not in _CANDIDATES:
            continue
        other = read_model(folder.join(name), folder.disk)
        if has_error(other.findings) or not (difference := _difference(folder.weights, other)):
            continue
        message = (
            f"{quoted(picked)} and {quoted(name)} hold different weights, as in {quoted(difference)}. "
            f"`from_pretrained` takes {quoted(picked)} in silence, whichever is newer. Delete the outdated one."
        )
        yield folder.finding("shadowed-weights", "warning", message)
        return


def _difference(first: Checkpoint, second: Checkpoint) -> str | None:
    """A tensor that tells the two apart. Equal copies may differ in their keys, as in a tied head."""
    shared = sorted(first.tensors.keys() & second.tensors.keys())
    with data.Reader() as reader:
        for name in sampling.spread(shared, _COMPARED_TENSORS):
            if sampling.differ(reader, first.tensors[name], second.tensors[name], _COMPARED_ROWS):
                return name
    return None
