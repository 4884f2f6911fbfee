"""Write a target's first inputs into SCRATCH/corpus: `python fuzz/seeds.py TARGET SCRATCH`."""

import ast
import io
import subprocess
import sys
import textwrap
import zipfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MAGICS = {"zip": b"PK", "gguf": b"GGUF"}


def weight_files(target: str, scratch: Path) -> Iterator[bytes]:
    sys.path.insert(0, str(ROOT / "tests"))
    from support.weight_files import samples, torch_bytes

    legacy_start = torch_bytes(None, legacy=True).partition(b"\x80\x02N.")[0]
    for name, content in samples(scratch).items():
        kind = "safetensors" if name.endswith(".safetensors") else "pickle"
        if target == next((key for key, magic in MAGICS.items() if content.startswith(magic)), kind):
            yield content
        elif target == "pickle" and content.startswith(MAGICS["zip"]):
            # Out of its zip, where a change of length would spoil the directory first.
            archive = zipfile.ZipFile(io.BytesIO(content))
            yield legacy_start + archive.read("archive/data.pkl") + b"]."


def scripts(scratch: Path) -> Iterator[bytes]:
    """The example workspace's script, and the snippets that the tests check."""
    subprocess.run([sys.executable, ROOT / "examples" / "make_workspace.py", scratch / "workspace"], check=True)
    yield (scratch / "workspace" / "train.py").read_bytes()
    for test in sorted([*ROOT.glob("tests/code/*.py"), *ROOT.glob("tests/editor/*.py")]):
        for node in ast.walk(ast.parse(test.read_bytes())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and "load" in node.value:
                yield f"import torch\n{textwrap.dedent(node.value)}".encode()


if __name__ == "__main__":
    target, scratch = sys.argv[1], Path(sys.argv[2])
    (scratch / "corpus").mkdir()
    for number, seed in enumerate(scripts(scratch) if target == "code" else weight_files(target, scratch)):
        (scratch / "corpus" / str(number)).write_bytes(seed)
