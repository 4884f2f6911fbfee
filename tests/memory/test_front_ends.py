"""`inspect --context` and the Memory tab, on a real model and its GGUF."""

import re
import subprocess

import pytest

from support import llama_cpp
from support.command import weightlint
from weightlint.ide.panels import memory as panel
from weightlint.ide.panels import weights


def test_a_gguf_gets_what_llama_cpp_allocates():
    path = llama_cpp.smollm2_gguf("Q4_K_M")
    options = ["-c", "1000", "-n", "0", "-p", "a", "-t", "1", "-no-cnv", "-v", "--no-warmup", "-fit", "off"]
    command = [llama_cpp.llama_tool("llama-completion"), "-m", path, *options]
    log = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True).stderr.decode("latin-1")
    memory = weightlint("inspect", path, "--context", "1000", "--json").json["memory"]
    assert f"{memory['kv_cache'] / 2**20:.2f}" == re.search(r"llama_kv_cache: size = +([\d.]+) MiB", log)[1]
    assert f"{memory['weights'] / 2**20:.2f}" == re.search(r"file size += +([\d.]+) MiB", log)[1]
    assert "multiple of 256" in memory["assumes"]


def test_the_hub_the_folder_and_the_tab_agree():
    folder = llama_cpp.smollm2()
    local = weightlint("inspect", folder, "--context", "16384", "--batch", "2", "--json").json["memory"]
    remote = weightlint("inspect", f"hf://{llama_cpp.SMOLLM2}", "--context", "16k", "--batch", "2", "--json").json
    assert remote["memory"] == local
    assert local["kv_cache"] == 2 * 16384 * 30 * 2 * 3 * 64 * 2  # 30 layers of 3 KV heads of 64, in bfloat16.
    assert "states a context of 8,192" in local["assumes"]
    view = panel.needed(folder, 16384, 2)
    assert [(part.label, part.size) for part in view.parts] == [("Weights", "269.0 MB"), ("KV cache", "755.0 MB")]
    assert weights.overview(folder).context_length == 8192


@pytest.mark.parametrize("flags", [["--context", "0"], ["--context", "8", "--batch", "-1"], ["--batch", "2"]])
def test_a_wrong_call(tmp_path, flags):
    assert weightlint("inspect", tmp_path, *flags).status == 2
