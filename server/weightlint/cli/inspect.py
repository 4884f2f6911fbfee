"""`weightlint inspect`."""

import argparse
from collections.abc import Collection, Mapping, Sequence

from weightlint import adapters
from weightlint.api.inspection import Inspection, TensorInfo, facts, headline, inspect, whole_percent
from weightlint.api.members import Member
from weightlint.cli import output
from weightlint.formats.shares import Share
from weightlint.memory import Memory
from weightlint.records import UsageError, has_error
from weightlint.wording import abbreviated, counted, file_size, printable, quoted, shape_text, shortened

_WIDTH = 90


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", metavar="PATH", help="a weight file, index or folder, or hf://OWNER/NAME")
    parser.add_argument("--path", dest="named_path", metavar="PATH", help=argparse.SUPPRESS)
    parser.add_argument("--filter", metavar="GLOB", help="list only the tensors whose names match, such as '*.bias'")
    parser.add_argument("--stored", action="store_true", help="list quantized layers' codes and scales as stored")
    parser.add_argument("--context", type=tokens, metavar="N", help="give the memory for N tokens, as 8192 or 8k")
    parser.add_argument("--batch", type=int, default=1, metavar="N", help="with --context: sequences at once")
    output.add_limit_flag(parser)
    output.add_json_flag(parser)


def tokens(text: str) -> int:
    if text.endswith(("k", "K")):
        return int(text[:-1]) * 1024
    return int(text)


def run(options: argparse.Namespace) -> int:
    if (options.path is None) == (options.named_path is None):
        raise UsageError("Name one weight file, shard index or model folder: weightlint inspect PATH")
    with output.progress_bar():
        path = options.named_path or options.path or ""
        report = inspect(path, options.filter, stored=options.stored, context=options.context, batch=options.batch)
    if options.json:
        output.print_json(report)
    else:
        _print_report(report, options.filter, options.limit)
    return int(has_error(report.findings))


def _print_report(report: Inspection, pattern: str | None, limit: int) -> None:
    if report.models and report.kind in ("Training run", "Collection"):
        print(output.styled(report.path, "bold"), output.styled(report.kind, "dim"), sep="  ")
        _print_models(report.models, report.path, limit)
        return
    if report.format:
        print(output.styled(report.path, "bold"), output.styled(f"{report.kind}, {report.format}", "dim"), sep="  ")
        print(headline(report))
        if report.memory:
            _section(list(facts(report)))
            _print_memory(report.memory)
        elif pattern is None:
            _print_summary(report, limit)
        if pattern is not None or not report.memory:
            _print_tensors(report.tensors or [], pattern, limit)
        if report.models and pattern is None and not report.memory:
            print()
            _print_models(report.models, report.path, limit)
        if report.findings:
            print()
    output.print_findings(report.findings)
    if report.has_tokenizer and not report.format:
        print("It has a tokenizer, which `weightlint tokenize` shows.")


def _print_summary(report: Inspection, limit: int) -> None:
    _section(list(facts(report)))
    for title, shares in ("Dtype", report.dtypes), ("Part", report.parts):
        if len(shares) > 1:
            rows = [_share_row(share, report.parameter_count) for share in shares]
            _section(rows, (title, "Tensors", "Parameters", "", "Size"), right=(1, 2, 3, 4))
    _section(_entries({key.name: key.text for key in report.top_level}), ("Key", "Holds"), limit=limit)
    _section(_entries(report.metadata), ("Metadata", ""), limit=limit)


def _print_models(models: Sequence[Member], folder: str, limit: int) -> None:
    from weightlint.api import collection

    print(printable(collection.headline(models)))
    print(output.styled(collection.health(models), "bold"))
    table = collection.columns(models, folder)
    right = [place for place, title in enumerate(table) if title in collection.NUMERIC]
    _section(list(zip(*table.values(), strict=True)), list(table), right, limit)
    if any(model.findings for model in models):
        print("\n`weightlint check` on this folder gives each fault's cause and fix.")


def _print_memory(memory: Memory) -> None:
    print()
    title = f"Memory for {counted(memory.batch, 'sequence')} of {counted(memory.context, 'token')}"
    print(output.styled(title, "bold"))
    sizes = {"Weights": memory.weights, "KV cache": memory.kv_cache, "Total": memory.total}
    output.print_table([(label, file_size(size)) for label, size in sizes.items() if size is not None], right=(1,))
    print(f"\n{printable(memory.assumes)}")


def _share_row(share: Share, total: int) -> list[str]:
    part = whole_percent(share.parameter_count / (total or 1))
    return [share.name, f"{share.tensor_count:,}", abbreviated(share.parameter_count), part, file_size(share.size)]


def _entries(values: Mapping[str, str]) -> list[tuple[str, str]]:
    """Terminal output gets pasted into bug reports, so captions and local paths stay out of it."""
    private = {key: "(private; --json shows it)" for key, value in values.items() if adapters.is_sensitive(key, value)}
    return [(shortened(key, _WIDTH), shortened(private.get(key, value), _WIDTH)) for key, value in values.items()]


def _print_tensors(tensors: list[TensorInfo], pattern: str | None, limit: int) -> None:
    if pattern is not None:
        hint = "" if tensors or "*" in pattern else f" A glob matches the whole name: try {quoted(f'*{pattern}*')}."
        print(f"\n{counted(len(tensors), 'tensor matches', 'tensors match')} {quoted(pattern)}.{hint}")
    shown = tensors[: limit or None]
    rows = [[t.name, t.dtype, shape_text(t.shape), _remark(t)] for t in shown]
    _section(rows + [[]] * (len(tensors) - len(shown)), ("Tensor", "Dtype", "Shape", ""), limit=limit)


def _remark(tensor: TensorInfo) -> str:
    if tensor.tied_to:
        return f"= {tensor.tied_to}"
    return tensor.quantization or ""


def _section(
    rows: Sequence[Sequence[str]], header: Sequence[str] = (), right: Collection[int] = (), limit: int = 0
) -> None:
    if rows:
        print()
        output.print_table(rows, header, right, limit)
