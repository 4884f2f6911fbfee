"""A model folder under examination, on this machine or on the Hub."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from weightlint.code_names import FindingCode
from weightlint.formats import names
from weightlint.formats.checkpoint import Checkpoint
from weightlint.formats.json_file import read_json
from weightlint.formats.source import Disk, Fault
from weightlint.records import Finding, Severity
from weightlint.runtime import files
from weightlint.soundness import settings

CONFIG = "config.json"
ADAPTER_CONFIG = "adapter_config.json"
GENERATION_CONFIG = "generation_config.json"
PIPELINE_INDEX = "model_index.json"


def disk_of(path: str) -> Disk:
    if not path.startswith(names.HUB_SCHEME):
        return files
    from weightlint.formats.remote import repository_of  # It imports huggingface_hub.

    return repository_of(path)


@dataclass(frozen=True)
class ModelFolder:
    path: str
    disk: Disk
    #: The weights that its library would load.
    weights: Checkpoint
    #: Its `config.json`; empty where it has none.
    config: Mapping[str, Any]

    @cached_property
    def entries(self) -> list[str]:
        return self.disk.entries(self.path)

    @property
    def is_remote(self) -> bool:
        return self.path.startswith(names.HUB_SCHEME)

    @property
    def weights_name(self) -> str:
        """The name of the file, or of the shard index, that its library would pick."""
        return os.path.basename(self.weights.picked or self.weights.path)

    def join(self, name: str) -> str:
        return f"{self.path.rstrip('/')}/{name}" if self.is_remote else os.path.join(self.path, name)

    def read_json(self, name: str) -> dict[str, Any] | None:
        """None for a file that is absent or damaged."""
        if name not in self.entries:
            return None
        try:
            return read_json(self.join(name), self.disk)
        except Fault:
            return None

    def finding(self, code: FindingCode, severity: Severity, message: str) -> Finding:
        return Finding(code, severity, message, self.path)

    def finding_in(
        self, name: str, keys: Sequence[str], code: FindingCode, severity: Severity, message: str
    ) -> Finding:
        """At a setting of one of its JSON files, or at the nearest section of it that the file has."""
        path = self.join(name)
        if self.is_remote or not files.is_file(path):
            return Finding(code, severity, message, path)
        text = files.read_text(path)
        for depth in range(len(keys), 0, -1):
            if member := settings.find(text, keys[:depth]):
                line = text.count("\n", 0, member.start) + 1
                column = member.start - text.rfind("\n", 0, member.start)
                return Finding(code, severity, message, path, line, column)
        return Finding(code, severity, message, path, 1, 1)
