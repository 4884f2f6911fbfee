"""`hf://`, against a stand-in for the Hub on this machine, and against one published model."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from huggingface_hub import constants, save_torch_state_dict

from support.command import weightlint
from support.inputs import published
from weightlint.formats import remote

WEIGHTS = {name: torch.ones(1_000_000) for name in "ab"}


class Hub(BaseHTTPRequestHandler):
    """Serves its folder as `acme/open`. As on the Hub, a gated model's list of files is public."""

    def do_GET(self):
        folder = self.server.folder
        listing = re.fullmatch(r"/api/models/acme/(open|gated)\??", self.path)
        file = re.fullmatch(r"/acme/(open|gated)/resolve/\w+/(.*)", self.path)
        if listing:
            names = [{"rfilename": path.relative_to(folder).as_posix()} for path in folder.rglob("*.*")]
            self.answer(200, json.dumps({"id": "acme/open", "sha": "a" * 40, "siblings": names}).encode())
        elif not file:
            self.answer(401, b"", {"X-Error-Code": "RepoNotFound"})
        elif file[1] == "gated":
            self.answer(401, b"", {"X-Error-Code": "GatedRepo"})
        else:
            content = (folder / file[2]).read_bytes()
            first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            self.answer(206, content[first : last + 1], {"Content-Range": f"bytes {first}-{last}/{len(content)}"})

    def answer(self, status, body, headers=None):
        self.server.sent += len(body)
        self.send_response(status)
        for header in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    save_torch_state_dict(WEIGHTS, tmp_path, max_shard_size="5MB")
    (tmp_path / "config.json").write_text('{"architectures": ["Tiny"]}')
    (tmp_path / "old").mkdir()
    torch.save(WEIGHTS, tmp_path / "old" / "last.pt")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.sent = tmp_path, 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        remote._read.cache_clear()
        yield server
        server.shutdown()


@pytest.mark.parametrize(("file", "kind"), [("", "sharded"), ("/old/last.pt", "torch-zip")])
def test_a_model_is_listed_from_a_small_part_of_it(hub, file, kind):
    report = weightlint("inspect", f"hf://acme/open{file}", "--json").json
    assert (report["format"], report["parameter_count"], report["findings"]) == (kind, 2_000_000, [])
    assert hub.sent < 8_000_000 / 8


@pytest.mark.parametrize(
    ("address", "status", "words"),
    [
        ("hf://acme/gated", 1, "is gated"),
        ("hf://acme/absent", 2, "is not on the Hub"),
        ("hf://acme/open/absent.pt", 2, "has no such file"),
        ("hf://acme", 2, "Write `hf://OWNER/NAME`"),
    ],
)
def test_each_refusal_has_its_own_message(hub, address, status, words):
    outcome = weightlint("inspect", address)
    assert outcome.status == status
    assert words in outcome.out + outcome.err


def test_offline_by_choice_is_not_remembered(hub, monkeypatch):
    with monkeypatch.context() as offline:
        offline.setattr(constants, "HF_HUB_OFFLINE", True)
        assert "Unset `HF_HUB_OFFLINE`" in weightlint("inspect", "hf://acme/open").out
    assert weightlint("inspect", "hf://acme/open").status == 0


def test_a_hub_that_hangs_up(hub, monkeypatch):
    monkeypatch.setattr(Hub, "do_GET", lambda _: None)
    outcome = weightlint("inspect", "hf://acme/open", "--json")
    assert outcome.status == 1
    assert "cannot be reached" in outcome.json["findings"][0]["message"]


def test_a_published_model_is_listed_as_its_download_is():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    local, distant = (weightlint("inspect", path, "--json").json for path in (published(name, True), f"hf://{name}"))
    assert len(local["tensors"]) == 104
    assert (distant["tensors"], distant["architecture"]) == (local["tensors"], local["architecture"])
