"""How soon the language server answers, whether it stays that way, and what it asks of the disk."""

import json
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
import torch
from safetensors.torch import save_file

from benchmarks.harness import Count, Result, SystemCalls, Timing, calls, python
from support.editing import Editor, write
from support.server import Client

CODE = 'import torch\nstate = torch.load("mo‸del.pt")\nstate["model"]\n'
#: An hour of steady work: a keystroke, a hover or a panel's request about three times a second.
ROUNDS = 3000
SERVE = (sys.executable, "-m", "weightlint", "serve")
SHARDED = """from transformers import AutoModel
from safetensors.torch import load_file

model = AutoModel.from_pretrained("model")
load_file("model/model-00001-of-00160.safetensors")["absent"]
"""
SCRIPT = 'import os\n\nimport torch\n\nstate = torch.load("model.pt")\nstate["{}"]\n'


def run(scratch: Path) -> Iterator[Result]:
    weights = {f"layers.{number}.weight": torch.zeros(64, 64) for number in range(291)}
    torch.save({"model": weights, "epoch": 3}, scratch / "model.pt")

    def first_hover() -> float:
        start = time.perf_counter()
        with Client(scratch) as client:
            assert "291 tensors" in client.hover("train.py", CODE)
            return time.perf_counter() - start

    ours, script = Timing(statistics.median(first_hover() for _ in range(7))), python("import torch", runs=5)
    yield Result(
        "Server start to the first right hover on a `.pt`",
        ours,
        "under 0.6 of the script",
        ours.seconds < 0.6 * script.seconds,
        script,
        python("import pygls.lsp.server", runs=5),
        note="The median. The script is `import torch` alone, and the floor is importing pygls.",
    )

    with Client(scratch) as client:
        params = client.at("train.py", CODE)
        client.request("textDocument/hover", params)
        warm = calls(lambda: client.request("textDocument/hover", params), runs=1000)
        yield Result("Warm hover", warm, "under 10 ms", warm.seconds < 0.01)
        yield _an_hour(client, scratch, weights)

    yield _keystroke(scratch / "sharded")
    yield _idle(scratch / "large")


def _an_hour(client: Client, scratch: Path, weights: dict[str, torch.Tensor]) -> Result:
    def work(rounds: range) -> float:
        for number in rounds:
            if number % 25 == 0:
                torch.save({"model": weights, "epoch": number}, scratch / "model.pt")
            client.request("textDocument/hover", client.at("train.py", f"{CODE}step = {number}\n"))
            client.request("weightlint/inspect", {"uri": client.uri("model.pt")})
            client.request("weightlint/weights/tree", {"uri": client.uri("model.pt"), "query": {}})
        server = psutil.Process(client.process.pid)
        return sum(process.memory_info().rss for process in (server, *server.children(recursive=True))) / 1e6

    settled, start = work(range(ROUNDS)), time.perf_counter()
    after = work(range(ROUNDS, 2 * ROUNDS))
    return Result(
        f"{4 * ROUNDS:,} edits, hovers and panel requests, the file rewritten every 100",
        Timing(time.perf_counter() - start, after),
        "memory grows under 5%",
        after < 1.05 * settled,
        note=f"After as many to fill the caches, server and workers held {settled:.0f} MB; then {after:.0f} MB.",
    )


def _keystroke(root: Path) -> Result:
    write(root / "model/config.json", '{"model_type": "llama"}')
    shards = {f"layers.{number}.weight": f"model-{number:05}-of-00160.safetensors" for number in range(1, 161)}
    for key, name in shards.items():
        save_file({key: torch.zeros(4, 4)}, root / "model" / name, {"format": "pt"})
    write(root / "model/model.safetensors.index.json", json.dumps({"weight_map": shards}))
    write(root / "train.py", SHARDED)

    counter = SystemCalls(root)
    counts = []
    with Editor(root, command=counter.traced(SERVE)) as editor:
        for number in range(31):
            with counter.counting() as made:
                editor.open("train.py", f"{SHARDED}step = {number}\n")
                assert editor.diagnostics("train.py")
            counts.append(len(made))
        start = time.perf_counter()
        (root / "model" / shards["layers.100.weight"]).write_bytes(b"")
        editor.diagnostics("train.py", lambda shown: any(each["code"] == "empty-file" for each in shown))
        delay = time.perf_counter() - start
    ours = Count(statistics.median_high(counts[1:]))
    note = (
        f"The median of 30, each from the edit to its diagnostics. Opening the script took {counts[0]:,}. "
        f"A shard that was then emptied in place showed after {delay:.1f} s, with no file events from the client."
    )
    return Result("A keystroke in a script that loads 160 shards", ours, "20 at most", ours.calls <= 20, note=note)


def _idle(root: Path) -> Result:
    for number in range(20_000):
        write(root / f"project-{number // 100}/script-{number}.py", SCRIPT.format("epoch"))
    torch.save({"epoch": 1}, root / "model.pt")
    write(root / "train.py", SCRIPT.format("step"))

    def calls_in_a_second(seconds: int) -> int:
        with counter.counting() as made:
            time.sleep(seconds)
        return round(len(made) / seconds)

    counter = SystemCalls(root)
    with Editor(root, command=counter.traced(SERVE)) as editor:
        editor.show("train.py")
        assert editor.diagnostics("train.py")
        editor.request("weightlint/workspace/models", {"roots": [root.as_uri()], "watch": {"id": "side bar"}})
        deadline = time.monotonic() + 300
        while calls_in_a_second(2) > 50 and time.monotonic() < deadline:
            pass  # The other scripts are still being reviewed.
        ours = Count(calls_in_a_second(20))
        start = time.perf_counter()
        torch.save({"step": 1}, root / "model.pt")
        editor.diagnostics("train.py", lambda shown: not shown)
        delay = time.perf_counter() - start
    note = (
        "The mean of 20 s, with a script and the side bar open. "
        f"The script's checkpoint was then saved anew, which showed after {delay:.1f} s, with no file events."
    )
    return Result("A second of idling among 20,000 scripts", ours, "20 at most", ours.calls <= 20, note=note)
