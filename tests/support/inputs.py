"""Inputs from outside the repository: the case folders beside it, and published models."""

import hashlib
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from filelock import FileLock

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
GENERATORS = {
    "formats": "formats/make_checkpoints.py",
    "tokenizers": "tokenizers/make_tokenizers.py",
    "loading": "loading/make_scenarios.py",
    "verdicts": "cases/make_verdicts.py",
    "runs": "cases/make_runs.py",
    "folders": "cases/make_folders.py",
    "packed": "cases/make_packed.py",
    "datasets": "cases/make_datasets.py",
}


def shared(path):
    if not (SHARED / path).exists():
        pytest.skip(f"needs ../shared/{path}")
    return SHARED / path


def generated(area):
    """The folder that an area's generator wrote, with its expected.json. It is kept, so do not write to it."""
    script = shared(GENERATORS[area])
    sources = [path.read_bytes() for path in sorted(script.parent.glob("*.py"))]
    recipe = repr([sources, *map(version, ("torch", "transformers", "peft", "safetensors"))])
    out = ROOT / ".cases_cache" / f"{area}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"
    out.parent.mkdir(exist_ok=True)
    with FileLock(f"{out}.lock"):
        if not (out / "expected.json").exists():
            subprocess.run([sys.executable, "-B", script, out], check=True)
    return out


def published(name, weights=False):
    """A Hub model's folder in the local cache: its configs and tokenizer, and its safetensors on request."""
    from huggingface_hub import hf_hub_download, list_repo_files

    endings = (".json", ".txt", ".jinja", ".model", *(["model.safetensors"] if weights else []))
    try:
        # File by file, since a mirror may serve only the main branch, and `snapshot_download` asks for a commit.
        wanted = [file for file in list_repo_files(name) if file.endswith(endings) and "/" not in file]
        paths = [hf_hub_download(name, file) for file in wanted]
        return Path(paths[0]).parent
    except Exception as error:
        pytest.skip(f"needs {name} from the Hub: {type(error).__name__}")
