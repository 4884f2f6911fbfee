"""A seeded sample of `scripts/sweep_model_types.py`: sound saves are quiet, and planted faults are found."""

import subprocess
import sys

from support.inputs import ROOT


def test_a_sample_of_model_types():
    command = [sys.executable, ROOT / "scripts" / "sweep_model_types.py", "--sample", "12", "--seed", "1"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr[-2000:]
    assert done.stdout.count(": sound by the library") >= 6 and done.stdout.count(": found") >= 6, done.stdout
