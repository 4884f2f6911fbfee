"""Fuzz one of the parsers that are our own, with atheris (`pip install atheris`; Linux and macOS).

    python fuzz/run.py pickle -max_total_time=60

The targets are pickle, zip, safetensors, gguf, sharded, quantized and code. Further flags are libFuzzer's. Inputs that
reach new code are kept in `.fuzz_cache/TARGET`, where the next run goes on from them. One that raises, hangs or takes
too much memory is written to the working directory; pass its name as the only flag to run it again.
"""

import io
import itertools
import json
import pkgutil
import shutil
import subprocess
import sys
import zipfile
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from random import Random

import atheris
from mutators import MUTATORS

LIMITS = ["-timeout=10", "-rss_limit_mb=1000"]
#: Their inputs are folders in a zip, which a changed byte would only spoil.
FOLDERS = ("sharded", "quantized")
_numbers = itertools.count()


def mutate(target: str, content: bytes, max_size: int, seed: int) -> bytes:
    chance = Random(seed)
    if target in FOLDERS or chance.random() < 0.6:
        with suppress(ValueError):
            return MUTATORS[target](content, chance)[:max_size]
    return bytes(atheris.Mutate(content, max_size))


def read_weights(scratch: Path, content: bytes) -> None:
    """Lists the file, compares it with a sound one, and reads its values."""
    from weightlint import diff, fit, stats
    from weightlint.api.inspection import facts, headline, inspect
    from weightlint.records import WeightlintError
    from weightlint.serialize import document

    (path := scratch / f"{next(_numbers)}.bin").write_bytes(content)  # A new name, which no cache knows.
    report = inspect(path)
    assert report.format or report.findings
    json.dumps([document(report), headline(report), list(facts(report))], allow_nan=False)
    with suppress(WeightlintError):
        fit(path, scratch / "base.safetensors")
    json.dumps([document(stats(path)), document(diff(path, scratch / "base.safetensors"))], allow_nan=False)
    path.unlink()


def read_folder(scratch: Path, content: bytes) -> None:
    """Lists the folder, reads its values, and writes them as one file."""
    from weightlint import convert, inspect, stats
    from weightlint.records import WeightlintError
    from weightlint.serialize import document

    if not zipfile.is_zipfile(io.BytesIO(content)):
        return
    folder = scratch / str(next(_numbers))
    zipfile.ZipFile(io.BytesIO(content)).extractall(folder)
    try:
        with suppress(WeightlintError):
            json.dumps([document(inspect(folder)), document(stats(folder))], allow_nan=False)
            convert(folder, folder / "whole.safetensors")
    finally:
        shutil.rmtree(folder)


def evaluate(scratch: Path, content: bytes) -> None:
    from weightlint.code.analysis import analyze
    from weightlint.project.sources import Project

    path = str(scratch / "workspace" / f"script{next(_numbers)}.py")
    analyze(path, Project((scratch / "workspace",), {path: content.decode(errors="replace")}))


def main(target: str, flags: list[str]) -> None:
    scratch = Path(".fuzz_cache", target).absolute()
    if not scratch.exists():  # In a process of its own, which keeps torch out of this one.
        subprocess.run([sys.executable, Path(__file__).with_name("seeds.py"), target, scratch], check=True)
    # The readers are imported late, so all of the packages under test are imported here, to be instrumented.
    with atheris.instrument_imports(include=["weightlint"]):
        for package in ["weightlint.code"] if target == "code" else ["weightlint.formats", "weightlint.adapters"]:
            for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
                import_module(module.name)
    corpus = [] if flags and not flags[0].startswith("-") else [str(scratch / "corpus")]
    tests = {"code": evaluate} | dict.fromkeys(FOLDERS, read_folder)
    test = partial(tests.get(target, read_weights), scratch)
    longest = f"-max_len={2**20 if target in FOLDERS else 2**15}"
    atheris.Setup([sys.argv[0], *LIMITS, longest, *flags, *corpus], test, custom_mutator=partial(mutate, target))
    atheris.Fuzz()


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in MUTATORS:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2:])
