"""The server's memory of what each script gave, from which it knows what a change makes stale."""

from collections.abc import Collection, Iterable

from weightlint.code.results import Problem
from weightlint.ide.code.review import Review
from weightlint.ide.code.scene import Editor
from weightlint.runtime import files


class ReviewCache(dict[str, Review]):
    """Reviews by the path of what was reviewed."""

    def due(self, entries: Iterable[str], editor: Editor) -> list[str]:
        return [entry for entry in entries if entry not in self or not self[entry].is_current(editor)]

    def reaching(self, paths: Collection[str]) -> list[str]:
        """The entries whose loads may involve any of these files."""
        return [entry for entry, review in self.items() if review.loads and any(map(review.stamps.__contains__, paths))]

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
        found = ((entry, problem) for entry, review in self.items() for problem in review.problems)
        return [problem for entry, problem in found if entry in paths or problem.span.path in paths]

    def stamps(self, entries: Iterable[str]) -> files.Stamps:
        """Those behind the entries that have a review."""
        stamps: files.Stamps = {}
        for entry in entries:
            if entry in self:
                stamps |= self[entry].stamps
        return stamps

    def expire(self, current: files.Stamps) -> set[str]:
        """Marks the reviews that saw one of these files differently, and returns those files."""
        all_changed: set[str] = set()
        for review in self.values():
            if not review.expired and (changed := files.differences(review.stamps, current)):
                review.expired = True
                all_changed |= changed
        return all_changed
