"""`weightlint fit`."""

import argparse
import shlex
from collections.abc import Iterator, Sequence

from weightlint.api.fitting import Pair, paired
from weightlint.cli import output
from weightlint.matching.key_rules import FORMS
from weightlint.matching.key_templates import by_template, label
from weightlint.matching.report import Fit
from weightlint.records import has_error
from weightlint.wording import printable, shape_text


def add_rule_flag(parser: argparse.ArgumentParser) -> None:
    forms = ", ".join(f"{verb}:{form}" for verb, form in FORMS.items())
    about = f"change the source's keys; repeat it for more, applied in order ({forms})"
    parser.add_argument("--rule", dest="rules", action="append", default=[], metavar="RULE", help=about)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a weight file, shard index, model folder or adapter")
    about = "a weight file, last.pt:entry, a model folder or its config.json, or file.py:callable, which is run"
    parser.add_argument("target", metavar="TARGET", help=about)
    add_rule_flag(parser)
    output.add_limit_flag(parser)
    output.add_json_flag(parser)


def run(options: argparse.Namespace) -> int:
    with output.progress_bar():
        pair = paired(options.source, options.target, options.rules)
    report = pair.report()
    if options.json:
        output.print_json(report)
    else:
        _print(report, pair, options)
    return int(not report.fits or has_error(report.findings))


def _print(report: Fit, pair: Pair, options: argparse.Namespace) -> None:
    if not report.fits:
        verdict = output.styled("does not fit", "error")
    elif report.sizes_unchecked:
        verdict = output.styled("fits, with sizes unchecked,", "warning")
    else:
        verdict = output.styled("fits", "good")
    counts = f": {counts}" if (counts := report.counts()) else ""
    print(f"{printable(options.source)} {verdict} {printable(options.target)}{counts}")
    output.print_findings(report.findings)
    if report.suggested_rules:
        print("\nIt fits with these rules:" if report.fits_with_rules else "\nThese rules fix part of it:")
        _print_rules(pair.for_people(report.suggested_rules), options.limit)
    if report.strict_rules:
        print("\nFor `load_state_dict(strict=True)`, which wants each tied name:")
        _print_rules(pair.for_people(report.strict_rules), options.limit)
    for number, rules in enumerate(report.possible_rules):
        print("\nOr:" if number else "\nPossible, but not certain:")
        _print_rules(pair.for_people(rules), options.limit)
    if not report.suggested_rules and not report.possible_rules and (rows := list(_rows(report))):
        print()
        output.print_table(rows, limit=options.limit)


def _print_rules(rules: Sequence[str], limit: int) -> None:
    flags = [f"--rule {printable(shlex.quote(rule))}" for rule in rules[: limit or None]]
    print("  " + (" " if sum(map(len, flags)) < 100 else " \\\n  ").join(flags))
    if 0 < limit < len(rules):
        print(output.styled(f"  … and {len(rules) - limit:,} more (--limit 0 shows all)", "dim"))


def _rows(report: Fit) -> Iterator[list[str]]:
    misshapen: dict[str, list[str]] = {}
    for one in report.shape_mismatches:
        misshapen.setdefault(f"{shape_text(one.source)}, not {shape_text(one.target)}", []).append(one.name)
    tied = set(report.tied)
    kinds = [("mismatched", names, shapes) for shapes, names in misshapen.items()]
    kinds += [("unloadable", report.unloadable, "")]
    kinds += [("missing", [name for name in report.missing if name not in tied], "")]
    kinds += [("unexpected", list(report.unexpected), "")]
    for kind, names, shapes in kinds:
        for group in by_template(names).values():
            count = f" ×{len(group):,}" if len(group) > 1 else ""
            yield [kind, label(group) + count, shapes]
