"""Findings as CI systems read them: SARIF 2.1.0, and GitHub's workflow commands."""

import json
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

from weightlint import __version__
from weightlint.api.checking import CheckReport
from weightlint.api.checking.coverage import Skipped
from weightlint.api.checking.scripts import Note, notes_of
from weightlint.codes import CODES
from weightlint.records import Finding
from weightlint.wording import printable

_SARIF_LEVELS = {"error": "error", "warning": "warning", "info": "note"}
_GITHUB_LEVELS = {"error": "error", "warning": "warning", "info": "notice"}


def print_sarif(report: CheckReport) -> None:
    rules = [
        {"id": name, "shortDescription": _message(code.meaning), "help": _message(code.remedy)}
        for name, code in CODES.items()
    ]
    run = {
        "tool": {"driver": {"name": "weightlint", "version": __version__, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding) for finding in report.findings],
        "invocations": [
            {
                "executionSuccessful": not report.skipped,
                "toolExecutionNotifications": [_notification(entry) for entry in report.skipped],
            }
        ],
    }
    print(json.dumps({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}))


def print_annotations(report: CheckReport) -> None:
    for finding in report.findings:
        fields = {"file": Path(finding.path).as_posix(), "line": finding.line, "col": finding.column}
        place = "".join(f"{name}={_escaped(str(value), '%:,')}," for name, value in fields.items() if value)
        lines = [finding.message, *(f"{note.path}:{note.line}: {note.message}" for note in notes_of(finding))]
        message = "%0A".join(_escaped(line, "%") for line in lines)
        print(f"::{_GITHUB_LEVELS[finding.severity]} {place}title=weightlint {finding.code}::{message}")
    for entry in report.skipped:
        file = _escaped(Path(entry.path).as_posix(), "%:,")
        print(f"::error file={file},title=weightlint skipped::{_escaped(f'Not checked. {entry.reason}', '%')}")


def _escaped(text: str, reserved: str) -> str:
    return "".join(f"%{ord(c):02X}" if c in reserved else c for c in printable(text))


def _result(finding: Finding) -> dict[str, Any]:
    related = enumerate(notes_of(finding))
    return {
        "ruleId": finding.code,
        "level": _SARIF_LEVELS[finding.severity],
        "message": _message(finding.message),
        "locations": [_location(finding)],
        "relatedLocations": [{"id": at, "message": _message(note.message), **_location(note)} for at, note in related],
    }


def _notification(entry: Skipped) -> dict[str, Any]:
    location = {"physicalLocation": {"artifactLocation": {"uri": _uri(entry.path)}}}
    return {"level": "error", "message": _message(f"Not checked. {entry.reason}"), "locations": [location]}


def _message(text: str) -> dict[str, str]:
    """Even plain SARIF text has markup: `[words](target)` is a link, and `{0}` a placeholder."""
    text = printable(text)
    if "](" in text:
        text = re.sub(r"[\\\[\]]", r"\\\g<0>", text)
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", text)}


def _location(place: Finding | Note) -> dict[str, Any]:
    region = {"region": {"startLine": place.line, "startColumn": place.column or 1}} if place.line else {}
    return {"physicalLocation": {"artifactLocation": {"uri": _uri(place.path)}, **region}}


def _uri(spelled: str) -> str:
    path = Path(spelled)
    return path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))
