"""The `tokenize` command, a keystroke in the panel, and a large text."""

import itertools
import os
import random
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from tokenizers import Tokenizer

from benchmarks.harness import WEIGHTLINT, Result, calls, process, python
from support.inputs import published, shared
from support.server import Client

TEXT = "MiniMind 是什么？"
SCRIPT = """
import sys
from transformers import AutoTokenizer
tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
chat = [{"role": "user", "content": sys.argv[2]}]
for text in (sys.argv[2], tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)):
    ids = tokenizer(text, add_special_tokens=False).input_ids
    print(ids, tokenizer.convert_ids_to_tokens(ids), tokenizer.decode(ids))
"""
FLOOR = """
import sys, tokenizers
print(tokenizers.Tokenizer.from_file(sys.argv[1] + "/tokenizer.json").encode(sys.argv[2]).ids)
"""


def run(scratch: Path) -> Iterator[Result]:
    smol = published("HuggingFaceTB/SmolLM2-135M-Instruct")
    with patch.dict(os.environ, WEIGHTLINT_CACHE=str(scratch / "tokenizer-cache")):
        yield _command("MiniMind", shared("tokenizers/minimind"))
        yield _command("SmolLM2, from the second run", smol)
        with Client(scratch) as client:
            yield from _keystrokes(client, smol)
            yield from _large_text(client, smol)


def _command(name: str, folder: Path) -> Result:
    command = [WEIGHTLINT, "tokenize", folder, "--text", TEXT]
    first, ours, script = process(command, runs=1), process(command, runs=7), python(SCRIPT, folder, TEXT)
    return Result(
        f"`tokenize` on {name}",
        ours,
        "10 times as fast as the script; under 100 MB",
        met=ours.seconds * 10 <= script.seconds and (ours.megabytes or 0) < 100,
        script=script,
        floor=python(FLOOR, folder, TEXT),
        note=f"Script: AutoTokenizer. Floor: `tokenizers` on the file, no chat. First run: {first.seconds:.2f} s.",
    )


def _keystrokes(client: Client, folder: Path) -> Iterator[Result]:
    prose, keys = seeded_prose(4000), itertools.count()

    def press(in_chat: bool) -> None:
        text = prose[next(keys) :][:2000]
        chat = {"messages": [{"role": "user", "content": text}], "variables": {}, "generation_prompt": True}
        client.request(
            "weightlint/tokenizer/view", {"uri": folder.as_uri(), **({"chat": chat} if in_chat else {"text": text})}
        )

    press(in_chat=True)
    for tab, timing in (("Text", calls(lambda: press(False))), ("Chat", calls(lambda: press(True)))):
        job = f"A keystroke in the {tab} tab, 2,000 characters"
        yield Result(
            job, timing, "under 30 ms", timing.seconds < 0.03, note="SmolLM2; 95th percentile, through the server."
        )


def _large_text(client: Client, folder: Path) -> Iterator[Result]:
    prose, edits = seeded_prose(1_000_000), itertools.count()
    backend = Tokenizer.from_file(str(folder / "tokenizer.json"))
    floor = calls(lambda: len(backend.encode(prose)), runs=5, percentile=50)
    for job, method in (("counted", "count"), ("counted, decoded and its first page laid out", "view")):

        def ask(method: str = method) -> None:
            client.request(f"weightlint/tokenizer/{method}", {"uri": folder.as_uri(), "text": f"{next(edits)}{prose}"})

        ours = calls(ask, runs=5, percentile=50)
        met, note = ours.seconds <= 1.5 * floor.seconds, "SmolLM2, through the server. Floor: `Tokenizer.encode`."
        yield Result(f"A 1 MB text, {job}", ours, "within 1.5 times the floor", met, floor=floor, note=note)


def seeded_prose(characters: int) -> str:
    """Seeded English and code, from the words of a standard module."""
    words = Path(random.__file__).read_text(encoding="utf-8").split()
    return " ".join(random.Random(0).choices(words, k=characters // 3))[:characters]
