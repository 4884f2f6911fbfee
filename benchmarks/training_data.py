"""Preparing chats beside TRL, a file of 1 GB, and a step in the panel."""

import itertools
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from benchmarks.harness import WEIGHTLINT, Result, Timing, calls, process, python
from benchmarks.tokenizer import seeded_prose
from support.inputs import published
from support.server import Client
from weightlint.runtime import cores

#: Prints the seconds that SFTTrainer takes to prepare the rows, without its imports and the loading of the file.
TRL_SCRIPT = """
import sys, tempfile, time
import datasets, transformers, trl
datasets.disable_progress_bars()
tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
sizes = dict(hidden_size=2, intermediate_size=2, num_hidden_layers=1, num_attention_heads=1)
model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=len(tokenizer), **sizes))
with tempfile.TemporaryDirectory() as scratch:
    rows = datasets.Dataset.from_json(sys.argv[2], cache_dir=scratch)
    settings = dict(assistant_only_loss=True, dataset_num_proc=int(sys.argv[3]))
    config = trl.SFTConfig(scratch, use_cpu=True, bf16=False, report_to=[], **settings)
    start = time.perf_counter()
    trl.SFTTrainer(model, config, train_dataset=rows, processing_class=tokenizer)
    print(time.perf_counter() - start)
"""
#: Only the messages' texts, with the offsets that a mask needs.
FLOOR_SCRIPT = """
import itertools, json, sys, tokenizers
tokenizer = tokenizers.Tokenizer.from_file(sys.argv[1] + "/tokenizer.json")
texts = (message["content"] for line in open(sys.argv[2]) for message in json.loads(line)["messages"])
while batch := list(itertools.islice(texts, 1000)):
    [(encoding.ids, encoding.offsets) for encoding in tokenizer.encode_batch(batch)]
"""
CHAT_COUNTS = (10_000, 100_000)
LARGE_BYTES = 10**9
CHOICES = {"loss": "assistant", "max_length": 1024}


def run(scratch: Path) -> Iterator[Result]:
    smol = published("HuggingFaceTB/SmolLM2-135M-Instruct")
    with patch.dict(os.environ, WEIGHTLINT_CACHE=str(scratch / "tokenizer-cache")):
        process([WEIGHTLINT, "tokenize", smol], runs=1)  # Only the first run ever needs transformers.
        for count in CHAT_COUNTS:
            chats = _write(scratch / "chats.jsonl", itertools.islice(_chats(), count))
            yield _beside_trl(smol, chats, count)
        with Client(scratch) as client:
            yield from _panel_steps(client, smol, chats)
        for kind, rows in (("sound", _chats()), ("malformed", (row[1:] for row in _chats()))):
            large = _write(scratch / "large.jsonl", rows)
            yield _first_figures(smol, large, kind)
            yield _whole_file(smol, large, kind)
            large.unlink()


def _chats() -> Iterator[str]:
    """Of 1,000 characters, and no two alike."""
    prose = seeded_prose(2_000_000)
    for number in itertools.count():
        start = number * 7 % (len(prose) - 1000)
        turns = {"user": f"{number} {prose[start : start + 200]}", "assistant": prose[-start - 801 : -start - 1]}
        yield json.dumps({"messages": [{"role": role, "content": text} for role, text in turns.items()]}) + "\n"


def _write(path: Path, rows: Iterator[str]) -> Path:
    size = 0
    with path.open("w", encoding="utf-8") as file:
        for row in rows:
            size += file.write(row)
            if size >= LARGE_BYTES:
                break
    return path


def _command(folder: Path, path: Path) -> list[object]:
    return [WEIGHTLINT, "tokenize", folder, "--dataset", path, "--loss", "assistant", "--max-length", 1024]


def _beside_trl(folder: Path, path: Path, count: int) -> Result:
    ours = process(_command(folder, path), runs=1)
    script = [sys.executable, "-c", TRL_SCRIPT, str(folder), str(path), str(cores.available())]
    trl = Timing(float(subprocess.run(script, capture_output=True, text=True, check=True).stdout.split()[-1]))
    floor = python(FLOOR_SCRIPT, folder, path, runs=1)
    note = (
        "SmolLM2. Ours is the whole command. Peer: `SFTTrainer(...)` on all cores, without imports or loading. "
        "Floor: `tokenizers` alone on the messages' texts, on all cores."
    )
    job = f"{count:,} chats, with the assistant's labels"
    met = ours.seconds * 4 <= trl.seconds
    return Result(job, ours, "4 times as fast as TRL", met, floor=floor, peer=trl, note=note)


def _view(client: Client, folder: Path, path: Path, index: int = 0, **choices: object) -> dict:
    params = {"uri": path.as_uri(), "tokenizer": folder.as_uri(), "choices": CHOICES | choices, "row": {"index": index}}
    return client.request("weightlint/dataset/view", params)


def _panel_steps(client: Client, folder: Path, path: Path) -> Iterator[Result]:
    while not (view := _view(client, folder, path))["ended"]:
        pass
    rows, steps = view["rows_read"], itertools.count()
    timings = {
        "row": calls(lambda: _view(client, folder, path, next(steps) * 7919 % rows)),
        "length": calls(lambda: _view(client, folder, path, max_length=100 + next(steps))),
    }
    for what, timing in timings.items():
        yield Result(f"Another {what} in the panel, of {rows:,} rows", timing, "under 100 ms", timing.seconds < 0.1)


def _first_figures(folder: Path, path: Path, kind: str) -> Result:
    with Client(path.parent) as client:
        start = time.perf_counter()
        _view(client, folder, path)
        timing = Timing(time.perf_counter() - start)
    note = "In the panel, from a server that has not loaded the tokenizer."
    return Result(f"1 GB of {kind} rows: the first figures", timing, "within 2 s", timing.seconds < 2, note=note)


def _whole_file(folder: Path, path: Path, kind: str) -> Result:
    ours = process(_command(folder, path), runs=1, statuses=(0, 1))
    return Result(f"1 GB of {kind} rows, to the end", ours, "under 300 MB", (ours.megabytes or 0) < 300)
