"""Loading and saving for your own program, on real torch, that never fail in silence."""

import os
import pickle
import warnings
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, overload

import torch
from safetensors.torch import load_file, save_file

from weightlint.api.fitting import Pair, read_source
from weightlint.formats import limits, writing
from weightlint.formats.checkpoint import Checkpoint
from weightlint.formats.names import SAFETENSORS_SUFFIXES, TORCH_SUFFIXES, UNFROZEN_WEIGHTS
from weightlint.matching.comparison import keys_of
from weightlint.matching.key_rules import apply, parse
from weightlint.matching.key_templates import summary
from weightlint.matching.peft import bundle
from weightlint.matching.peft_layout import plain_name
from weightlint.matching.repair.diagnosis import diagnose
from weightlint.matching.report import Fit
from weightlint.matching.target import Target
from weightlint.matching.targets.hooks import with_hooks
from weightlint.matching.targets.models import describe, ties_in
from weightlint.records import UsageError, WeightlintError, serious
from weightlint.runs import in_process
from weightlint.runs.report import RunReport
from weightlint.runtime import files
from weightlint.runtime.files import AnyPath
from weightlint.wording import quoted

__all__ = [
    "LoadError",
    "LoadWarning",
    "load_adapted",
    "load_config",
    "load_weights",
    "save_weights",
    "select_device",
    "watch",
]

T = TypeVar("T")

_RULES_SHOWN = 12


class LoadError(WeightlintError, RuntimeError):
    """The weights were not loaded, and the model is as it was."""

    def __init__(self, message: str, report: Fit | None = None) -> None:
        super().__init__(message)
        self.report = report


class LoadWarning(UserWarning):
    """The load went ahead, but the model may not be the one that was saved."""


def load_weights(model: torch.nn.Module, path: AnyPath, rules: Iterable[str] = (), strict: bool = True) -> Fit:
    """Loads a weight file, shard index or model folder, after `rules`. A tied weight is needed under one name only.

    With `strict` off, keys may be missing or unexpected. A wrong shape raises even then, as does loading nothing.
    """
    target = _target(model)
    state, report = _prepared(model, path, rules, target)
    if not report.fits and (strict or _raises(report) or not report.matched):
        raise LoadError(_explanation(f"{quoted(path)} does not fit {target.class_name}", report), report)
    if len(report.missing) > len(report.tied):
        warnings.warn(_explanation(f"{quoted(path)} fills only part of {target.class_name}", report), LoadWarning, 2)
    _fill(model, state, target)
    return report


def load_adapted(model: torch.nn.Module, base: AnyPath, adapter: AnyPath, rules: Iterable[str] = ()) -> Any:
    """Loads the base weights, the peft adapter and its folder's `unfrozen_weights.pth`, and returns the PeftModel.

    The base may lack what the adapter's folder supplies. All three are checked before the model is touched.
    """
    from peft import PeftModel

    target = _target(model)
    folder = (os.path.dirname(adapter) or ".") if files.is_file(adapter) else adapter
    checkpoint = _fitting_adapter(folder, target)
    companion = checkpoint.companions.get(UNFROZEN_WEIGHTS)
    unfrozen = bundle.unfrozen_state(_read(companion)) if companion else {}
    supplied = {*unfrozen, *filter(None, map(plain_name, checkpoint.tensors))} & target.shapes.keys()
    _fill(model, _fitting_base(model, base, rules, target, supplied), target)
    adapted = PeftModel.from_pretrained(model, os.path.expanduser(folder), torch_device="cpu")
    places = ((name, plain_name(name)) for name in model.state_dict())
    model.load_state_dict({name: unfrozen[plain] for name, plain in places if plain in unfrozen}, strict=False)
    return adapted


def save_weights(model: torch.nn.Module, path: AnyPath) -> None:
    """Writes a .safetensors, or torch's format for a name such as .pt. An older file stays until the new is whole."""
    destination = Path(path).expanduser()
    if not destination.name.lower().endswith((*SAFETENSORS_SUFFIXES, *TORCH_SUFFIXES)):
        raise UsageError(f"{quoted(path)} does not say which format to write. End it in `.safetensors` or `.pt`.")
    destination.parent.mkdir(parents=True, exist_ok=True)
    with writing.atomically(destination.resolve(), replace=True) as draft:
        if destination.name.lower().endswith(TORCH_SUFFIXES):
            torch.save(model.state_dict(), draft)
        else:
            _save_safetensors(model, draft)
        with open(draft, "ab") as file:
            os.fsync(file.fileno())


def watch() -> RunReport:
    """From here on, says at each model's first use which of its parameters got their values from a file.

    It is `weightlint run` for a notebook. The `loads` and `findings` of the result grow as models are used.
    """
    return in_process.start()


def select_device() -> torch.device:
    """CUDA, then Apple's MPS, then the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu")


@overload
def load_config(path: AnyPath, schema: None = None) -> Any: ...
@overload
def load_config(path: AnyPath, schema: type[T]) -> T: ...
def load_config(path: AnyPath, schema: Any = None) -> Any:
    """An OmegaConf file with its interpolations resolved; given a dataclass, a validated instance of it."""
    import yaml
    from omegaconf import DictConfig, OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    limits.check_config_size(config_file := files.existing(path))
    text, key = files.read_text(config_file), ""
    try:
        config = OmegaConf.create(text)
        if schema is None:
            OmegaConf.to_container(config, resolve=True)  # Its errors name the key; those of `resolve` may not.
            OmegaConf.resolve(config)
            return config
        if not isinstance(config, DictConfig):
            raise WeightlintError(f"{quoted(path)} holds a list, not the fields of {quoted(schema.__name__)}.")
        merged = OmegaConf.structured(schema)
        for key in map(str, config):  # One at a time, since OmegaConf does not always say which is at fault.
            merged = OmegaConf.merge(merged, OmegaConf.masked_copy(config, key))
        return OmegaConf.to_object(merged)
    except OmegaConfBaseException as error:
        where = f" at {quoted(error.full_key or key)}" if error.full_key or key else ""
        raise WeightlintError(f"{quoted(path)} is wrong{where}: {str(error).splitlines()[0]}") from None
    except yaml.YAMLError as error:
        raise WeightlintError(f"{quoted(path)} is not valid YAML: {error}") from None


def _target(model: torch.nn.Module) -> Target:
    if hollow := [name for name, parameter in model.named_parameters() if parameter.is_meta]:
        raise LoadError(f"{summary(hollow)} is on the meta device, where no values can land. Build it on another.")
    return describe(model)


def _sound(path: AnyPath) -> Checkpoint:
    checkpoint = read_source(path)
    if faults := [finding.message for finding in checkpoint.findings if finding.severity == "error"]:
        raise LoadError(" ".join(faults), Fit(False, findings=list(checkpoint.findings)))
    return checkpoint


def _raises(report: Fit) -> bool:
    """Whether torch would raise even with `strict=False`, and leave the model half loaded."""
    return bool(report.shape_mismatches or report.unloadable)


def _prepared(
    model: torch.nn.Module, path: AnyPath, rules: Iterable[str], target: Target
) -> tuple[Mapping[str, Any], Fit]:
    given, checkpoint = parse(rules), _sound(path)
    saved = _read(checkpoint)
    applied = apply(given, saved)
    state = OrderedDict(applied.entries)
    if not given and hasattr(saved, "_metadata"):  # The modules' versions, by which some read their keys.
        state._metadata = saved._metadata  # type: ignore[attr-defined]
    keys = keys_of(state)
    target = with_hooks(target, model, keys, getattr(state, "_metadata", None))
    report = diagnose(keys, target).report(checkpoint.path, given)
    return state, replace(report, findings=[*applied.findings(checkpoint.path), *report.findings])


def _fitting_adapter(folder: AnyPath, target: Target) -> Checkpoint:
    checkpoint = _sound(folder)
    if checkpoint.adapter_config is None:
        raise LoadError(f"{quoted(folder)} has no `adapter_config.json`, so peft cannot load it.")
    if not (report := Pair(checkpoint, target).report()).fits:
        raise LoadError(_explanation(f"The adapter {quoted(folder)} does not fit {target.class_name}", report), report)
    return checkpoint


def _fitting_base(
    model: torch.nn.Module, path: AnyPath, rules: Iterable[str], target: Target, supplied: set[str]
) -> dict[str, Any]:
    """What is `supplied` later, such as a resized embedding, may be absent from the base, or of another shape."""
    shapes = {**target.shapes, **dict.fromkeys(supplied)}
    state, report = _prepared(model, path, rules, replace(target, shapes=shapes, optional=target.optional | supplied))
    if _raises(report) or not report.matched or len(report.missing) > len(report.tied):
        raise LoadError(_explanation(f"The base {quoted(path)} does not fit {target.class_name}", report), report)
    if report.unexpected:
        warnings.warn(_explanation(f"Part of the base {quoted(path)} is not used", report), LoadWarning, 3)
    return {name: value for name, value in state.items() if name not in supplied or value.shape == target.shapes[name]}


def _read(checkpoint: Checkpoint) -> Any:
    parts = [_read_file(read_source(file)) for file in checkpoint.files]
    return parts[0] if len(parts) == 1 else {name: value for part in parts for name, value in part.items()}


def _read_file(file: Checkpoint) -> Any:
    if file.format == "safetensors":
        return load_file(file.path)
    remedy = "`weightlint convert` writes its tensors to a .safetensors, and runs nothing."
    if file.format not in ("torch-zip", "torch-legacy"):
        raise LoadError(f"{quoted(file.path)} is a {file.format} file, not a state dict. {remedy}")
    try:
        with files.open_binary(file.path) as stream:  # Given a name, torch would go by its extension.
            return torch.load(stream, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        what = summary(file.refused_globals) or "an object"
        raise LoadError(f"{quoted(file.path)} holds {what}, which `weights_only=True` refuses. {remedy}") from error


def _fill(model: torch.nn.Module, state: Mapping[str, Any], target: Target) -> None:
    for tie in target.ties:
        values = [state[name] for name in tie if name in state]
        if any(not torch.equal(values[0], other) for other in values[1:]):
            message = f"The model ties {summary(tie)}, but the checkpoint has different values for them. One is lost."
            warnings.warn(message, LoadWarning, 3)
    model.load_state_dict(state, strict=False)


def _explanation(lead: str, report: Fit) -> str:
    lines = [f"{lead}: {report.counts()}.", *(one.message for one in serious(report.findings))]
    if rules := list(report.suggested_rules):
        given = f"rules={rules!r}" if len(rules) <= _RULES_SHOWN else f"the report's {len(rules):,} `suggested_rules`"
        lines.append(f"It fits with {given}." if report.fits_with_rules else f"Part of it is fixed by {given}.")
    return "\n".join(lines)


def _save_safetensors(model: torch.nn.Module, path: Path) -> None:
    state = model.state_dict()
    if others := [name for name, value in state.items() if not torch.is_tensor(value)]:
        raise WeightlintError(f"A .safetensors holds tensors only, not {summary(others)}. Save to a `.pt` instead.")
    # As safetensors' own `save_model` does, the metadata says which name stands for each that is left out.
    twins = {name: tie[0] for tie in ties_in(state) for name in tie[1:]}
    tensors, storages = {}, set()
    for name, value in state.items():
        if name not in twins:
            storage = (value.device, value.untyped_storage().data_ptr())
            tensors[name] = (value.clone() if storage in storages else value).contiguous()
            storages.add(storage)
    path.touch()
    mode = path.stat().st_mode  # safetensors makes its files private, whatever the umask says.
    save_file(tensors, path, twins | {"format": "pt"})
    path.chmod(mode)
