"""Checking code: how soon the editor answers a keystroke, and how fast `check` gets through a large source tree."""

import ast
import json
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from benchmarks import harness
from benchmarks.harness import Result
from support.editing import Editor

LIBRARIES = ("transformers", "peft", "diffusers")
LAYERS = 97
HEAD = f"""\
import torch
from safetensors.torch import load_file
from torch import nn


class Model(nn.Module):
    def __init__(self, width=16):
        super().__init__()
        self.layers = nn.ModuleList(nn.Sequential(nn.Linear(width, width), nn.RMSNorm(width)) for _ in range({LAYERS}))


"""
HELPER = '''\
def score_{0}(batches, model, limit={0}):
    """The mean loss over the first batches."""
    total, seen = 0.0, 0
    for index, (inputs, labels) in enumerate(batches):
        if index >= limit:
            break
        logits = model(inputs.to("cpu", non_blocking=True))
        loss = nn.functional.cross_entropy(logits, labels)
        total += loss.item() * len(labels)
        seen += len(labels)
    print(f"score {0}: {{total / max(seen, 1):.3f}}")
    return total / max(seen, 1)


'''
LOAD = """\
def restore_{0}(model, folder="runs"):
    model.load_state_dict(load_file(f"{{folder}}/last.safetensors"))
    return model


"""
PARSE_ALL = """
import ast, pathlib, sys
for top in sys.argv[1:]:
    for path in pathlib.Path(top).rglob("*.py"):
        {}
"""


def run(scratch: Path) -> Iterator[Result]:
    yield from _typing(scratch / "typing")
    yield _many_loads(scratch / "many")
    yield _libraries()


def _typing(root: Path) -> Iterator[Result]:
    shapes = {"0.weight": (16, 16), "0.bias": (16,), "1.weight": (16,)}
    state = {f"layers.{n}.{name}": np.ones(shape, "f4") for n in range(LAYERS) for name, shape in shapes.items()}
    (root / "runs").mkdir(parents=True)
    save_file(state, root / "runs/last.safetensors")
    body = HEAD + "".join(map(HELPER.format, range(140))) + "".join(map(LOAD.format, range(5)))
    body += "model = Model()\n" + "".join(f"restore_{number}(model)\n" for number in range(5))
    body += 'ckpt = load_file("runs/last.safetensors")\n'
    floor = harness.calls(lambda: ast.parse(body), runs=50, percentile=50)
    note = f"{len(body.splitlines()):,} lines that build a model and load {len(state)} tensors six times"
    keystrokes = count()
    with Editor(root) as editor:

        def diagnose() -> None:
            key = f"epoch{next(keystrokes)}"
            editor.open("train.py", f'{body}ckpt["{key}"]\n')
            [found] = editor.diagnostics("train.py")
            assert key in found["message"]

        def complete(params: object) -> None:
            assert len(editor.request("textDocument/completion", params)["items"]) == len(state)

        def typed() -> object:
            return editor.at("train.py", f'{body}x{next(keystrokes)} = ckpt["‸"]\n')

        def typed_in_key() -> object:
            return editor.at("train.py", f'{body}ckpt["layers.{next(keystrokes)}‸"]\n')

        def timed(job: str, action: Callable[[], object], milliseconds: int) -> Result:
            action()
            ours = harness.calls(action, runs=50, percentile=50)
            met = ours.seconds * 1000 < milliseconds
            return Result(
                job, ours, f"under {milliseconds} ms", met, floor=floor, note=f"{note}. Median; floor: `ast.parse`."
            )

        yield timed("A keystroke to fresh diagnostics", diagnose, 100)
        yield timed("A keystroke to completed keys", lambda: complete(typed()), 30)
        yield timed("A keystroke inside the key to completed keys", lambda: complete(typed_in_key()), 30)
        yield timed("Completion where the text is already analyzed", partial(complete, typed()), 30)


def _many_loads(root: Path) -> Result:
    (root / "runs").mkdir(parents=True)
    save_file({"weight": np.ones(4, "f4")}, root / "runs/last.safetensors")
    keystrokes = count()
    timings = {}
    with Editor(root) as editor:

        def diagnose(body: str) -> None:
            key = f"epoch{next(keystrokes)}"
            editor.open("train.py", f'{body}load_file("runs/last.safetensors")["{key}"]\n')
            [diagnostic] = editor.diagnostics("train.py")
            assert key in diagnostic["message"]

        for functions in (100, 1000):
            body = HEAD + "".join(map(LOAD.format, range(functions)))
            diagnose(body)
            timings[functions] = harness.calls(partial(diagnose, body), runs=9, percentile=50)
    ratio = timings[1000].seconds / timings[100].seconds
    job, note = "A keystroke among 1,000 loading functions", f"{ratio:.1f} times as long as among 100."
    return Result(job, timings[1000], "at most 12 times as long as among 100", ratio <= 12, note=note)


def _libraries() -> Result:
    tops = [Path(str(spec.origin)).parent for spec in map(find_spec, LIBRARIES) if spec]
    command = [harness.WEIGHTLINT, "check", "--json", *tops]
    report = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    alarms = sum(finding["severity"] != "info" for finding in report["findings"])
    ours, files = harness.process(command, runs=3, statuses=(0, 1)), report["checked"]["scripts"]
    return Result(
        "`check` over transformers, peft and diffusers",
        ours,
        "at least 300 files a second, and no warning",
        files / ours.seconds >= 300 and not alarms,
        script=harness.python(PARSE_ALL.format("ast.parse(path.read_bytes())"), *tops, runs=1),
        floor=harness.python(PARSE_ALL.format("path.read_bytes()"), *tops),
        note=f"{files:,} files, {files / ours.seconds:,.0f} a second, {alarms} warnings or errors. "
        "Script: parse each; floor: read each.",
    )
