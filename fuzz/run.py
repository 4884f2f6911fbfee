"""Fuzz one of the parsers that are our own, with atheris (`pip install atheris`; Linux and macOS).

    python fuzz/run.py pickle -max_total_time=60

The targets are pickle, zip, safetensors, gguf and code. Further flags are libFuzzer's. An input that raises, hangs
or takes too much memory is written to the working directory; pass its name as the only flag to run it again.
"""

import itertools
import json
import pkgutil
import random
import re
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import atheris

TARGETS = ("pickle", "zip", "safetensors", "gguf", "code")
ODD_VALUES = [
    b"None",
    b"-1",
    b"10**99",
    b"1e999",
    b"''",
    b"'\\0'",
    b"'{0!x'",
    b"'%'",
    b"[]",
    b"{}",
    b"()",
    b"[[]]",
    b"*()",
]
LIMITS = ["-timeout=10", "-rss_limit_mb=1000", "-max_len=32768"]


def swap_words(content: bytes, max_size: int, seed: int) -> bytes:
    """Changed bytes seldom parse, so most changes to a script put one of its own words or lines in another's place."""
    chance = random.Random(seed)
    pieces = re.split(chance.choice([rb"(\w+|\"[^\"\n]*\")", rb"(?m)^ *(.+)$"]), content)
    if len(pieces) < 3 or chance.random() < 0.2:
        return bytes(atheris.Mutate(content, max_size))
    pieces[chance.randrange(1, len(pieces), 2)] = chance.choice(chance.choice([pieces[1::2], ODD_VALUES]))
    return b"".join(pieces)[:max_size]


def main(target: str, flags: list[str], scratch: Path) -> None:
    # In a process of its own, which keeps torch out of this one.
    subprocess.run([sys.executable, Path(__file__).with_name("seeds.py"), target, scratch], check=True)
    # The readers are imported late, so all of the package under test is imported here, to be instrumented.
    package = "weightlint.code" if target == "code" else "weightlint.formats"
    with atheris.instrument_imports(include=["weightlint"]):
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
            import_module(module.name)
    from weightlint.api.inspection import facts, headline, inspect
    from weightlint.code.analysis import analyze
    from weightlint.code.project import Project
    from weightlint.serialize import document

    workspace, numbers = scratch / "workspace", itertools.count()

    def read_weights(content: bytes) -> None:
        (path := scratch / f"{next(numbers)}.bin").write_bytes(content)  # A new name, which no cache knows.
        report = inspect(path)
        path.unlink()
        assert report.format or report.findings
        json.dumps([document(report), headline(report), list(facts(report))], allow_nan=False)

    def evaluate(content: bytes) -> None:
        path = str(workspace / f"script{next(numbers)}.py")
        analyze(path, Project((workspace,), {path: content.decode(errors="replace")}))

    corpus = [] if flags and not flags[0].startswith("-") else [str(scratch / "corpus")]
    arguments = [sys.argv[0], *LIMITS, *flags, *corpus]
    if target == "code":
        atheris.Setup(arguments, evaluate, custom_mutator=swap_words)
    else:
        atheris.Setup(arguments, read_weights)
    atheris.Fuzz()


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory(prefix="weightlint-fuzz-") as folder:
        main(sys.argv[1], sys.argv[2:], Path(folder))
