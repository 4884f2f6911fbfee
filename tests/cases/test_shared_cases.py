"""The cases in ../shared/cases, through the installed command. They are slow, so `npm run cases` runs them."""

import runpy
import shutil
import sys
from pathlib import Path

import pytest

from support.inputs import generated, shared

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("area", ["verdicts", "runs", "folders", "packed", "datasets"])
def test_every_case_passes(area):
    judge = runpy.run_path(str(shared("cases/judge.py")))["judge"]
    command = shutil.which("weightlint", path=Path(sys.executable).parent)
    faults = judge(generated(area), command)
    assert faults
    assert {name: fault for name, fault in faults.items() if fault} == {}
