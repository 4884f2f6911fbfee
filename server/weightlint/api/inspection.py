"""`inspect`: what a weight file, shard index or model folder holds."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import islice
from typing import NamedTuple

from weightlint import adapters, formats
from weightlint.adapters import Adapter
from weightlint.api.members import Member
from weightlint.formats.architecture import Architecture, architecture
from weightlint.formats.checkpoint import Branch, Checkpoint, Format, Node, Plain, Sharding, Tensor
from weightlint.formats.coverage import why_unread
from weightlint.formats.names import display_name
from weightlint.formats.shares import Share, Tally
from weightlint.formats.training import Training, kind_of, training
from weightlint.memory import Memory
from weightlint.records import Finding, UsageError
from weightlint.runtime import files
from weightlint.runtime.cache import cached
from weightlint.tokenizer import is_tokenizer_folder
from weightlint.wording import counted, file_size, listed, parameters, shape_text, short_dtype

_MOST_KEYS = 50


@dataclass(frozen=True)
class TensorInfo:
    name: str
    dtype: str
    shape: tuple[int, ...]
    #: The earlier name of the same tensor.
    tied_to: str | None = None
    #: The scheme of the quantized layer whose codes or scales it holds.
    quantization: str | None = None


@dataclass(frozen=True)
class TopLevelKey:
    name: str
    #: Its value, or what it holds: `3`, `dict of 39 tensors`.
    text: str


@dataclass(frozen=True)
class Inspection:
    path: str
    #: `Model`, `LoRA adapter`, `Training checkpoint` and the like.
    kind: str
    format: Format | None
    tensor_count: int
    #: The elements of all tensors. One with several names counts once, and a quantized layer by its weights.
    parameter_count: int
    #: The later names of such tensors.
    tied_count: int
    #: The bytes of the weight files.
    size: int
    files: tuple[str, ...]
    #: Both have the largest first.
    dtypes: list[Share]
    parts: list[Share]
    #: Empty for a plain state dict. `summarize` gives only the first 50.
    top_level: list[TopLevelKey]
    architecture: Architecture | None
    training: Training | None
    adapter: Adapter | None
    has_tokenizer: bool
    #: What `torch.load(weights_only=True)` would have to be allowed.
    refused_globals: tuple[str, ...]
    metadata: Mapping[str, str]
    findings: tuple[Finding, ...]
    tensors: list[TensorInfo] | None = None
    #: How many tensors do not hold the values that their dtype and shape suggest, by reason.
    unread: Mapping[str, int] | None = None
    sharding: Sharding | None = None
    #: How many tensors the files store, where quantized layers make those others than the listed ones.
    stored_count: int | None = None
    memory: Memory | None = None
    #: For a folder of several models or checkpoints.
    models: list[Member] | None = None


def inspect(
    path: files.AnyPath, filter: str | None = None, *, stored: bool = False, context: int | None = None, batch: int = 1
) -> Inspection:
    """`filter` is a glob that the listed tensors' names must match; the counts cover all of them.

    A quantized layer is one tensor, as the model sees it. With `stored`, its codes and scales are listed instead.
    With `context`, it gives the memory for `batch` sequences of so many tokens.
    """
    if context is None and batch != 1:
        raise UsageError("`--batch` only serves `--context`: give the number of tokens too.")
    summary, checkpoint, tied = _survey(os.fspath(path), stored)
    listing = [
        TensorInfo(name, tensor.dtype, tensor.shape, tied.get(name), _scheme(tensor))
        for name, tensor in checkpoint.tensors.items()
        if filter is None or fnmatchcase(name, filter)
    ]
    memory = None if context is None else _memory(checkpoint, context, batch)
    summary = replace(summary, tensors=listing, top_level=_top_level(checkpoint, None), memory=memory)
    return _with_models(summary, checkpoint) if _may_hold_models(checkpoint) else summary


def _may_hold_models(checkpoint: Checkpoint) -> bool:
    """Asked first, to spare a model its walk and the imports."""
    if checkpoint.path.startswith(formats.HUB_SCHEME) or not files.is_dir(checkpoint.path):
        return False
    return not checkpoint.config or any(name[-1].isdigit() for name in files.entries(checkpoint.path))


def _with_models(summary: Inspection, checkpoint: Checkpoint) -> Inspection:
    from weightlint.api import collection

    models = collection.members(collection.member_paths(checkpoint))
    if not models:
        return summary
    if summary.format and formats.is_model_folder(checkpoint.path):
        return replace(summary, models=models)
    kind = "Training run" if collection.is_run(models) else "Collection"
    findings = tuple(finding for model in models for finding in model.findings)
    return replace(summary, kind=kind, size=sum(model.size for model in models), findings=findings, models=models)


def memory_needed(path: files.AnyPath, context: int, batch: int) -> Memory:
    return _memory(_survey(os.fspath(path), False).checkpoint, context, batch)


def _memory(checkpoint: Checkpoint, context: int, batch: int) -> Memory:
    from weightlint.memory.estimating import estimate

    return estimate(checkpoint, context, batch)


def _scheme(tensor: Tensor) -> str | None:
    return tensor.quantization.scheme if tensor.quantization else None


def summarize(path: files.AnyPath) -> Inspection:
    """Without `tensors`."""
    return _survey(os.fspath(path), False).summary


class _Survey(NamedTuple):
    summary: Inspection
    checkpoint: Checkpoint
    tied: Mapping[str, str]


def _survey(path: str, stored: bool) -> _Survey:
    if not path.startswith(formats.HUB_SCHEME):
        return _kept_survey(formats.existing(path), stored)
    survey = _take_survey(path, stored)
    for finding in survey.summary.findings:
        if finding.code == "missing-file":
            raise UsageError(finding.message)
    return survey


def _take_survey(path: str, stored: bool) -> _Survey:
    as_stored = formats.read(path)
    main = as_stored if stored else formats.dequantized(as_stored)
    checkpoint = formats.bundled(main)
    tally = Tally(checkpoint.tensors)
    summary = _summary(checkpoint, main, tally)
    if stored:  # Codes that can be decoded are not unread, however they are listed.
        summary = replace(summary, unread=_unread_counts(formats.bundled(formats.dequantized(as_stored))) or None)
    elif main is not as_stored:
        summary = replace(summary, stored_count=len(formats.bundled(as_stored).tensors))
    return _Survey(summary, checkpoint, tally.tied)


_kept_survey = cached(16)(_take_survey)


def _summary(checkpoint: Checkpoint, main: Checkpoint, tally: Tally) -> Inspection:
    adapter = adapters.detect(main)
    findings = (*checkpoint.findings, *adapters.findings(main))
    dtypes, progress = tally.by_dtype(), training(checkpoint, tally)
    return Inspection(
        path=checkpoint.path,
        kind=adapters.kind(adapter) if adapter else kind_of(checkpoint, progress),
        format=checkpoint.format,
        tensor_count=len(checkpoint.tensors),
        parameter_count=sum(share.parameter_count for share in dtypes),
        tied_count=len(tally.tied),
        size=checkpoint.size,
        files=checkpoint.files,
        dtypes=dtypes,
        parts=_adapter_parts(main, tally) if adapter else tally.by_part(checkpoint),
        top_level=_top_level(checkpoint, _MOST_KEYS),
        architecture=None if adapter else architecture(checkpoint),
        training=progress,
        adapter=adapter,
        has_tokenizer=is_tokenizer_folder(checkpoint.path) or _has_vocabulary(checkpoint),
        refused_globals=checkpoint.refused_globals,
        metadata=checkpoint.metadata,
        findings=findings,
        unread=_unread_counts(checkpoint) or None,
        sharding=checkpoint.sharding,
    )


def _has_vocabulary(checkpoint: Checkpoint) -> bool:
    is_local = not checkpoint.path.startswith(formats.HUB_SCHEME)
    return checkpoint.is_gguf and is_local and "tokenizer.ggml.tokens" in checkpoint.metadata


def _unread_counts(checkpoint: Checkpoint) -> dict[str, int]:
    """A quantized type of its own, such as `Q4_K`, already says what it is."""
    misleading = (tensor for tensor in checkpoint.tensors.values() if tensor.layout not in ("dense", "quantized"))
    return dict(Counter(filter(None, map(why_unread, misleading))))


def _adapter_parts(main: Checkpoint, tally: Tally) -> list[Share]:
    """Its names have no dots to split at, or one long prefix, so it goes by what is adapted."""
    labels = {
        name: module.component or "adapter" for module in adapters.modules(main) for name in module.tensors.values()
    }
    return tally.by(
        lambda name: labels.get(name) or ("saved whole" if name in main.tensors else name.partition(".")[0])
    )


def _top_level(checkpoint: Checkpoint, most: int | None) -> list[TopLevelKey]:
    root = checkpoint.root
    if not isinstance(root, Branch) or checkpoint.parts or checkpoint.companions:
        return []
    if all(isinstance(child, Tensor) for child in root.children.values()):
        return []
    return [TopLevelKey(str(key), _held(child)) for key, child in islice(root.children.items(), most)]


def _held(node: Node) -> str:
    if isinstance(node, Plain):
        return node.text
    if isinstance(node, Tensor):
        return f"{short_dtype(node.dtype)} {shape_text(node.shape)}"
    if count := len(formats.flatten(node)):
        return f"{node.type_name} of {counted(count, 'tensor')}"
    return f"{node.type_name} of {counted(len(node.children), 'item')}"


def headline(summary: Inspection) -> str:
    """`272 tensors · 134.5M parameters · bf16 · 269.1 MB`."""
    shards = f" in {len(summary.files):,} files" if len(summary.files) > 1 else ""
    size = file_size(summary.size) + shards
    if not summary.tensor_count:
        return f"It holds no tensors · {size}" if summary.format else size * bool(summary.files)
    dtypes = listed(short_dtype(share.name) for share in summary.dtypes)
    return " · ".join([counted(summary.tensor_count, "tensor"), parameters(summary.parameter_count), dtypes, size])


def facts(summary: Inspection) -> Iterator[tuple[str, str]]:
    """A label and a line for each thing worth saying after the headline. The lines hold text from the file."""
    if summary.adapter:
        yield "Adapter", adapters.describe(summary.adapter)
    if summary.architecture:
        yield "Architecture", str(summary.architecture)
    if summary.training:
        yield "Training", str(summary.training)
    if summary.sharding:
        yield "Sharded", str(summary.sharding)
    if summary.stored_count:
        yield "Quantized", f"stored as {counted(summary.stored_count, 'tensor')}, with the codes and scales"
    if summary.unread:
        yield "Not read", listed(f"{counted(count, 'tensor')} ({why})" for why, count in summary.unread.items())
    if summary.tied_count:
        yield "Tied", f"{counted(summary.tied_count, 'tensor is', 'tensors are')} the same as another, and counted once"
    if len(summary.files) > 1 and summary.format != "sharded" and not (summary.architecture or summary.sharding):
        yield "Files", listed(map(display_name, summary.files))
    if summary.has_tokenizer:
        yield "Tokenizer", "in the file" if "tokenizer.ggml.tokens" in summary.metadata else "in the same folder"


def share_text(shares: Sequence[Share], limit: int = 4) -> str:
    """`model.layers 79%, model.embed_tokens 21%`."""
    total = sum(share.parameter_count for share in shares) or 1
    return listed((f"{share.name} {whole_percent(share.parameter_count / total)}" for share in shares), limit)


def whole_percent(part: float) -> str:
    return "<1%" if 0 < part < 0.005 else ">99%" if 0.995 <= part < 1 else f"{part:.0%}"
