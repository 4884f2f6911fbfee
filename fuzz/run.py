"""Fuzz one of the parsers that are our own, with atheris (`pip install atheris`; Linux and macOS).

    python fuzz/run.py pickle -max_total_time=60

The targets are pickle, zip, safetensors, gguf and code. Further flags are libFuzzer's. An input that raises, hangs
or takes too much memory is written to the working directory; pass its name as the only flag to run it again.
"""

import itertools
import json
import pkgutil
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import atheris

TARGETS = ("pickle", "zip", "safetensors", "gguf", "code")
LIMITS = ["-timeout=10", "-rss_limit_mb=1000", "-max_len=32768"]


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
    atheris.Setup([sys.argv[0], *LIMITS, *flags, *corpus], evaluate if target == "code" else read_weights)
    atheris.Fuzz()


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory(prefix="weightlint-fuzz-") as folder:
        main(sys.argv[1], sys.argv[2:], Path(folder))
