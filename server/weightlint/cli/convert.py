"""`weightlint convert`."""

import argparse
import signal

from weightlint.api.conversion import convert
from weightlint.cli import output
from weightlint.cli.fit import add_rule_flag
from weightlint.conversion.tools import TOOLS
from weightlint.wording import printable


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a weight file, shard index, model folder or adapter")
    parser.add_argument("out", metavar="OUT", help="the .safetensors to write; it must not exist")
    add_rule_flag(parser)
    parser.add_argument("--to", type=str.lower, choices=TOOLS, help="convert a LoRA for this tool")
    parser.add_argument("--base", metavar="PATH", help="with --to: the base model, for its module names")
    output.add_json_flag(parser)


def run(options: argparse.Namespace) -> int:
    # A job scheduler or a closed terminal then ends us as Ctrl+C does, which removes the unfinished file.
    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGHUP", "SIGBREAK") and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    with output.progress_bar():
        done = convert(options.source, options.out, options.rules, options.to, options.base)
    if options.json:
        output.print_json(done)
    else:
        output.print_findings(done.findings)
        print(done.sentence(printable(done.path)))
    return 0
