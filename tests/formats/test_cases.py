"""Every sound, broken and unsafe file of the case generator."""

import json
import runpy

from support.command import weightlint
from support.inputs import generated, shared


def test_every_case_is_listed_as_its_library_loads_it():
    folder = generated("formats")
    faults = runpy.run_path(str(shared("formats/compare.py")))["faults"]
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    wrong = {}
    for name, entry in expected["files"].items():
        outcome = weightlint("inspect", folder / name, "--json")
        wrong[name] = faults(entry, outcome.json, outcome.status)
        assert weightlint("inspect", folder / name).status == outcome.status
    assert len(wrong) >= 74
    assert {name: found for name, found in wrong.items() if found} == {}
    assert not (folder / expected["marker"]).exists()
