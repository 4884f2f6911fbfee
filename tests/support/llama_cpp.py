"""llama.cpp's own tools, which `scripts/install_llama_cpp.sh` installs, and the files that they make."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from support.inputs import published

FOLDER = Path(os.environ.get("LLAMA_CPP") or Path.home() / ".cache" / "llama-cpp")
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def _installed(path):
    if not (FOLDER / path).exists():
        pytest.skip("needs llama.cpp: run scripts/install_llama_cpp.sh")
    return FOLDER / path


def llama_tool(name):
    """A program, such as `llama-tokenize`."""
    return _installed(f"programs/bin/{name}")


def vocabulary(name):
    """One of the real vocabularies that llama.cpp tests itself with, such as `qwen2`: a GGUF with no tensors."""
    return _installed(f"source/models/ggml-vocab-{name}.gguf")


def convert(folder, out, *options):
    """Converts a transformers folder with `convert_hf_to_gguf.py`."""
    _run(sys.executable, _installed("source/convert_hf_to_gguf.py"), folder, "--outfile", out, *options)
    return out


def smollm2():
    """The transformers folder, with its weights."""
    return published(SMOLLM2, weights=True)


def smollm2_gguf(kind="F16"):
    """SmolLM2 as `F16` or as a type of `llama-quantize`, such as `Q4_K_M`. It is kept, so do not write to it."""
    folder = smollm2()
    # Installing another llama.cpp empties `source`, and so these are made again.
    out = _installed("source") / "made" / folder.name / f"smollm2-{kind}.gguf"
    out.parent.mkdir(parents=True, exist_ok=True)
    unfinished = out.with_suffix(".part")
    with FileLock(f"{out}.lock"):
        if out.exists():
            return out
        if kind == "F16":
            convert(folder, unfinished, "--outtype", "f16")
        else:
            _run(llama_tool("llama-quantize"), smollm2_gguf("F16"), unfinished, kind)
        unfinished.rename(out)
    return out


def _run(*command):
    result = subprocess.run(command, capture_output=True, check=False)
    assert result.returncode == 0, result.stderr.decode(errors="replace")[-2000:]
    return result.stdout
