"""Findings for code and configs: each script is analysed as an entry point, and the results are merged."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from weightlint.api.checking.coverage import Skipped
from weightlint.api.checking.sharing import Entry, problems_of
from weightlint.code.results import Problem, Span, merged, unexcused
from weightlint.formats import limits
from weightlint.formats.source import Fault, unreadable
from weightlint.project import notebook, workspace
from weightlint.project.sources import MAX_TEXT_BYTES, Project, Undecodable, read_source
from weightlint.records import Finding, WeightlintError
from weightlint.runtime import files
from weightlint.wording import file_size, quoted


@dataclass(frozen=True)
class Note:
    """A place that has a part in a finding, such as the call that led there."""

    message: str
    path: str
    line: int
    column: int


@dataclass(frozen=True)
class CodeFinding(Finding):
    notes: tuple[Note, ...] = ()


def notes_of(finding: Finding) -> tuple[Note, ...]:
    return finding.notes if isinstance(finding, CodeFinding) else ()


@dataclass
class ScriptSurvey:
    """Gathers scripts and configs. `analyze` then fills the first three fields."""

    findings: list[Finding] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    script_count: int = 0
    #: The scripts that were asked about, each with the folders that it may be run from.
    named: dict[Path, tuple[Path, ...]] = field(default_factory=dict)
    #: Files that were named alone. Their faults may show only from a caller, so their projects are searched.
    _alone: set[Path] = field(default_factory=set)
    #: The arguments by absolute path, so that findings can be spelt like them.
    _spelling: dict[Path, Path] = field(default_factory=dict)

    def add_folder(self, top: Path, scripts: Iterable[Path]) -> None:
        self._remember(top)
        bases = _bases(top)
        self.named.update((_absolute(script), bases) for script in scripts)

    def add_file(self, path: Path) -> None:
        self._alone.add(whole := self._remember(path))
        if workspace.is_script(path.name):
            self.named.setdefault(whole, _bases(path))

    def add_config(self, path: Path, top: Path) -> None:
        """A YAML file may set up a training by itself."""
        whole = _absolute(path)
        if "assistant_only_loss" not in (Project(()).text(str(whole)) or ""):
            return
        from weightlint.code.rules import sft

        _, problems = sft.in_config(str(whole), Project(workspace.roots_for(whole.parent, _bases(top))))
        self.findings += map(self._finding, problems)

    def analyze(self) -> None:
        problems: list[Problem] = []
        suited: set[Span] = set()
        for script, outcome in problems_of(self._entries()).items():
            if not isinstance(outcome, WeightlintError):
                suited |= outcome.suited
            if script not in self.named:
                if not isinstance(outcome, WeightlintError):
                    problems += [problem for problem in outcome.problems if Path(problem.span.path) in self._alone]
            elif isinstance(outcome, WeightlintError):
                self.skipped.append(Skipped(self._spelt(script), f"Its analysis failed. {outcome}"))
            else:
                problems += outcome.problems
                self.script_count += 1
        self.findings += map(self._finding, merged(unexcused(problems, suited)))

    def _entries(self) -> list[Entry]:
        """The named scripts that can be read, and the possible callers of the files that were named alone."""
        tops = {workspace.roots_for(path.parent, _bases(path))[0] for path in self._alone}
        callers = {script: (top, Path.cwd()) for top in tops for script in workspace.scripts_under(top)}
        roots_for = cache(workspace.roots_for)
        entries = []
        for script, bases in (callers | self.named).items():
            if script not in self.named or self._admit(script):
                entries.append((script, roots_for(script.parent, bases)))
        return entries

    def _admit(self, script: Path) -> bool:
        """Whether it is Python that can be read. Where it cannot be read, that is recorded."""
        path = self._spelt(script)
        try:
            with files.open_binary(script, buffering=0) as file:
                size = file.seek(0, os.SEEK_END)
            if notebook.is_notebook(script.name):
                limits.NOTEBOOK_BYTES.check(size)
                return notebook.holds_python(files.read_text(script))
            if size <= MAX_TEXT_BYTES:
                read_source(script)
                return True
            reason = f"It has {file_size(size)}, and scripts are read up to {file_size(MAX_TEXT_BYTES)}."
        except OSError as error:
            reason = f"It {unreadable(error).predicate}"
            if isinstance(error, PermissionError):
                self.findings.append(unreadable(error).finding(path))
        except Fault as fault:
            reason = "It is past one of weightlint's limits."
            self.findings.append(fault.finding(path))
        except json.JSONDecodeError as error:
            reason = "It is not valid JSON."
            message = f"{quoted(script.name)} is not valid JSON ({error.msg}), so its code was not checked."
            self.findings.append(Finding("corrupt", "info", message, path, error.lineno, error.colno))
        except Undecodable:
            reason = "Python cannot decode it. Save it as UTF-8, or correct its coding line."
        except notebook.Malformed:
            reason = "It has no cells as nbformat 4 lays them out. Save it again from Jupyter."
        self.skipped.append(Skipped(path, reason))
        return False

    def _finding(self, problem: Problem) -> Finding:
        at = self._note(problem.span, "")
        notes = [*([at] if at.message else []), *(self._note(span, words) for span, words in problem.related)]
        return CodeFinding(problem.code, problem.severity, problem.message, at.path, at.line, at.column, tuple(notes))

    def _note(self, span: Span, words: str) -> Note:
        """In a notebook, line and column are those of the `.ipynb` file, and the words name the cell."""
        text, offset = read_source(span.path), span.start
        if notebook.is_notebook(span.path) and (cells := notebook.cells(text)):
            index, inner = notebook.join(cell.text for cell in cells).locate(offset)
            offset = notebook.stored_offset(text, cells[index], inner)
            place = f"in cell {cells[index].number}, line {_line_and_column(cells[index].text, inner)[0]}"
            words = f"{words} ({place})" if words else place
        return Note(words, self._spelt(Path(span.path)), *_line_and_column(text, offset))

    def _remember(self, path: Path) -> Path:
        self._spelling.setdefault(whole := _absolute(path), path)
        return whole

    def _spelt(self, path: Path) -> str:
        for folder in (path, *path.parents):
            if folder in self._spelling:
                return str(self._spelling[folder] / path.relative_to(folder))
        is_relative = path.is_relative_to(Path.cwd()) and not all(map(Path.is_absolute, self._spelling.values()))
        return str(path.relative_to(Path.cwd()) if is_relative else path)


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))


def _bases(argument: Path) -> tuple[Path, ...]:
    """The likeliest working folder first: a project below the current folder is run from its own top."""
    whole, here = _absolute(argument), Path.cwd()
    top = workspace.project_top(whole)
    inner = [top] if top and top.is_relative_to(here) else []
    named = [whole] if files.is_dir(whole) else []
    return (*inner, *named, here) if argument.is_absolute() else (*inner, here, *named)


def _line_and_column(text: str, offset: int) -> tuple[int, int]:
    before = text[:offset].replace("\r\n", "\n").replace("\r", "\n")
    return before.count("\n") + 1, len(before) - before.rfind("\n")
