"""`weightlint diff`."""

import argparse
import shlex

from weightlint.api.difference import Change, Comparison, by_size, comparison
from weightlint.cli import output
from weightlint.comparing.merge_words import tensor_state
from weightlint.comparing.merges import Merge
from weightlint.values import text
from weightlint.values.text import figure, percent
from weightlint.wording import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help="the earlier weight file, shard index or model folder")
    parser.add_argument("b", metavar="B", help="the later one")
    parser.add_argument("--rule", action="append", default=[], help="rename A's keys first, as `fit` does; repeatable")
    parser.add_argument("--filter", metavar="GLOB", help="compare only the tensors whose names match")
    parser.add_argument("--adapter", metavar="DIR", help="tell whether B is A with this adapter merged in")
    output.add_limit_flag(parser)
    output.add_json_flag(parser)


def run(options: argparse.Namespace) -> int:
    with output.progress_bar():
        compared = comparison(options.a, options.b, options.rule, options.filter, options.adapter)
    if options.json:
        output.print_json(compared.difference)
    else:
        _print(compared, options.limit)
    return int(not compared.difference.passes)


def _print(compared: Comparison, limit: int) -> None:
    found = compared.difference
    print(output.styled(found.summary, "bold"))
    if found.suggested_rules:
        flags = " ".join(f"--rule {shlex.quote(rule)}" for rule in found.suggested_rules)
        print(printable(f"More names match with {flags}"))
    if found.merge:
        _print_merge(found.merge, limit)
    elif found.changed:
        print()
        rows = list(map(_row, by_size(found.changed)))
        output.print_table(rows, ("changed", "largest", "relative"), right=(1, 2), limit=limit)
    for title, names in ("reshaped", found.reshaped), ("added", found.added), ("removed", found.removed):
        if names:
            print()
            output.print_table([[name, compared.side_by_side(name)] for name in names], (title, ""), limit=limit)
    if found.other_changes:
        print()
        rows = [[change.name, *text.contrasted(change.a, change.b)] for change in found.other_changes]
        output.print_table(rows, ("setting", "A", "B"), limit=limit)
    output.print_findings(found.findings)


def _print_merge(merge: Merge, limit: int) -> None:
    worst_first = sorted(merge.tensors, key=lambda tensor: (tensor.verdict == "merged", -(tensor.lost or 0)))
    rows = []
    for tensor in worst_first:
        scale = "–" if tensor.scale is None else f"{tensor.scale:.3f}"
        state = "lossy" if tensor.verdict == "lossy" else tensor_state(tensor)
        rows.append([tensor.name, scale, percent(tensor.lost), state])
    if rows:
        print()
        output.print_table(rows, ("tensor", "scale", "lost", ""), right=(1, 2), limit=limit)


def _row(change: Change) -> list[str]:
    if change.non_finite:
        return [change.name, f"{change.non_finite:,} not finite", "–"]
    return [change.name, figure(change.max_abs), percent(change.relative)]
