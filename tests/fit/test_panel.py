"""The fit panel's requests, through the real server."""

import json

import pytest
import torch
from safetensors.torch import load_file, save_file

from support.server import Client, ServerError

BLOCKS = {f"h.{at}.fc.weight": torch.full((2, 3), float(at)) for at in range(4)}


@pytest.fixture
def panel(tmp_path):
    torch.save({f"module.{name}": value for name, value in BLOCKS.items()}, tmp_path / "ddp.pt")
    save_file(BLOCKS | {"head.weight": torch.ones(2)}, tmp_path / "net.safetensors")
    with Client(tmp_path) as client:
        pair = {"uri": client.uri("ddp.pt"), "target": client.uri("net.safetensors"), "rules": []}
        yield lambda name, /, **params: client.request(f"weightlint/fit/{name}", pair | params)


def test_a_repair_moves_the_counts_and_the_rows(panel):
    first = panel("summary")
    assert first["counts"] == "5 missing, 4 unexpected"
    rules = first["repairs"][0]["rules"]
    assert panel("summary", rules=rules)["counts"] == "4 matched, 1 missing"
    rows = panel("tree", rules=rules, query={}, misfits=False)["rows"]
    assert {row["label"]: row["cells"] for row in rows} == {
        "h.0…3.fc.weight": ["[2, 3]", "[2, 3]", "4 matched"],
        "head.weight": ["—", "[2]", "missing"],
    }
    assert [row["key"] for row in panel("tree", rules=rules, query={}, misfits=True)["rows"]] == ["head.weight"]


@pytest.mark.parametrize("typed", ["ren", "rename:h", "select:mod", "rename:h.0=h.1"])
def test_a_half_typed_rule_leaves_the_others_standing(panel, typed):
    summary = panel("summary", rules=["strip:module. ", "", typed])
    assert summary["problem"] and summary["counts"] == "4 matched, 1 missing"


def test_convert_writes_the_proposed_file_once(panel, tmp_path):
    out = panel("summary")["out"]
    assert "4 tensors" in panel("convert", out=out, rules=["strip:module."])["message"]
    torch.testing.assert_close(load_file(tmp_path / "ddp-converted.safetensors"), BLOCKS)
    with pytest.raises(ServerError, match="exists"):
        panel("convert", out=out)


def test_a_tied_head_is_offered_its_copy(panel, tmp_path):
    config = {"model_type": "unheard_of", "architectures": ["UnheardOfForCausalLM"], "quantization_config": {"bits": 8}}
    (tmp_path / "tied").mkdir()
    (tmp_path / "tied" / "config.json").write_text(json.dumps(config))
    save_file({"embed_tokens.weight": torch.ones(4, 2)}, tmp_path / "tied" / "model.safetensors")
    pair = dict.fromkeys(("uri", "target"), (tmp_path / "tied").as_uri())
    summary = panel("summary", **pair)
    (repair,) = summary["repairs"]
    assert summary["fits"] and repair["rules"] == ["copy:embed_tokens.weight=lm_head.weight"]
    copied = panel("summary", **pair, rules=repair["rules"])
    assert (copied["counts"], copied["repairs"]) == ("2 matched", [])


def test_code_runs_on_its_own_request_and_on_no_other(panel, tmp_path):
    script = tmp_path / "net.py"
    script.write_text("from torch import nn\nopen(__file__ + '.ran', 'a').write('x')\nmake = lambda: nn.Linear(2, 2)")
    assert not panel("summary", target=script.as_uri())["fits"]
    with pytest.raises(ServerError, match="does not exist"):
        panel("summary", target=f"{script.as_uri()}:make")
    model = panel("run", uri=script.as_uri(), name="make")
    assert panel("summary", target=script.as_uri(), model=model)["counts"] == "2 missing, 4 unexpected"
    assert (tmp_path / "net.py.ran").read_text() == "x"
