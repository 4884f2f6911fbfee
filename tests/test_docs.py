"""The manual says what the product does: its examples run, and its links lead somewhere."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys

import pytest

from support.command import weightlint
from support.inputs import ROOT
from weightlint import codes

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def pages_with(language):
    return pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, language)], ids=lambda p: p.name)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example") / "workspace"
    subprocess.run([sys.executable, ROOT / "examples" / "make_workspace.py", folder], check=True)
    return folder


@pytest.fixture
def workspace(example, tmp_path):
    return shutil.copytree(example, tmp_path / "workspace")


@pages_with("console")
def test_commands_print_what_is_shown(page, workspace, monkeypatch):
    """Spacing is free, and `...` stands for whatever is left out."""
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    for session in "".join(blocks(page, "console")).removeprefix("$ ").split("\n$ "):
        command, _, shown = session.partition("\n")
        program, *arguments = shlex.split(command)
        outcome = weightlint(*arguments, cwd=workspace)
        pattern = ".*".join(re.escape("".join(part.split())) for part in shown.split("..."))
        printed = outcome.out + outcome.err
        assert program == "weightlint" and re.fullmatch(pattern, "".join(printed.split())), f"$ {command}\n{printed}"


@pages_with("python")
def test_python_examples_run(page, workspace):
    done = subprocess.run([sys.executable, "-c", "\n".join(blocks(page, "python"))], cwd=workspace, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_page_of_findings_and_their_type_follow_the_table():
    generator = runpy.run_path(str(ROOT / "scripts" / "generate_codes.py"))
    for path, text in generator["generated_files"]().items():
        assert path.read_text(encoding="utf-8") == text, "Run scripts/generate_codes.py"


def test_a_diagnostic_links_to_the_line_of_its_code():
    lines = (ROOT / "docs" / "findings.md").read_text(encoding="utf-8").split("\n")
    for code in codes.CODES:
        assert lines[int(codes.link(code, by_line=True).rpartition("#L")[2]) - 1] == f"### {code}"
