"""Installs the package as users do, away from the checkout and with no test dependency, and runs every command."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))

from support.server import Client  # noqa: E402

PYTHONS = Path.home() / ".cache" / "weightlint-ci"
TORCH = next(line for line in (ROOT / "requirements-dev.txt").read_text().split() if line.startswith("torch=="))


class Install(NamedTuple):
    #: None is the interpreter that runs this script.
    python: str | None
    source: str
    extra: str = ""
    beside: tuple[str, ...] = ()


INSTALLS = (
    Install("3.10", "wheel", beside=("transformers==4.57.*",)),
    Install("3.15", "git"),
    Install(None, "wheel", "[torch]", (TORCH,)),
    Install(None, "git", "[torch]", (TORCH, "transformers==4.57.*")),
)

#: Each command, its exit status, and something that it must print.
COMMANDS = (
    ("inspect adapter", 0, "rank 8"),
    ("inspect checkpoints/epoch-1.pt --json", 0, '"torch-zip"'),
    ("tokenize tokenizer --text Hello", 0, "<|im_start|>"),
    ("tokenize tokenizer --dataset data.jsonl", 0, "12 rows"),
    ("tokenize sentencepiece --text the --json", 0, '"decoded": "the"'),
    ("check train.py", 1, "key-mismatch"),
    ("fit checkpoints/ddp.pt base", 1, "strip:module."),
    ("convert checkpoints/ddp.pt fixed.safetensors --rule strip:module.", 0, "fixed.safetensors"),
    ("fit fixed.safetensors base --json", 0, '"fits": true'),
    ("fit adapter base --json", 0, '"fits": true'),
    ("convert adapter kohya.safetensors --to kohya", 0, "kohya.safetensors"),
    ("stats base", 0, "embed_tokens"),
    ("diff checkpoints/epoch-1.pt checkpoints/epoch-2.pt", 1, "q_proj"),
)
TRAIN_SENTENCEPIECE = """
import sentencepiece
sentencepiece.SentencePieceTrainer.train(
    input="train.py", model_prefix="sentencepiece/tokenizer", model_type="bpe", vocab_size=360, byte_fallback=True,
    minloglevel=2)
"""
LOAD_WEIGHTS = """
from transformers import AutoConfig, AutoModelForCausalLM
from weightlint.torch import load_adapted
load_adapted(AutoModelForCausalLM.from_config(AutoConfig.from_pretrained("base")), "base", "adapter")
"""


def run(*command: object, cwd: Path | None = None, status: int = 0, prints: str = "") -> None:
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, encoding="utf-8")
    if done.returncode != status or prints not in done.stdout:
        sys.exit(f"{command} should print {prints!r} and end with {status}:\n{done.stdout}{done.stderr}")


def interpreter(version: str | None) -> Path:
    if version is None:
        return Path(sys.executable)
    home = PYTHONS / f"python-{version}"
    if not (home / "bin" / "python").exists():
        run("micromamba", "create", "-qy", "-p", home, "--override-channels", "-c", "conda-forge", f"python={version}")
    return home / "bin" / "python"


def try_out(install: Install, source: str, scratch: Path) -> None:
    tools, work = scratch / "environment" / "bin", scratch / "work 模型"
    run(interpreter(install.python), "-m", "venv", tools.parent)
    run(tools / "pip", "install", "--no-compile", f"weightlint{install.extra} @ {source}", *install.beside)

    run(sys.executable, ROOT / "examples" / "make_workspace.py", work)
    (work / "sentencepiece").mkdir()
    (work / "sentencepiece" / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "LlamaTokenizer"}))
    run(tools / "python", "-c", TRAIN_SENTENCEPIECE, cwd=work)

    os.environ["WEIGHTLINT_CACHE"] = str(scratch / "cache")
    for command, status, prints in COMMANDS:
        run(tools / "weightlint", *command.split(), cwd=work, status=status, prints=prints)
    if install.extra:
        run(tools / "python", "-c", LOAD_WEIGHTS, cwd=work)
    with Client(work, command=[tools / "weightlint", "serve"]) as client:
        assert "rank 8" in client.hover("notes.md", "`adap‸ter`")
        client.open("train.py", (work / "train.py").read_text())
        published = client.wait_for("textDocument/publishDiagnostics", lambda params: params["diagnostics"])
        assert published["diagnostics"][0]["code"] == "key-mismatch"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        run(sys.executable, "-m", "build", "--outdir", folder, ROOT)
        repository = ROOT.as_uri().replace("file://", "git+file://localhost")  # An older pip wants a host.
        sources = {"wheel": next(Path(folder).glob("*.whl")).as_uri(), "git": repository}
        for install in INSTALLS:
            try_out(install, sources[install.source], Path(folder, "install"))
            shutil.rmtree(Path(folder, "install"))
            print("Every command runs:", install, flush=True)


if __name__ == "__main__":
    main()
