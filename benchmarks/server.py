"""How soon the language server answers, and whether it stays that way."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
import torch

from benchmarks.harness import Result, Timing, calls, python
from support.server import Client

CODE = 'import torch\nstate = torch.load("mo‸del.pt")\nstate["model"]\n'
#: An hour of steady work: a keystroke, a hover or a panel's request about three times a second.
ROUNDS = 3000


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
