"""For the commands "Check this model against…" and "Bind this load"."""

import ast
from dataclasses import dataclass
from pathlib import Path

from weightlint.ide.code import comments
from weightlint.ide.panels import request
from weightlint.project import workspace
from weightlint.project.sources import Project, find_module
from weightlint.records import UsageError
from weightlint.runtime import files
from weightlint.wording import quoted


@dataclass(frozen=True)
class Definition:
    uri: Path
    name: str


@request
def definition(uri: Path, line: int, word: str, roots: list[Path]) -> Definition:
    """The class or factory that `word` names in a saved script, or else the one around `line`, counted from 0."""
    try:
        statements = ast.parse(files.read_bytes(uri)).body
    except (SyntaxError, ValueError) as error:
        raise UsageError(f"{quoted(uri.name)} does not parse, so it cannot be run: {error}.") from None
    defined = [node for node in statements if isinstance(node, ast.ClassDef | ast.FunctionDef)]
    if any(node.name == word for node in defined):
        return Definition(uri, word)
    for statement in statements:
        if isinstance(statement, ast.ImportFrom) and (imported := _imported(statement, word, uri, roots)):
            return imported
    for node in defined:
        if node.lineno <= line + 1 <= (node.end_lineno or 0):
            return Definition(uri, node.name)
    raise UsageError("Put the cursor on a model's class, or on a function that builds one.")


@request
def binding(uri: Path, root: Path) -> str:
    """The comment that binds a load to a file. A path inside the project counts from its root."""
    name = (uri.relative_to(root) if uri.is_relative_to(root) else uri).as_posix()
    if not name.isprintable():
        raise UsageError(f"{quoted(name)} cannot be written in a comment. Rename it.")
    return comments.binding(name)


def _imported(statement: ast.ImportFrom, word: str, script: Path, roots: list[Path]) -> Definition | None:
    """In its own file, since importing the script that uses it might start a training run."""
    name = next((alias.name for alias in statement.names if (alias.asname or alias.name) == word), None)
    folders = Project(workspace.roots_for(script.parent, roots)).import_folders(str(script))
    home = find_module(statement.module or "", statement.level, str(script), folders)
    return Definition(Path(home), name) if name and home and files.is_file(home) else None
