"""The pairs beside the repository, whose answers come from load_state_dict and peft."""

import json

import pytest

from support.command import weightlint
from support.inputs import generated

PAIRS = 21


@pytest.fixture(scope="module")
def cases():
    folder = generated("loading")
    pairs = json.loads((folder / "expected.json").read_text())["fit"]
    assert len(pairs) == PAIRS
    return folder / "fit", pairs


@pytest.mark.parametrize("number", range(PAIRS))
def test_a_pair_gets_the_libraries_answer(cases, number):
    folder, pair = cases[0], cases[1][number]

    def fit(rules=()):
        flags = [f"--rule={rule}" for rule in rules]
        return weightlint("fit", pair["source"], pair["target"], "--json", *flags, cwd=folder)

    outcome = fit()
    fields = [field for field in ("fits", "matched", "missing", "unexpected", "shape_mismatches") if field in pair]
    assert {field: outcome.json[field] for field in fields} == {field: pair[field] for field in fields}, pair["name"]
    assert outcome.status == (not pair["fits"])
    assert any(finding["severity"] == "error" for finding in outcome.json["findings"]) != pair["fits"]
    assert bool(outcome.json["suggested_rules"]) == bool(pair["repair"])
    if pair["repair"]:
        repaired = fit(outcome.json["suggested_rules"])
        assert (repaired.status, repaired.json["tied"]) == (0, pair["tied_after"])
