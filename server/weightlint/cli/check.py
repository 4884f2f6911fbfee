"""`weightlint check`."""

import argparse
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePath

from weightlint.api.checking import CheckReport, check
from weightlint.api.checking.scripts import CodeFinding, notes_of
from weightlint.cli import ci_formats, output
from weightlint.records import Finding, has_error, serious
from weightlint.soundness.verdict import loads_in_words
from weightlint.wording import counted, listed, printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help="files, folders to walk (the current one), or hf://OWNER/NAME"
    )
    parser.add_argument("--format", choices=_PRINTERS, default="text", help="how to print the findings (text)")
    parser.add_argument("--json", dest="format", action="store_const", const="json", help="short for --format json")
    parser.add_argument("--values", action="store_true", help="read every value, not a sample")
    parser.add_argument("--strict", action="store_true", help="fail for warnings too")


def run(options: argparse.Namespace) -> int:
    with output.progress_bar():
        report = check(*options.paths, values=options.values)
    _PRINTERS[options.format](report)
    if report.skipped or has_error(report.findings):
        return 1
    return int(options.strict and bool(serious(report.findings)))


def _print_text(report: CheckReport) -> None:
    for finding, *repeats in _grouped(report.findings):
        output.print_findings([finding])
        if repeats:
            places = listed((repeat.path for repeat in repeats), 3)
            print(output.styled(f"  The same in {len(repeats):,} more: {places}", "dim"))
        for note in notes_of(finding):
            print(output.styled(f"  {note.path}:{note.line}:{note.column}: {note.message}", "dim"))
    for entry in report.skipped:
        print(f"{output.styled(entry.path, 'bold')}: {output.styled('skipped', 'warning')} {printable(entry.reason)}")
    for sentence in loads_in_words(report.loads):
        print(output.styled(printable(sentence), "dim"))
    print(_summary(report))


def _grouped(findings: Iterable[Finding]) -> Iterable[list[Finding]]:
    """One fault in each checkpoint of a run is told once. Their messages differ only in the paths' parts."""
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        words = finding.message
        for part in PurePath(finding.path).parts[-2:]:
            words = words.replace(part, "")
        kind = finding if isinstance(finding, CodeFinding) else (finding.code, finding.severity, finding.line, words)
        groups.setdefault(kind, []).append(finding)
    return groups.values()


def _summary(report: CheckReport) -> str:
    checked = report.checked
    kinds = {"weight file": checked.weight_files, "tokenizer": checked.tokenizers, "script": checked.scripts}
    seen = listed(counted(number, noun) for noun, number in kinds.items() if number)
    totals = Counter[str](finding.severity for finding in report.findings)
    nouns = {"error": "error", "warning": "warning", "info": "remark"}
    found = listed(counted(totals[severity], noun) for severity, noun in nouns.items() if severity in totals)
    if report.skipped:
        examined = f"Checked {seen or 'nothing'}: {found}." if found else f"Checked {seen or 'nothing'}."
        remedy = "To pass without them, list them under `exclude` in `[tool.weightlint]`."
        return output.styled(f"{examined} Not checked: {counted(len(report.skipped), 'path')}. {remedy}", "bold")
    if not seen:
        return output.styled(f"Found {found or 'nothing to report'}.", "bold")
    return output.styled(f"Checked {seen}: {found or 'no findings'}.", "bold" if found else "good")


_PRINTERS = {
    "text": _print_text,
    "json": output.print_json,
    "sarif": ci_formats.print_sarif,
    "github": ci_formats.print_annotations,
}
