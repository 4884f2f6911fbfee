"""The entry point: one Python file or notebook, run in the abstract."""

import os

from weightlint.code import reach
from weightlint.code.project import Project
from weightlint.code.results import Analysis
from weightlint.runtime import files


def analyze(path: files.AnyPath, project: Project, details: bool = True) -> Analysis:
    """What the file's code loads. Spans may lie in any file that it reaches: a helper module, a config.

    Without `details`, what only hover and the completion of keys need is left out.
    """
    script = os.path.abspath(path)
    is_library = not reach.loads_when_run(script, project)
    if is_library and not details and not reach.has_clue(project.text(script) or ""):
        return Analysis()
    if not (leading := reach.leading_names(script, project)):
        return Analysis()
    from weightlint.code.interpreter import interpret

    return interpret(script, project, leading, details, is_library)
