"""The shared scenarios, whose answers come from running each script."""

import json
import os

from support.inputs import generated
from weightlint.code.analysis import analyze
from weightlint.code.results import merged
from weightlint.project.sources import Project


def is_expected(problem, root, finding):
    with open(problem.span.path, encoding="utf-8", newline="") as file:
        place = os.path.relpath(problem.span.path, root), file.read().count("\n", 0, problem.span.start) + 1
    return (
        (problem.code, problem.severity) == (finding["code"], finding["severity"])
        and place in [(os.path.normpath(one["file"]), one["line"]) for one in (finding, *finding["also"])]
        and finding["word"].lower() in problem.message.lower()
    )


def test_each_workspace_has_its_one_finding_or_none():
    out = generated("loading")
    scenarios, wrong = json.loads((out / "expected.json").read_text())["code"], {}
    for scenario in scenarios:
        root = out / "code" / scenario["name"]
        scripts = (root / name for name in scenario["sources"] if name.endswith(".py"))
        problems = merged(one for script in scripts for one in analyze(script, Project((root,)), "problems").problems)
        problems = [one for one in problems if one.severity != "info"]
        findings = scenario["findings"]
        if len(problems) != len(findings) or not all(is_expected(one, root, findings[0]) for one in problems):
            wrong[scenario["name"]] = problems
    assert scenarios and not wrong
