"""The server's memory of what each script gave, from which it knows what a change makes stale."""

from collections.abc import Collection, Iterable

from weightlint.code.results import Problem, unexcused
from weightlint.ide.code.context import EditorState
from weightlint.ide.code.linting import LintResult
from weightlint.runtime import files


class LintCache(dict[str, LintResult]):
    """Results by the path of what was linted."""

    def due(self, entries: Iterable[str], editor: EditorState) -> list[str]:
        return [entry for entry in entries if entry not in self or not self[entry].is_current(editor)]

    def reaching(self, paths: Collection[str]) -> list[str]:
        """The entries whose loads may involve any of these files."""
        return [entry for entry, result in self.items() if result.loads and any(map(result.stamps.__contains__, paths))]

    def sharing_fixes(self, entries: Collection[str], path: str) -> tuple[str, ...]:
        """The other entries that reach a file which a fix of a problem in `path` would edit."""
        edited: set[str] = set()
        for entry in entries:
            for problem in self[entry].problems if entry in self else ():
                if path in (entry, problem.span.path):
                    edited.update(edit.span.path for fix in problem.fixes for edit in fix.edits)
        if not edited:
            return ()
        return tuple(entry for entry in self.reaching(edited) if entry not in entries)

    def keep(self, entries: Iterable[str]) -> None:
        for entry in self.keys() - entries:
            del self[entry]

    def problems(self, paths: Collection[str]) -> list[Problem]:
        """Those that lie in these files, or that running them leads to."""
        problems = []
        for entry, result in self.items():
            for problem in result.problems:
                if entry in paths or problem.span.path in paths:
                    problems.append(problem)
        return unexcused(problems, (load for result in self.values() for load in result.suited))

    def stamps(self, entries: Iterable[str]) -> files.Stamps:
        """Those behind the entries that have a result."""
        stamps: files.Stamps = {}
        for entry in entries:
            if entry in self:
                stamps |= self[entry].stamps
        return stamps

    def expire(self, current: files.Stamps) -> set[str]:
        """Marks the results that saw one of these files differently, and returns those files."""
        all_changed: set[str] = set()
        for result in self.values():
            if not result.expired and (changed := files.differences(result.stamps, current)):
                result.expired = True
                all_changed |= changed
        return all_changed
