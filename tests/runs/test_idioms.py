"""What a watcher reports, against what the parameters' values show."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = Path(__file__).parent / "programs" / "idioms.py"
SOUND = """strict cast_and_copied assigned_from_meta data_set_from_slices from_bytes from_a_buffer averaged
in_two_halves whole_model in_a_thread second_try head_replaced head_initialized_again""".split()  # noqa: SIM905
FAULTY = {
    "hidden_prefix": ("key-mismatch", "_orig_mod."),
    "swallowed_error": ("key-mismatch", "module."),
    "state_dict_only_updated": ("weights-not-loaded", "no load"),
    "built_again": ("weights-not-loaded", "weights.pt"),
    "emptied": ("weights-not-loaded", "weights.pt"),
    "shallower_file": ("key-mismatch", "blocks"),
    "other_width_filtered": ("shape-mismatch", "16"),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("idioms")
    done = subprocess.run([sys.executable, PROGRAM], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_sound_loads_are_counted_and_quiet(results):
    for name in SOUND:
        result = results[name]
        assert result["findings"] == [], name
        assert result["loads"][-1][1:] == [result["true"], 12], name
        assert result["loads"][-1][0].endswith((".pt", ".safetensors")), name


def test_silent_misloads_are_found_with_their_cause(results):
    for name, (code, words) in FAULTY.items():
        result = results[name]
        assert result["true"] < 12, name
        assert [finding[0] for finding in result["findings"]] == [code], name
        assert words in result["findings"][0][1], name
        assert result["loads"][-1][1] == result["true"], name


def test_the_count_follows_the_values_through_any_steps(results):
    for seed in range(20):
        result = results[f"random-{seed}"]
        assert [load[1:] for load in result["loads"]] == [[result["true"], 12]], seed
