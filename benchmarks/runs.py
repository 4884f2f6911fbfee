"""A watched training step, and a dry run of an 8B model."""

import json
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.folders import write_llama_8b
from benchmarks.harness import WEIGHTLINT, Result, Timing, process, python

#: The model is small, so that any cost of a call would show. It prints its median step.
STEPS = """
import statistics, sys, time, torch
torch.set_num_threads(1)
model = torch.nn.Sequential(*(torch.nn.Linear(64, 64) for _ in range(16)))
torch.save(model.state_dict(), sys.argv[1])
model.load_state_dict(torch.load(sys.argv[1]))
optimizer, batch, times = torch.optim.SGD(model.parameters(), 1e-3), torch.randn(32, 64), []
for _ in range(3000):
    start = time.perf_counter()
    model(batch).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
    times.append(time.perf_counter() - start)
print(statistics.median(times[1:]))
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


def _step(scratch: Path) -> Result:
    plain = [sys.executable, "-c", STEPS, str(scratch / "small.pt")]
    alone, watched = [], []
    for _ in range(ROUNDS):  # In turns, since a machine's speed drifts.
        for times, command in (alone, plain), (watched, [WEIGHTLINT, "run", "--", *plain]):
            times.append(float(subprocess.run(command, capture_output=True, check=True).stdout))
    ratio = min(watched) / min(alone)
    spread = statistics.stdev(alone) / statistics.mean(alone)
    note = (
        f"16 small layers; the best median of {ROUNDS} runs. Script: unwatched. Watching takes {ratio:.3f} times as "
        f"long, and unwatched runs vary by {spread:.1%}."
    )
    job = "A watched training step, after the first"
    return Result(job, Timing(min(watched)), "within 1% of the script", ratio <= 1.01, Timing(min(alone)), note=note)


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
