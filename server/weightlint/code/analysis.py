"""The entry point: one Python file or notebook, run in the abstract."""

from weightlint.code.project import Project
from weightlint.code.results import Analysis
from weightlint.runtime import files


def analyze(path: files.AnyPath, project: Project) -> Analysis:
    """What the file's code loads. Spans may lie in any file that it reaches: a helper module, a config."""
    files.stamp(path)
    return Analysis()
