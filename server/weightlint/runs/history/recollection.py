"""A past run beside the code and the weights as they are now."""

from collections.abc import Callable, Mapping
from functools import cached_property

from weightlint.runs.history.edits import Edits, Region, edits_between
from weightlint.runs.history.records import PastLoad, PastRun, content_digest, keys_digest
from weightlint.runtime import files
from weightlint.watch.facts import Line


class Recollection:
    def __init__(self, run: PastRun, text_of: Callable[[str], str | None]) -> None:
        self.run = run
        self._text_of = text_of
        self._edits: dict[str, Edits] = {}
        self._paths = {files.identity(path): path for path in run.sources}

    def as_in_run(self, path: str) -> str | None:
        """How the run spelled a source file's path. A link may lead to it."""
        return path if path in self.run.sources else self._paths.get(files.identity(path))

    def arguments_of(self, script: str) -> list[str]:
        return self.run.arguments.get(self.as_in_run(script) or "", [])

    def line_now(self, line: Line) -> int | None:
        path, number = line
        return self._edits_of(path).new_number(number) if path in self.run.sources else None

    def text_then(self, line: Line, count: int = 1) -> str:
        """The text of some lines, as the run had it."""
        path, first = line
        return "\n".join(map(self._edits_of(path).old_line, range(first, first + count)))

    def has_same_model(self, load: PastLoad) -> bool:
        return bool(load.building) and self._has_same_configs and self._is_untouched(load.building)

    def has_same_outcome(self, load: PastLoad) -> bool:
        """Whether the same command would see the same again, as far as code, configs and keys can tell."""
        is_same_code = self._has_same_configs and self._is_untouched(load.building) and self._is_untouched(load.loading)
        return is_same_code and self._has_same_modules and keys_digest(load.file) == self.run.weights[load.file]

    @cached_property
    def _has_same_configs(self) -> bool:
        return all(content_digest(path) == digest for path, digest in self.run.configs.items())

    @cached_property
    def _has_same_modules(self) -> bool:
        others = self.run.modules.keys() - self.run.sources.keys()
        return all(content_digest(path) == self.run.modules[path] for path in others)

    def _is_untouched(self, regions: Mapping[str, Region]) -> bool:
        return not any(self._edits_of(path).touch(region) for path, region in regions.items())

    def _edits_of(self, path: str) -> Edits:
        if path not in self._edits:
            self._edits[path] = edits_between(self.run.sources[path], self._text_of(path) or "")
        return self._edits[path]
