"""Ways to load a model, under `watch()`. For each, it prints what was reported and what the values themselves show."""

import copy
import gc
import io
import json
import random
import sys
import threading
from functools import partial
from itertools import count

import torch
from safetensors import safe_open
from safetensors.torch import load, load_file, save_file
from torch import nn

import weightlint.torch

IDIOMS = {}
NUMBERS = count()


def idiom(function):
    IDIOMS[function.__name__] = function
    return function


class Net(nn.Module):
    def __init__(self, depth=4, classes=10, width=8):
        super().__init__()
        self.stem = nn.Linear(4, width)
        self.blocks = nn.Sequential(*(nn.Linear(width, width) for _ in range(depth)))
        self.head = nn.Linear(width, classes)

    def forward(self, inputs):
        return self.head(self.blocks(self.stem(inputs.to(self.stem.weight.dtype))))


def trained(model):
    """No initializer gives values above 2, so they tell a loaded parameter."""
    return {name: torch.rand_like(tensor) + 3 for name, tensor in model.state_dict().items()}


def saved(content, name="weights.pt"):
    path = f"{next(NUMBERS)}-{name}"
    (save_file if path.endswith(".safetensors") else torch.save)(content, path)
    return path


def prefixed(prefix):
    return {prefix + name: tensor for name, tensor in trained(Net()).items()}


@idiom
def strict():
    model = Net()
    model.load_state_dict(torch.load(saved(trained(model))))
    return model


@idiom
def cast_and_copied():
    return copy.deepcopy(strict()).to(torch.bfloat16)


@idiom
def assigned_from_meta():
    with torch.device("meta"):
        model = Net()
    model.load_state_dict(load_file(saved(trained(Net()), "weights.safetensors")), assign=True)
    return model


@idiom
def data_set_from_slices():
    model = Net()
    with safe_open(saved(trained(model), "weights.safetensors"), "pt") as file:
        for name, parameter in model.named_parameters():
            parameter.data = file.get_slice(name)[:].clone()
    return model


@idiom
def from_bytes():
    model, path = Net(), saved(trained(Net()), "weights.safetensors")
    with open(path, "rb") as file:
        model.load_state_dict(load(file.read()))
    return model


@idiom
def from_a_buffer():
    model, path = Net(), saved(trained(Net()))
    with open(path, "rb") as file:
        model.load_state_dict(torch.load(io.BytesIO(file.read())))
    return model


@idiom
def averaged():
    first, second = (torch.load(saved(trained(Net()), name)) for name in ("a.pt", "b.pt"))
    model = Net()
    model.load_state_dict({name: (first[name] + second[name]) / 2 for name in first})
    return model


@idiom
def in_two_halves():
    model, state = Net(), trained(Net())
    for number in range(2):
        half = dict(list(state.items())[number::2])
        model.load_state_dict(torch.load(saved(half, f"half{number}.pt")), strict=False)
    return model


@idiom
def whole_model():
    return torch.load(saved(strict(), "whole.pt"), weights_only=False)


@idiom
def in_a_thread():
    model = strict()
    thread = threading.Thread(target=model.half)
    thread.start()
    thread.join()
    return model


@idiom
def second_try():
    model, state = Net(), torch.load(saved(prefixed("module.")))
    try:
        model.load_state_dict(state)
    except RuntimeError:
        model.load_state_dict({name.removeprefix("module."): tensor for name, tensor in state.items()})
    return model


@idiom
def head_replaced():
    model = strict()
    model.head = nn.Linear(8, 3)
    return model


@idiom
def head_initialized_again():
    model = strict()
    model.head.reset_parameters()
    return model


@idiom
def hidden_prefix():
    model = Net()
    model.load_state_dict(torch.load(saved(prefixed("_orig_mod."))), strict=False)
    return model


@idiom
def swallowed_error():
    model = Net()
    try:
        model.load_state_dict(torch.load(saved(prefixed("module."))))
    except RuntimeError:
        print("starting from scratch", file=sys.stderr)
    return model


@idiom
def state_dict_only_updated():
    model = Net()
    model.state_dict().update(torch.load(saved(trained(Net()))))
    return model


@idiom
def built_again():
    strict()
    return Net()


@idiom
def emptied():
    return strict().to_empty(device="cpu").apply(lambda layer: getattr(layer, "reset_parameters", list)())


@idiom
def shallower_file():
    model = Net(depth=4)
    model.load_state_dict(torch.load(saved(trained(Net(depth=2)))), strict=False)
    return model


@idiom
def other_width_filtered():
    model, state = Net(width=16), torch.load(saved(trained(Net())))
    own = model.state_dict()
    model.load_state_dict({name: value for name, value in state.items() if own[name].shape == value.shape}, False)
    return model


def random_steps(seed):
    """Some of the parameters are loaded, each in a way of its own, and some are then initialized again."""
    chance, model = random.Random(seed), Net()
    state = torch.load(saved(trained(model)))
    ways = [
        lambda parameter, value: parameter.data.copy_(value),
        lambda parameter, value: setattr(parameter, "data", value.double().float()),
        lambda parameter, value: parameter.data.mul_(0).add_(value),
        lambda parameter, value: parameter.data.__setitem__(..., torch.stack([value, value]).mean(0)),
        lambda parameter, value: parameter.data.copy_(torch.zeros_like(value)),
        lambda parameter, value: nn.init.normal_(parameter.data.copy_(value), std=0.01),
    ]
    for number, (name, parameter) in enumerate(model.named_parameters()):
        chance.choice(ways[: 4 if number == 0 else None])(parameter, state[name])
    return model


def observe(build):
    report = weightlint.torch.watch()
    report.loads.clear()
    report.findings.clear()
    model = build()
    model(torch.ones(1, 4))
    return {
        "true": sum(bool((parameter > 2).all()) for parameter in model.parameters()),
        "loads": [[load.file, load.loaded, load.total] for load in report.loads],
        "findings": [[finding.code, finding.message] for finding in report.findings if finding.severity != "info"],
    }


if __name__ == "__main__":
    for seed in range(20):
        IDIOMS[f"random-{seed}"] = partial(random_steps, seed)
    gc.freeze()
    results = {}
    for name, build in IDIOMS.items():
        results[name] = observe(build)
        gc.collect()
    print(json.dumps(results))
