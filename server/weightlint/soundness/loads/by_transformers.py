"""transformers' own loading code, run on tensors without values. It imports torch, so it runs in the builder."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any

from weightlint.matching.comparison import ShapeMismatch, compare
from weightlint.matching.pretrained import as_loaded, saved_form
from weightlint.matching.target import Shape, Target
from weightlint.matching.targets import models
from weightlint.matching.targets.models import NotBuilt
from weightlint.soundness.loads import study
from weightlint.soundness.loads.outcome import Outcome, Rehearsal


def rehearse(config_text: str, shapes: Mapping[str, Shape], class_name: str) -> Rehearsal | NotBuilt:
    """`class_name` overrules the class that the config names."""
    models.go_offline()
    import transformers

    config = json.loads(config_text)
    library = f"transformers {transformers.__version__}"
    named = class_name or _named_class(config)
    model = models.build_on_meta(config, named or "AutoModel")
    trial = partial(_trial, shapes, named or "AutoModel")
    if isinstance(model, NotBuilt):
        if not model.is_rejected:
            return model
        refused = Rehearsal(Outcome(rejection=model.reason), named, library, bool(named))
        return study.with_causes(refused, config, config, shapes, Target({}), trial)
    try:
        target = models.describe(model)
        defaults = json.loads(model.config.to_json_string(use_diff=False))
        embedding, head, ties_head = _token_layers(model, target, shapes)
        outcome = _load(model, shapes)
    except Exception as error:
        return models.failure(error, blames_config=False)
    rehearsal = Rehearsal(
        outcome, target.class_name, library, bool(named), embedding=embedding, head=head, ties_head=ties_head
    )
    return study.with_causes(rehearsal, config, defaults, shapes, target, trial)


def _named_class(config: Mapping[str, Any]) -> str:
    """The config's `architectures[0]`, if that is a class of transformers for this model type."""
    import transformers

    named = config.get("architectures")
    if not isinstance(named, list) or not named or not isinstance(named[0], str):
        return ""
    try:
        model_class = getattr(transformers, named[0])
        is_for_this_type = model_class.config_class.model_type == config["model_type"]
    except (AttributeError, ImportError, RuntimeError):
        return ""
    return named[0] if is_for_this_type else ""


def _trial(shapes: Mapping[str, Shape], class_name: str, config: Mapping[str, Any]) -> Outcome:
    model = models.build_on_meta(config, class_name)
    if isinstance(model, NotBuilt):
        return Outcome(rejection=model.reason)
    try:
        return _load(model, shapes)
    except Exception as error:
        return Outcome(rejection=str(error) or type(error).__name__)


def _load(model: Any, shapes: Mapping[str, Shape]) -> Outcome:
    """The steps of `from_pretrained` that decide about keys. They use up the model."""
    import torch

    try:
        from transformers.conversion_mapping import get_model_conversion_mapping
        from transformers.core_model_loading import convert_and_load_state_dict_in_model
        from transformers.modeling_utils import LoadStateDictConfig
    except ImportError:
        return _load_before_version_5(model, shapes)
    from transformers.utils import logging

    logging.disable_progress_bar()
    own = model.state_dict(keep_vars=True)
    ties = models.ties_in(own)
    state = {name: torch.empty(shape, device="meta") for name, shape in shapes.items()}
    options = LoadStateDictConfig(device_map={"": "meta"}, weight_mapping=get_model_conversion_mapping(model))
    report, _ = convert_and_load_state_dict_in_model(model=model, state_dict=state, load_config=options)
    for error in report.conversion_errors.values():
        if "meta tensor" in error or "Meta" in error:
            raise NotImplementedError("a conversion of its weights needs their values")
    missing = set(report.missing_keys)
    for tie in ties:
        if not missing.issuperset(tie):
            missing.difference_update(tie)
    report.missing_keys = missing
    model._adjust_missing_and_unexpected_keys(report)
    mismatches = [ShapeMismatch(name, tuple(saved), tuple(wanted)) for name, saved, wanted in report.mismatched_keys]
    return Outcome(
        missing=tuple(sorted(set(report.missing_keys) - report.conversion_errors.keys())),
        unexpected=tuple(sorted(report.unexpected_keys)),
        misshapen=tuple(sorted(mismatches, key=lambda mismatch: mismatch.name)),
        unassembled=tuple(sorted(report.conversion_errors)),
        total=len(own),
    )


def _load_before_version_5(model: Any, shapes: Mapping[str, Shape]) -> Outcome:
    """Those versions cannot load onto the meta device in steps, but they only renamed."""
    keys, target = as_loaded(shapes, models.describe(model))
    return study.outcome_of(compare(keys, target), target)


def _token_layers(model: Any, target: Target, shapes: Mapping[str, Shape]) -> tuple[str, str, bool]:
    """The saved names of the token embedding and of the head, and whether the model ties the two."""
    import torch

    try:
        layer = model.get_input_embeddings()
    except (AttributeError, NotImplementedError):
        return "", "", False
    if not isinstance(layer, torch.nn.Embedding) or target.pretrained is None:
        return "", "", False
    embeddings = {name for name, value in model.state_dict(keep_vars=True).items() if value is layer.weight}
    own_head = f"{target.output_head}.weight"
    embedding = head = ""
    for name, shape in shapes.items():
        saved = saved_form(name, target, target.pretrained) if len(shape) == 2 else None
        if saved is None or saved.converted:
            continue
        if saved.fills == (own_head,):
            head = name
        elif saved.fills[0] in embeddings and not embedding:
            embedding = name
    return embedding, head, own_head in embeddings
