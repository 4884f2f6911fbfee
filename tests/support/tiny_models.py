"""A tiny model of any type that transformers has, made by shrinking its default config."""

import os
import re
import shutil
import warnings
from functools import partial

MOST_PARAMETERS = 40_000_000
VOCABULARY = 384
_DEPTH = re.compile(r"^(num|n)_(\w+_)?(layers?|blocks)$|^(en|de)coder_layers$|^depth$")
_NOT_DEPTH = re.compile(r"dense|shared|nextn|mtp|window|unet|conv|feat|per_")
_WIDTH = re.compile(r"(size|dim|dims|channels|width|rank|embd|features|dimension|sizes)$|^d_(model|ff|inner|embed)$")
_NOT_WIDTH = re.compile(r"vocab|image|patch|kernel|window|chunk|block|sample|hop|frame|num_channels|in_ch|feature_size")
_HEAD_SIZE = re.compile(r"head_dim|head_size|rotary_dim")
_HEADS = re.compile(r"heads?$")
_EXPERTS = re.compile(r"^(num|n)_(\w+_)?experts$")
_TOKEN_ID = re.compile(r"token_id$|token_index$|suppress_tokens$|_token_ids$")
#: The heads that a type is saved with, the likeliest first.
_AUTO_MAPPINGS = (
    "MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES",
    "MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES",
    "MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING_NAMES",
    "MODEL_FOR_MASKED_LM_MAPPING_NAMES",
    "MODEL_FOR_CAUSAL_LM_MAPPING_NAMES",
    "MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES",
    "MODEL_FOR_OBJECT_DETECTION_MAPPING_NAMES",
    "MODEL_MAPPING_NAMES",
)


def model_types():
    """Those for which an `Auto` class has a model."""
    return sorted(_classes())


def _classes():
    from transformers.models.auto import modeling_auto

    others = sorted(name for name in vars(modeling_auto) if name.endswith("_MAPPING_NAMES") and "MODEL" in name)
    classes = {}
    for mapping in (*_AUTO_MAPPINGS, *others):
        for model_type, names in getattr(modeling_auto, mapping).items():
            classes.setdefault(model_type, names if isinstance(names, str) else names[0])
    return classes


def save(model_type, folder):
    """Saves it with `save_pretrained`. Returns why it could not be built, or None."""
    os.environ["HF_HUB_OFFLINE"] = "1"
    warnings.simplefilter("ignore")
    import torch
    import transformers

    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    transformers.logging.disable_progress_bar()
    reason = ""
    for divisor, fewer_heads, shallow in _RECIPES:
        try:
            model_class = getattr(transformers, _classes()[model_type])
            settings = model_class.config_class().to_dict()
            config = model_class.config_class.from_dict(_shrunk(settings, divisor, fewer_heads, shallow))
            with torch.device("meta"):
                size = model_class(config).num_parameters()
            if size > MOST_PARAMETERS:
                reason = f"{size:,} parameters at the least"
                continue
            torch.manual_seed(0)
            model_class(config).to(torch.bfloat16).save_pretrained(folder)
            return None
        except Exception as error:
            shutil.rmtree(folder, ignore_errors=True)
            reason = reason or f"{type(error).__name__}: {' '.join(str(error).split())[:120]}"
    return reason


#: By how much widths are divided, whether heads are too, and whether it gets few layers.
_RECIPES = (
    (16, True, True),
    (8, True, True),
    (16, False, True),
    (4, True, True),
    (16, True, False),
    (8, False, False),
    (4, False, True),
    (1, False, True),
    (1, False, False),
)


def _shrunk(settings, divisor, fewer_heads, shallow):
    small = {}
    depths = set()
    for key, value in settings.items():
        name = str(key)
        if isinstance(value, dict):
            value = _shrunk(value, divisor, fewer_heads, shallow)
        elif _TOKEN_ID.search(name):
            value = _each(value, lambda number: number if number < VOCABULARY - 100 else 100 + number % 97)
        elif "vocab_size" in name:
            value = _each(value, lambda size: min(size, VOCABULARY))
        elif _DEPTH.search(name) and not _NOT_DEPTH.search(name) and type(value) is int and shallow and value > 4:
            depths.add(value)
            value = 4
        elif name == "depths" and shallow:
            value = _each(value, lambda depth: min(depth, 2))
        elif _EXPERTS.search(name) and "shared" not in name:
            value = _each(value, lambda count: min(count, 4))
        elif _HEADS.search(name):
            value = _each(value, partial(_fewer_heads, name)) if fewer_heads else value
        elif _WIDTH.search(name) and not _NOT_WIDTH.search(name) and not _HEAD_SIZE.search(name):
            value = _each(value, lambda size: size // divisor if size >= 256 and size % divisor == 0 else size)
        elif _HEAD_SIZE.search(name) and divisor > 1:
            value = _each(value, lambda size: size // 4 if size % 16 == 0 else size)
        small[key] = value
    for key, value in small.items():
        if isinstance(value, list | tuple) and len(value) in depths and re.search("layer|types", str(key)):
            small[key] = list(value[:4])
    return small


def _fewer_heads(name, count):
    return min(count, 2 if re.search("key_value|kv", name) else 4)


def _each(value, change):
    if isinstance(value, list | tuple):
        return [_each(item, change) for item in value]
    return change(value) if type(value) is int else value
