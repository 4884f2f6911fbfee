"""A watched training step, and a dry run of an 8B model."""

import json
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.folders import write_llama_8b
from benchmarks.harness import WEIGHTLINT, Result, Timing, process, python

#: The model is small, so that any cost of a call would show. A machine's speed drifts by far more than 1%, so each step
#: is also measured against plain Python that runs just after it.
STEPS = """
import statistics, sys, time, torch
torch.set_num_threads(1)
model = torch.nn.Sequential(*(torch.nn.Linear(64, 64) for _ in range(16)))
torch.save(model.state_dict(), sys.argv[1])
model.load_state_dict(torch.load(sys.argv[1]))
optimizer, batch = torch.optim.SGD(model.parameters(), 1e-3), torch.randn(32, 64)

def step():
    model(batch).sum().backward()
    optimizer.step()
    optimizer.zero_grad()

def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start

step()
times = [(seconds(step), seconds(lambda: sorted(map(str, range(5000))))) for _ in range(3000)]
calls = []
sys.setprofile(lambda frame, event, argument: calls.append(event))
step()
sys.setprofile(None)
print(statistics.median(ours for ours, _ in times), statistics.median(a / b for a, b in times), calls.count("call"))
"""
LOAD = """
import sys, torch
from transformers import AutoModelForCausalLM
model = AutoModelForCausalLM.from_pretrained(sys.argv[1]).cuda()
model(torch.ones(1, 8, dtype=torch.long))
"""
CONSTRUCT = """
import sys, torch
from transformers import AutoConfig, AutoModelForCausalLM
with torch.device("meta"):
    AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(sys.argv[1]))
"""
ROUNDS = 7


def run(scratch: Path) -> Iterator[Result]:
    yield _step(scratch)
    yield _dry(scratch)


class _Steps(NamedTuple):
    seconds: float
    #: In units of the plain Python beside it.
    relative: float
    python_calls: float


def _steps(command: list[str]) -> _Steps:
    return _Steps(*map(float, subprocess.run(command, capture_output=True, check=True).stdout.split()))


def _step(scratch: Path) -> Result:
    plain = [sys.executable, "-c", STEPS, str(scratch / "small.pt")]
    alone, watched = [], []
    for _ in range(ROUNDS):
        alone.append(_steps(plain))
        watched.append(_steps([WEIGHTLINT, "run", "--", *plain]))
    unwatched = [run.relative for run in alone]
    ratio = statistics.median(run.relative for run in watched) / statistics.median(unwatched)
    spread = statistics.stdev(unwatched) / statistics.mean(unwatched)
    note = (
        f"16 small layers; the median of {ROUNDS} runs. Script: unwatched. Against plain Python timed beside each "
        f"step, watching takes {ratio:.3f} times as long, and unwatched runs vary by {spread:.1%}. A step makes "
        f"{watched[0].python_calls:.0f} Python calls when watched, and {alone[0].python_calls:.0f} when not."
    )
    ours, script = (Timing(statistics.median(run.seconds for run in runs)) for runs in (watched, alone))
    job = "A watched training step, after the first"
    return Result(job, ours, "within 1% of the script", ratio <= 1.01, script, note=note)


def _dry(scratch: Path) -> Result:
    folder, report = write_llama_8b(scratch / "llama"), scratch / "report.json"
    ours = process([WEIGHTLINT, "run", "--dry", "--report", report, "--", sys.executable, "-c", LOAD, folder], 3)
    (load,) = json.loads(report.read_text())["loads"]
    if load["loaded"] != load["total"]:
        raise RuntimeError(f"the dry run saw {load}")
    floor = python(CONSTRUCT, folder)
    met = ours.seconds <= 1.5 * floor.seconds and (ours.megabytes or 0) < 1000
    note = "`from_pretrained`, `cuda` and a forward call. Floor: the imports, and construction on `meta`."
    job = "`run --dry` on Llama 8B with a 16 GB checkpoint (sparse)"
    return Result(job, ours, "within 1.5 times the floor; under 1 GB", met, floor=floor, note=note)
