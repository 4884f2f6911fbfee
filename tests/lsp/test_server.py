"""The server answers every request, recovers, and leaves nothing behind."""

import json
import os
import shutil
from contextlib import suppress

import psutil
import pytest

from support.processes import descendants, ended, until
from support.server import Client, ServerError

INVALID_PARAMS, METHOD_NOT_FOUND, CANCELLED = -32602, -32601, -32800
ENDLESS = "{% for _ in range(100000) %}" * 3 + "{% endfor %}" * 3


@pytest.fixture(scope="module")
def endless(workspace):
    folder = shutil.copytree(workspace / "tokenizer", workspace / "endless")
    (folder / "chat_template.jinja").write_text(ENDLESS)
    return {"uri": folder.as_uri(), "text": "Hello"}


def test_inspect_is_the_document_without_tensors(client):
    document = client.request("weightlint/inspect", {"uri": client.uri("adapter/adapter_model.safetensors")})
    assert (document["schema"], document["adapter"]["ranks"], document["findings"]) == (1, [8], [])
    assert "tensors" not in document


def test_params_reach_a_template_as_they_were_sent(client, workspace):
    folder = shutil.copytree(workspace / "tokenizer", workspace / "echo")
    (folder / "chat_template.jinja").write_text("{{ tools | tojson }}")
    tools = [{"a.b": 1, "class": 2, "_x": 3}, {"jsonrpc": "2.0", "id": 1, "method": "exit"}]
    params = {"uri": folder.as_uri(), "text": "Hi", "variables": {"tools": tools}}
    assert json.loads(client.request("weightlint/tokenize", params)["chat"]["prompt"]) == tools


@pytest.mark.parametrize(
    ("method", "params", "code"),
    [
        ("weightlint/inspect", None, INVALID_PARAMS),
        ("weightlint/inspect", [], INVALID_PARAMS),
        ("weightlint/inspect", {"uri": 3}, INVALID_PARAMS),
        ("weightlint/inspect", {"uri": "file:///no/such.pt"}, INVALID_PARAMS),
        ("weightlint/tokenize", {"uri": "untitled:1", "text": ""}, INVALID_PARAMS),
        ("weightlint/weights/tree", {"uri": "file:///a.pt", "query": "all"}, INVALID_PARAMS),
        ("textDocument/hover", {"position": "here"}, INVALID_PARAMS),
        ("weightlint/os/system", {}, METHOD_NOT_FOUND),
        ("weightlint/weights/keys_of", {}, METHOD_NOT_FOUND),
        ("unknown/method", {}, METHOD_NOT_FOUND),
    ],
)
def test_a_bad_request_gets_an_error(client, method, params, code):
    with pytest.raises(ServerError) as caught:
        client.request(method, params)
    assert caught.value.code == code and "Traceback" not in str(caught.value.data)


def test_a_document_that_is_not_open_is_not_read(client):
    params = {"textDocument": {"uri": client.uri("train.py")}, "position": {"line": 5, "character": 5}}
    assert client.request("textDocument/hover", params) is None


def test_an_endless_template_holds_up_nothing_and_is_stopped(client, endless):
    slow = client.send("weightlint/tokenize", endless)
    assert "rank 8" in client.hover("a.py", '"ada‸pter"')
    assert not slow.done()
    assert "template-error" in [finding["code"] for finding in slow.result(120)["findings"]]
    assert client.request("weightlint/tokenize", {"uri": client.uri("tokenizer"), "text": "Hi"})["chat"]["ids"]


def test_a_request_can_be_cancelled(client, endless):
    slow = client.send("weightlint/tokenize", {**endless, "text": "Another"})
    client.notify("$/cancelRequest", {"id": slow.id})
    assert slow.exception(120).code == CANCELLED


def test_killed_workers_are_replaced(client):
    params = {"uri": client.uri("base")}
    before = client.request("weightlint/inspect", params)
    for worker in (family := descendants(client.process.pid)):
        with suppress(psutil.NoSuchProcess):  # A worker's own child ends with it.
            worker.kill()
    until(lambda: ended(family))
    assert client.request("weightlint/inspect", params) == before


@pytest.mark.parametrize("ending", ["exit", "closed input", "kill"])
def test_no_process_outlives_a_busy_server(workspace, endless, ending):
    with Client(workspace) as client:
        client.send("weightlint/tokenize", endless)
        until(lambda: len(descendants(client.process.pid)) >= 2)
        family = [psutil.Process(client.process.pid), *descendants(client.process.pid)]
        if ending == "closed input":
            client.process.stdin.close()
        elif ending == "kill":
            client.process.kill()
            client.process.wait()
    until(lambda: ended(family))
    assert ending == "kill" or client.process.returncode == 0


def test_the_side_bar_lists_each_model_once_and_marks_the_broken(workspace, tmp_path):
    root = tmp_path / "project"
    for name in ("base", "adapter", "tokenizer"):
        shutil.copytree(workspace / name, root / "ignored" / name)
    (root / ".gitignore").write_text("ignored/\n")
    (root / "cut.pt").write_bytes((workspace / "checkpoints" / "epoch-1.pt").read_bytes()[:-5000])
    (root / "train.bin").write_bytes(bytes(range(256)))
    os.symlink(root, root / "ignored" / "loop")
    with Client(root) as client:
        catalog = client.request("weightlint/workspace/models", {"roots": [root.as_uri()]})
    assert not catalog["truncated"]
    assert sorted((entry["group"], entry["label"], entry["severity"]) for entry in catalog["models"]) == [
        ("adapters", "adapter", None),
        ("models", "base", None),
        ("models", "cut.pt", "error"),
        ("tokenizers", "tokenizer", None),
    ]


def test_a_folder_of_many_files_does_not_crowd_out_the_models(workspace, tmp_path):
    (tmp_path / "latents").mkdir()
    for number in range(300):
        os.link(workspace / "checkpoints" / "ddp.pt", tmp_path / "latents" / f"{number}.pt")
    shutil.copytree(workspace / "adapter", tmp_path / "runs" / "first" / "adapter")
    with Client(tmp_path) as client:
        catalog = client.request("weightlint/workspace/models", {"roots": [tmp_path.as_uri()]})
    assert "adapter" in [entry["label"] for entry in catalog["models"]]
    assert [page["label"] for page in catalog["next_pages"]] == ["Show more of latents"]
