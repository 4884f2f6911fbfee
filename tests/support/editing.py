"""A small project, and a client that edits it as an editor would."""

import json
import re
import textwrap
from pathlib import Path

from support.server import Client
from weightlint.ide.uris import local_path

NET = """
from torch import nn


class Net(nn.Module):
    def __init__(self, classes=3):
        super().__init__()
        self.body = nn.Linear(4, 8)
        self.head = nn.Linear(8, classes)
"""
EVERYTHING = {"start": {"line": 0, "character": 0}, "end": {"line": 100_000, "character": 0}}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode())
    return path


def net_state(prefix=""):
    namespace = {}
    exec(NET, namespace)
    return {prefix + name: tensor for name, tensor in namespace["Net"]().state_dict().items()}


def save(path, content):
    import torch
    from safetensors.torch import save_file

    path.parent.mkdir(parents=True, exist_ok=True)
    (save_file if path.suffix == ".safetensors" else torch.save)(content, path)
    return path


def make_project(root):
    """A model, its bare weights, the same from DataParallel, and a training checkpoint."""
    write(root / "net.py", NET)
    save(root / "runs/last.pt", {"model": net_state(), "epoch": 3})
    save(root / "runs/ddp.pt", net_state("module."))
    save(root / "net.safetensors", net_state())
    return root


def notebook_text(*cells):
    """A cell that starts with `# ` is Markdown."""
    kinds = {True: {"cell_type": "markdown"}, False: {"cell_type": "code", "outputs": []}}
    stored = [{**kinds[cell.startswith("# ")], "metadata": {}, "source": cell.splitlines(True)} for cell in cells]
    return json.dumps({"cells": stored, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}, indent=1)


def offset_of(text, position):
    line = re.findall(r"[^\n]*\n?", text)[: position["line"] + 1]
    head = line[-1].encode("utf-16-le")[: 2 * position["character"]].decode("utf-16-le")
    return sum(map(len, line[:-1])) + len(head)


def covered(text, span):
    return text[offset_of(text, span["start"]) : offset_of(text, span["end"])]


def edited(text, edits):
    spans = [(offset_of(text, e["range"]["start"]), offset_of(text, e["range"]["end"]), e["newText"]) for e in edits]
    for start, end, new in sorted(spans, key=lambda span: span[:2])[::-1]:
        text = text[:start] + new + text[end:]
    return text


class Editor(Client):
    def diagnostics(self, name, wanted=lambda found: True):
        """The next ones for a file or URI that satisfy `wanted` and are for the text as it is now."""
        uri = name if ":" in name else self.uri(name)

        def matches(params):
            is_current = params.get("version") in (None, self._versions.get(uri, params.get("version")))
            return params["uri"] == uri and is_current and wanted(params["diagnostics"])

        return self.wait_for("textDocument/publishDiagnostics", matches)["diagnostics"]

    def show(self, name):
        """Opens a file as it is on the disk."""
        return self.open(name, (self.roots[0] / name).read_bytes().decode())

    def close(self, name):
        del self._versions[self.uri(name)]
        self.notify("textDocument/didClose", {"textDocument": {"uri": self.uri(name)}})

    def actions(self, uri, span=EVERYTHING):
        params = {"textDocument": {"uri": uri}, "range": span, "context": {"diagnostics": []}}
        return self.request("textDocument/codeAction", params)

    def hints(self, uri):
        return self.request("textDocument/inlayHint", {"textDocument": {"uri": uri}, "range": EVERYTHING})

    def complete(self, name, marked):
        found = self.request("textDocument/completion", self.at(name, marked))
        return {item["label"]: item for item in found["items"]} if found else {}


def apply_on_disk(action):
    for uri, edits in action["edit"]["changes"].items():
        path = Path(local_path(uri))
        path.write_bytes(edited(path.read_bytes().decode(), edits).encode())
