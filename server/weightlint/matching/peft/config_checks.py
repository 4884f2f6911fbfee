"""The adapter configs that peft or torch rejects, and those that do not describe the file beside them."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from weightlint.adapters import AdaptedModule
from weightlint.adapters.algorithms import ALGORITHMS
from weightlint.adapters.config import Config, number
from weightlint.code_names import FindingCode
from weightlint.matching import peft_layout
from weightlint.matching.entries import ancestors
from weightlint.matching.key_templates import summary
from weightlint.matching.layers import LayerWeight
from weightlint.matching.peft.targeting import targeted
from weightlint.matching.report import Cause
from weightlint.wording import listed, quoted


class Option(NamedTuple):
    """A switch in a LoRA's config that gives each layer one more tensor."""

    field: str
    role: str
    #: How the tensor's key ends.
    ending: str


LORA_OPTIONS = (Option("use_dora", "magnitude", "lora_magnitude_vector"), Option("lora_bias", "up_bias", "lora_B.bias"))

_CODE: FindingCode = "adapter-config-mismatch"
_TASK_TYPES = ("SEQ_CLS", "SEQ_2_SEQ_LM", "CAUSAL_LM", "TOKEN_CLS", "QUESTION_ANS", "FEATURE_EXTRACTION")
_BIASES = ("none", "all", "lora_only")
#: What a LoRA on bare parameters cannot have.
_NOT_ON_PARAMETERS = ("lora_dropout", "fan_in_fan_out", "lora_bias", "use_dora")
_OWN_CONFIG = "Use the config that was saved with these weights."


def invalid_fields(fields: Mapping[str, Any]) -> list[Cause]:
    """What makes peft raise on any base."""
    problems = list(_problems(fields))
    if fields.get("peft_type") == "LORA":
        problems += _lora_problems(fields)
    return [Cause(_CODE, f"`adapter_config.json` does not load: {problem}") for problem in problems]


def _problems(fields: Mapping[str, Any]) -> Iterator[str]:
    method = fields.get("peft_type")
    if not isinstance(method, str) or not method.isupper():
        yield f"{_setting(fields, 'peft_type')}, and peft needs the method's name in capitals, such as `LORA`."
    if fields.get("task_type") not in (None, *_TASK_TYPES):
        yield f"{_setting(fields, 'task_type')}. Write {listed(map(quoted, _TASK_TYPES), 6, 'or')}."
    if isinstance(fields.get("target_modules"), str) and fields.get("layers_to_transform") is not None:
        yield "`layers_to_transform` cannot go with a pattern for `target_modules`. Write the modules as a list."
    for field in ("target_modules", "exclude_modules"):
        if isinstance(fields.get(field), str) and not _compiles(fields[field]):
            yield f"{_setting(fields, field)}, which is not a regular expression. Correct it, or write a list."


def _lora_problems(fields: Mapping[str, Any]) -> Iterator[str]:
    rank = fields.get("r", 1)
    if not isinstance(rank, int) or rank < 1:
        yield f"{_setting(fields, 'r')}, and a rank must be a whole number above 0."
    if number(fields.get("lora_alpha", 1)) is None:
        yield f"{_setting(fields, 'lora_alpha')}, and it must be a number."
    dropout = number(fields.get("lora_dropout", 0))
    if dropout is None or dropout > 1:
        yield f"{_setting(fields, 'lora_dropout')}, and it must be a number from 0 to 1."
    if fields.get("bias", "none") not in _BIASES:
        yield f"{_setting(fields, 'bias')}. Write {listed(map(quoted, _BIASES), last='or')}."
    if fields.get("layers_pattern") and fields.get("layers_to_transform") is None:
        yield "`layers_pattern` needs `layers_to_transform`. Give both, or neither."
    elif fields.get("layers_pattern") is not None and isinstance(fields.get("target_modules"), str):
        yield "`layers_pattern` cannot go with a pattern for `target_modules`. Write the modules as a list."
    if fields.get("lora_bias") and fields.get("use_dora"):
        yield "`lora_bias` cannot go with `use_dora`. Turn one of them off."
    if fields.get("lora_bias") and fields.get("init_lora_weights", True) not in (True, False):
        yield f"{_setting(fields, 'init_lora_weights')}, and `lora_bias` needs it to be true or false."
    if fields.get("init_lora_weights") == "loftq" and not fields.get("loftq_config"):
        yield "`init_lora_weights` is `loftq`, which needs a `loftq_config`."
    if isinstance(fields.get("target_parameters"), str):
        yield f"{_setting(fields, 'target_parameters')}, and it must be a list."
    elif fields.get("target_parameters"):
        for field in filter(fields.get, _NOT_ON_PARAMETERS):
            yield f"{_setting(fields, field)}, which cannot go with `target_parameters`. Turn it off."


def _setting(fields: Mapping[str, Any], field: str) -> str:
    if field not in fields:
        return f"{quoted(field)} is absent"
    return f"{quoted(field)} is {quoted(json.dumps(fields[field], ensure_ascii=False))}"


def _compiles(pattern: str) -> bool:
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError):
        return False
    return True


def disagreements(config: Config, modules: Sequence[AdaptedModule]) -> list[Cause]:
    """Where the config makes other tensors than the file holds, which peft only warns about."""
    asked_for, held = config.algorithm, ALGORITHMS.get(modules[0].algorithm)
    if asked_for is None or held is None or asked_for.word not in ALGORITHMS:
        return []
    if {asked_for.word, held.word} <= {"lora", "dora"}:
        messages = [_option_disagreement(option, config, modules) for option in LORA_OPTIONS]
        return [Cause(_CODE, message) for message in messages if message]
    if asked_for is not held:
        fact = f"`adapter_config.json` is for {asked_for.title}, but the tensors are those of {held.title}"
        return [Cause(_CODE, f"{fact}, so peft does not load them. {_OWN_CONFIG}")]
    return []


def _option_disagreement(option: Option, config: Config, modules: Sequence[AdaptedModule]) -> str | None:
    is_held = [option.role in module.tensors for module in modules]
    setting, tensors = _setting(config.fields, option.field), quoted(option.ending)
    if config.fields.get(option.field) and not all(is_held):
        return f"{setting} in the config, but the adapter lacks {tensors}, which stays untrained. {_OWN_CONFIG}"
    if not config.fields.get(option.field) and any(is_held):
        return f"{setting} in the config, so the adapter's {tensors} is left out. {_OWN_CONFIG}"
    return None


def unsupported_targets(config: Config, layers: Mapping[str, LayerWeight]) -> list[Cause]:
    """A LoRA's `target_modules` must not match a norm, or a whole block of layers."""
    if config.fields.get("peft_type") != "LORA":
        return []
    unsupported: dict[str, str] = {}
    for name, weight in layers.items():
        if peft_layout.unwrapped(name) != name:  # The base has an adapter here already, and takes another.
            continue
        if weight.shape is not None and len(weight.shape) == 1:
            unsupported[name] = ""
        unsupported.update((block, "") for block in ancestors(name) if block not in layers)
    matched = targeted(config.fields, unsupported)
    if not matched:
        return []
    message = (
        f"`target_modules` matches {summary(matched, 2)}, which is no layer that a LoRA can adapt, so peft "
        "raises. Name only linear, embedding and convolution layers."
    )
    return [Cause(_CODE, message)]
