"""A model of diffusers, built without values and compared as its `from_pretrained` does. It runs in the builder."""

import json
import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from weightlint.matching.comparison import compare
from weightlint.matching.target import Shape, Target
from weightlint.matching.targets import models
from weightlint.matching.targets.models import NotBuilt
from weightlint.soundness.loads import study
from weightlint.soundness.loads.outcome import Outcome, Rehearsal
from weightlint.wording import quoted


def rehearse(config_text: str, shapes: Mapping[str, Shape], class_name: str) -> Rehearsal | NotBuilt:
    models.go_offline()
    import diffusers

    diffusers.logging.set_verbosity(diffusers.logging.CRITICAL)
    config = json.loads(config_text)
    library = f"diffusers {diffusers.__version__}"
    class_name = class_name or config["_class_name"]
    try:
        model_class = getattr(diffusers, class_name, None)
        if not isinstance(model_class, type) or not issubclass(model_class, diffusers.ModelMixin):
            return NotBuilt(f"{library} has no model {quoted(class_name)}")
        model = _build(model_class, config)
        target = models.describe(model)
        outcome = _load(model, target, shapes)
    except Exception as error:
        return NotBuilt(f"diffusers could not build it ({type(error).__name__})")
    defaults = json.loads(model.to_json_string())
    trial = partial(_trial, shapes, model_class)
    return study.with_causes(Rehearsal(outcome, target.class_name, library), config, defaults, shapes, target, trial)


def _build(model_class: Any, config: Mapping[str, Any]) -> Any:
    import torch

    with torch.device("meta"):
        return model_class.from_config(dict(config))


def _trial(shapes: Mapping[str, Shape], model_class: Any, config: Mapping[str, Any]) -> Outcome:
    try:
        model = _build(model_class, config)
        return _load(model, models.describe(model), shapes)
    except Exception as error:
        return Outcome(rejection=str(error) or type(error).__name__)


def _load(model: Any, target: Target, shapes: Mapping[str, Shape]) -> Outcome:
    keys = dict(shapes)
    # It renames the keys of attention blocks that older versions saved, and never looks at the values.
    if rename := getattr(model, "_fix_state_dict_keys_on_load", None):
        rename(keys)
    for pattern in model._keys_to_ignore_on_load_unexpected or ():
        keys = {name: shape for name, shape in keys.items() if name in target.shapes or not re.search(pattern, name)}
    return study.outcome_of(compare(keys, target), target)
