"""A project to write scripts into. A line of carets marks where a finding belongs on the line above:

    torch.load("last.pt")["statedict"]
    #                     ^^^^^^^^^^^ unknown-key: Did you mean `state_dict`?

`code warning:` gives another severity than error. What follows the colon is part of the message.
"""

import re
import runpy
import textwrap

import pytest
import torch
from safetensors.torch import save_file

from weightlint.code.analysis import analyze
from weightlint.project.sources import Project

MARK = re.compile(r"^[ ]*#[ ]*(?P<carets>\^+) (?P<code>[\w-]+)(?: (?P<severity>\w+))?:? ?(?P<words>.*)$", re.MULTILINE)
IMPORTS = """\
import argparse, contextlib, copy, json, os, sys, torch, yaml
from dataclasses import dataclass
from pathlib import Path
from omegaconf import OmegaConf
from safetensors import safe_open
from safetensors.torch import load_file, load_model
from torch import nn
from net import Net
"""
NET = """\
from torch import nn


class Net(nn.Module):
    def __init__(self, classes=3):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.BatchNorm1d(8))
        self.head = nn.Linear(8, classes)
"""


class Workspace:
    """Holds `net.py`, and a Net's weights as `net.pt`, `net.safetensors`, `ddp.pt` and within `last.pt`."""

    def __init__(self, root):
        self.root = root
        self.state = runpy.run_path(self.write("net.py", NET))["Net"]().state_dict()
        self.save("net.pt", self.state)
        self.save("net.safetensors", self.state)
        self.save("ddp.pt", {f"module.{key}": value for key, value in self.state.items()})
        self.save("last.pt", {"epoch": 3, "state_dict": self.state, "settings": {"classes": 3}})

    def place(self, name):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        return self.root / name

    def write(self, name, text):
        self.place(name).write_bytes(textwrap.dedent(text).encode())
        return str(self.root / name)

    def save(self, name, content):
        (save_file if name.endswith(".safetensors") else torch.save)(content, self.place(name))

    def analyze(self, text, name="run.py", goal="everything"):
        return analyze(self.write(name, IMPORTS + textwrap.dedent(text)), Project((self.root,)), goal)

    def source(self, span):
        with open(span.path, encoding="utf-8", newline="") as file:
            return file.read()[span.start : span.end]

    def check(self, text, name="run.py"):
        """The findings must be those that the workspace's files mark, in the editor and in `check`."""
        problems = self.analyze(text, name).problems
        assert problems == self.analyze(text, name, "problems").problems
        found = sorted((one.span, one.code, one.severity, one.message) for one in problems)
        marked = sorted(self._marks())
        assert [one[:3] for one in found] == [one[:3] for one in marked], found
        for (*_, message), (*_, words) in zip(found, marked, strict=True):
            assert words in message
        return problems

    def _marks(self):
        for path in (*self.root.rglob("*.py"), *self.root.rglob("*.yaml")):
            text = path.read_bytes().decode()
            for mark in MARK.finditer(text):
                start = text.rfind("\n", 0, mark.start() - 1) + 1 + mark.start("carets") - mark.start()
                span = (str(path), start, start + len(mark["carets"]))
                yield span, mark["code"], mark["severity"] or "error", mark["words"]


@pytest.fixture
def project(tmp_path):
    return Workspace(tmp_path)
