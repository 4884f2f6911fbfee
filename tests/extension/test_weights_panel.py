import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

from support.inputs import ROOT
from support.server import Client, ServerError


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("模型 a+b")
    subprocess.run([sys.executable, ROOT / "examples" / "make_workspace.py", folder], check=True)
    with Client(folder) as client:
        yield client


def ask(client, request, name, **params):
    return client.request(f"weightlint/weights/{request}", {"uri": client.uri(name), **params})


def test_the_tree_of_an_example_checkpoint_is_what_torch_loads(client):
    import torch

    saved = torch.load(client.roots[0] / "checkpoints" / "epoch-2.pt", weights_only=True)
    page = ask(client, "tree", "checkpoints/epoch-2.pt", query={"fold": False, "open_all": True, "count": 1000})
    rows = {row["key"]: row for row in page["rows"]}
    for name, tensor in saved["model"].items():
        assert rows[f"model.{name}"]["cells"] == ["fp32", str(list(tensor.shape)), f"{tensor.numel():,}"]
    assert rows["model"]["cells"][2] == f"{sum(tensor.numel() for tensor in saved['model'].values()):,}"
    assert (rows["epoch"]["cells"], rows["epoch"]["inert"]) == (["int", str(saved["epoch"]), ""], True)


def test_the_public_request_leaves_the_tensors_out(client):
    document = client.request("weightlint/inspect", {"uri": client.uri("adapter/adapter_model.safetensors")})
    assert (document["schema"], document["adapter"]["ranks"], "tensors" in document) == (1, [8], False)


def test_a_rewritten_file_is_read_anew_and_a_deleted_one_is_a_sentence(client):
    path = client.roots[0] / "changing.safetensors"
    for name in ("before", "after!"):
        save_file({name: np.zeros(2)}, path)
        assert [row["key"] for row in ask(client, "tree", path.name, query={})["rows"]] == [name]
    path.unlink()
    with pytest.raises(ServerError, match="does not exist"):
        ask(client, "overview", path.name)


def test_a_cut_file_has_its_cause_and_its_tree(client):
    (client.roots[0] / "cut.safetensors").write_bytes((client.roots[0] / "base/model.safetensors").read_bytes()[:9000])
    overview = ask(client, "overview", "cut.safetensors")
    assert [finding["code"] for finding in overview["findings"]] == ["truncated"]
    assert overview["readable"] and not overview["reopen"]


def test_one_of_pythons_own_pth_files_is_text(client):
    (client.roots[0] / "easy-install.pth").write_text("./src\n")
    assert ask(client, "overview", "easy-install.pth")["reopen"] == "text"


def test_private_metadata_is_set_apart_and_is_not_copied(client):
    save_file({"a": np.zeros(2)}, client.roots[0] / "m.safetensors", {"format": "pt", "ss_dataset_dirs": "holiday"})
    overview = ask(client, "overview", "m.safetensors")
    assert overview["metadata"] == [["format", "pt"]]
    assert overview["sensitive_metadata"] == [["ss_dataset_dirs", "holiday"]]
    assert "holiday" not in overview["text"]


def test_the_side_bar_goes_down_a_level_at_a_time(client):
    rows = ask(client, "branch", "base", ids=["/model."])["rows"]
    assert [row["label"] for row in rows] == ["embed_tokens.weight", "layers.0…3", "norm.weight"]
    rows = ask(client, "special_tokens", "tokenizer")["rows"]
    assert {row["label"]: row["cells"] for row in rows} == {"eos": ["<|im_end|>", "id 2"], "pad": ["<|pad|>", "id 0"]}
