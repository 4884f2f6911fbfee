"""Faults that can be planted in any folder that `save_pretrained` wrote, and the real library's word on a folder."""

import json
import re
from collections.abc import Callable
from typing import NamedTuple

_DEPTH_KEYS = ("num_hidden_layers", "n_layer", "n_layers", "num_layers", "encoder_layers", "depth")
_SIZE_KEYS = ("intermediate_size", "encoder_ffn_dim", "d_ff", "vocab_size", "hidden_size")


class Fault(NamedTuple):
    name: str
    #: Changes the folder. It returns False, and changes nothing, where the folder has no place for this fault.
    plant: Callable
    #: Those that name its cause.
    codes: tuple[str, ...]
    spoils_only_values: bool = False


def edit_json(path, without=(), **changes):
    kept = {key: value for key, value in json.loads(path.read_text()).items() if key not in without}
    path.write_text(json.dumps(kept | changes, indent=2))


def weights_of(folder):
    from safetensors.torch import load_file

    return {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}


def put_weights(folder, tensors, name="model.safetensors"):
    from safetensors.torch import save_file

    save_file(
        {key: tensor.detach().clone().contiguous() for key, tensor in tensors.items()}, folder / name, {"format": "pt"}
    )


def _rewriting(change):
    def plant(folder, chooser):
        tensors = change(weights_of(folder), chooser)
        if tensors:
            put_weights(folder, tensors)
        return bool(tensors)

    return plant


def _matrices(tensors):
    return sorted(name for name, tensor in tensors.items() if tensor.ndim > 1 and name.endswith("weight"))


def _prefixed(tensors, chooser):
    prefix = chooser.choice(["_orig_mod.", "module."])
    return {prefix + name: tensor for name, tensor in tensors.items()}


def _infixed(tensors, _):
    wrapped = {re.sub(r"(\.\d+\.)", r"\1_checkpoint_wrapped_module.", name, count=1): tensors[name] for name in tensors}
    return wrapped if wrapped.keys() != tensors.keys() else None


def _unmerged(tensors, chooser):
    linear = [name for name in _matrices(tensors) if tensors[name].ndim == 2 and "emb" not in name]
    if not linear:
        return None
    module = chooser.choice(linear).removesuffix("weight")
    weight = tensors.pop(f"{module}weight")
    factors = {f"{module}lora_A.default.weight": weight[:1], f"{module}lora_B.default.weight": weight[:, :1]}
    return tensors | {f"{module}base_layer.weight": weight} | factors


def _emptied(tensors, _):
    return {name: tensor.new_empty(0) if tensor.ndim > 1 else tensor for name, tensor in tensors.items()}


def _halved(tensors, _):
    return {name: tensor.chunk(2)[0] if tensor.ndim else tensor for name, tensor in tensors.items()}


def _without_a_matrix(tensors, chooser):
    if not _matrices(tensors):
        return None
    del tensors[chooser.choice(_matrices(tensors))]
    return tensors


def _diverged(tensors, _):
    return {name: tensor * float("nan") if tensor.is_floating_point() else tensor for name, tensor in tensors.items()}


def _changing(keys, change):
    def plant(folder, _):
        config = json.loads((folder / "config.json").read_text())
        sections = [config, *(value for value in config.values() if isinstance(value, dict))]
        for section in sections:
            for key in keys:
                if type(section.get(key)) is int and section[key] > 1:
                    section[key] = change(section[key])
                    edit_json(folder / "config.json", **config)
                    return True
        return False

    return plant


FAULTS = (
    Fault("a wrapper's prefix", _rewriting(_prefixed), ("key-mismatch",)),
    Fault("a wrapper's infix", _rewriting(_infixed), ("key-mismatch",)),
    Fault("an unmerged layer", _rewriting(_unmerged), ("unmerged-adapter",)),
    Fault("empty matrices", _rewriting(_emptied), ("ungathered-shards",)),
    Fault("one rank's rows", _rewriting(_halved), ("ungathered-shards",)),
    Fault("a lost matrix", _rewriting(_without_a_matrix), ("key-mismatch", "config-mismatch")),
    Fault("NaN", _rewriting(_diverged), ("non-finite",), spoils_only_values=True),
    Fault("a layer too many", _changing(_DEPTH_KEYS, lambda depth: depth + 1), ("config-mismatch",)),
    Fault("a layer too few", _changing(_DEPTH_KEYS, lambda depth: depth - 1), ("config-mismatch",)),
    Fault("a size doubled", _changing(_SIZE_KEYS, lambda size: 2 * size), ("config-mismatch",)),
)


def plant_any(folder, chooser):
    """One fault that the folder has a place for."""
    return next(fault for fault in chooser.sample(FAULTS, len(FAULTS)) if fault.plant(folder, chooser))


def trouble_in_loading(folder):
    """What the real `from_pretrained` raises or reports, or None."""
    import transformers

    model_class = getattr(transformers, json.loads((folder / "config.json").read_text())["architectures"][0])
    try:
        _, report = model_class.from_pretrained(folder, output_loading_info=True)
    except Exception as error:
        return f"{type(error).__name__}: {' '.join(str(error).split())[:120]}"
    for kind in ("missing_keys", "unexpected_keys"):
        if report[kind]:
            return f"{kind}: {min(report[kind])}"
    return None
