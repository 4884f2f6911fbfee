"""`weightlint stats`."""

import argparse
from collections.abc import Sequence

from weightlint.api.statistics import Statistics, TensorStatistics, stats, summary
from weightlint.cli import output
from weightlint.records import has_error
from weightlint.values import effect, text
from weightlint.values.text import figure
from weightlint.wording import printable, quoted, short_dtype


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="a weight file, shard index or model folder")
    parser.add_argument("--filter", metavar="GLOB", help="read only the tensors whose names match")
    output.add_limit_flag(parser)
    output.add_json_flag(parser)


def run(options: argparse.Namespace) -> int:
    with output.progress_bar():
        found = stats(options.path, options.filter)
    if options.json:
        output.print_json(found)
    else:
        _print(found, options.filter, options.limit)
    return int(has_error(found.findings))


def _print(found: Statistics, pattern: str | None, limit: int) -> None:
    if found.tensors:
        _print_tensors(found.tensors, limit)
    elif not has_error(found.findings):
        print(f"No tensor matches {quoted(pattern)}." if pattern else "There are no tensors.")
    if found.modules:
        print()
        _print_modules(found.modules, limit)
    output.print_findings(found.findings)


def _print_tensors(tensors: Sequence[TensorStatistics], limit: int) -> None:
    def row(tensor: TensorStatistics) -> list[str]:
        figures = map(figure, (tensor.min, tensor.max, tensor.mean, tensor.std))
        counts = ("–" if count is None else f"{count:,}" for count in (tensor.zeros, tensor.nan, tensor.inf))
        return [tensor.name, short_dtype(tensor.dtype), *figures, *counts]

    # A shortened table must not hide what went wrong.
    shown = sorted(tensors, key=lambda tensor: not (tensor.nan or tensor.inf)) if 0 < limit < len(tensors) else tensors
    header = "tensor", "dtype", "min", "max", "mean", "std", "zeros", "NaN", "inf"
    output.print_table(list(map(row, shown)), header, right=range(2, 9), limit=limit)
    for sentence in summary(tensors):
        print(printable(sentence))


def _print_modules(modules: Sequence[effect.ModuleEffect], limit: int) -> None:
    measured = sorted((module for module in modules if module.norm is not None), key=effect.by_size, reverse=True)
    rows = [
        [module.name, figure(module.norm), effect.rank_text(module), text.leading(module.singular_values)]
        for module in measured
    ]
    if rows:
        output.print_table(rows, ("module", "update norm", "rank used", "singular values"), right=(1, 2), limit=limit)
    print(printable(effect.summary(modules)))
