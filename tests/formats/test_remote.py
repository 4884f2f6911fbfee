"""`hf://`, against a stand-in for the Hub on this machine, and against one published model."""

import json
import os
import re
import struct
import threading
import time
import tracemalloc
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import torch
from huggingface_hub import constants, save_torch_state_dict

from support.command import weightlint
from support.inputs import published
from weightlint.formats import hub_requests, remote
from weightlint.formats.names import display_name

WEIGHTS = {name: torch.ones(1_000_000) for name in "ab"}


class Hub(BaseHTTPRequestHandler):
    """Serves its folder as `acme/open`. As on the Hub, a gated model's list of files is public."""

    def do_GET(self):
        folder = self.server.folder
        listing = re.fullmatch(r"/api/models/acme/(open|gated)(/revision/refs%2F(pr%2F1|convert%2Fx))?\??", self.path)
        file = re.fullmatch(r"/acme/(open|gated)/resolve/\w+/(.*)", self.path)
        self.server.asked.append(self.path)
        if self.server.busy and self.server.asked.count(self.path) <= self.server.busy[1]:
            self.answer(self.server.busy[0], b"", {"Retry-After": 7})
        elif listing:
            names = [{"rfilename": path.relative_to(folder).as_posix()} for path in folder.rglob("*.*")]
            self.answer(200, json.dumps({"id": "acme/open", "sha": "a" * 40, "siblings": names}).encode())
        elif not file:
            self.answer(401, b"", {"X-Error-Code": "RepoNotFound"})
        elif file[1] == "gated":
            self.answer(401, b"", {"X-Error-Code": "GatedRepo"})
        elif not self.server.has_ranges:
            self.send_whole(folder / file[2])
        else:
            content = (folder / file[2]).read_bytes()
            first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
            self.answer(206, content[first : last + 1], {"Content-Range": f"bytes {first}-{last}/{len(content)}"})

    def send_whole(self, path):
        self.send_response(200)
        self.send_header("Content-Length", path.stat().st_size)
        self.end_headers()
        with open(path, "rb") as file, suppress(ConnectionError):
            while block := file.read(2**16):
                self.wfile.write(block)
                self.server.sent += len(block)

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
        #: `busy` is a status, and how often each address gets it.
        server.asked, server.busy, server.has_ranges = [], None, True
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


@pytest.mark.parametrize("revision", ["refs/pr/1", "refs%2Fpr%2F1", "refs/convert/x"])
@pytest.mark.parametrize("file", ["", "/old/last.pt"])
def test_a_revision_with_slashes(hub, revision, file):
    report = weightlint("inspect", f"hf://acme/open@{revision}{file}", "--json").json
    assert (report["parameter_count"], report["findings"]) == (2_000_000, [])
    assert "/revision/refs%2F" in hub.asked[0]
    assert display_name(f"hf://acme/open@{revision}/") == f"open@{revision}"


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_hub_is_asked_again_but_not_for_ever(hub, monkeypatch, status):
    waits = []
    monkeypatch.setattr("huggingface_hub.utils._http.time", SimpleNamespace(**vars(time) | {"sleep": waits.append}))
    hub.busy = status, 2
    assert weightlint("inspect", "hf://acme/open", "--json").json["parameter_count"] == 2_000_000
    assert min(waits) >= 7
    hub.busy = status, 1000
    assert f"status {status}" in weightlint("inspect", "hf://acme/open/old/last.pt").out


def test_a_server_without_ranges_is_hung_up_on_after_the_header(hub):
    size = 500_000_000
    tensor = {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}
    header = json.dumps({"__metadata__": {"note": "a" * 1_000_000}, "w": tensor}).encode()
    (path := hub.folder / "old/big.safetensors").write_bytes(struct.pack("<Q", len(header)) + header)
    os.truncate(path, 8 + len(header) + size)
    hub.has_ranges = False
    tracemalloc.start()
    try:
        checkpoint = remote.read_remote("hf://acme/open/old/big.safetensors")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (checkpoint.tensors["w"].shape, checkpoint.findings) == ((size,), ())
    assert peak < size / 20 and hub.sent < size / 10


def test_without_ranges_an_index_at_the_end_is_reached_only_in_a_small_file(hub, monkeypatch):
    hub.has_ranges = False
    assert weightlint("inspect", "hf://acme/open/old/last.pt", "--json").json["parameter_count"] == 2_000_000
    remote._read.cache_clear()
    monkeypatch.setattr(hub_requests, "MAX_SKIPPED_BYTES", 1_000_000)
    outcome = weightlint("inspect", "hf://acme/open/old/last.pt")
    assert outcome.status == 1 and "ignores range requests" in outcome.out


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
