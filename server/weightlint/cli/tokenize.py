"""`weightlint tokenize`."""

import argparse
import json
import sys
from typing import Any

from weightlint.api.tokenization import SAMPLE, Encoding, Tokenization, tokenize
from weightlint.cli import dataset, output
from weightlint.cli.output import styled
from weightlint.formats import limits
from weightlint.records import UsageError, has_error, serious
from weightlint.runtime import files
from weightlint.tokenizer.chat import parse_value
from weightlint.wording import counted, printable, quoted

#: For each row that `--limit` allows.
_TOKENS_A_ROW = 20


def configure(parser: argparse.ArgumentParser) -> None:
    folder = parser.add_mutually_exclusive_group(required=True)
    folder.add_argument("folder", nargs="?", metavar="DIR", help="a tokenizer folder, or a Hub id in the local cache")
    folder.add_argument("--tokenizer_path", metavar="DIR", help="the same as DIR")
    parser.add_argument("--text", help="the text to encode (a sample sentence)")
    parser.add_argument(
        "--messages", metavar="FILE", help="a JSON list of chat messages (the text as a user's message)"
    )
    parser.add_argument(
        "--var",
        type=_variable,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a chat template variable; the value is JSON where it parses, else text",
    )
    parser.add_argument(
        "--open_thinking",
        dest="var",
        action="append_const",
        const=("open_thinking", True),
        help="the same as --var open_thinking=true",
    )
    dataset.configure(parser)
    parser.add_argument("--strict", action="store_true", help="exit 1 for warnings too")
    output.add_limit_flag(parser)
    output.add_json_flag(parser)


def run(options: argparse.Namespace) -> int:
    folder = options.tokenizer_path if options.folder is None else options.folder
    text = options.text
    messages = None if options.messages is None else _read_messages(options.messages)
    with output.progress_bar():
        result = tokenize(folder, text, messages, dict(options.var), **dataset.arguments(options))
    status = int(bool(serious(result.findings)) if options.strict else has_error(result.findings))
    if options.json:
        output.print_json(result)
        return status
    if result.text:
        sizes = f"length {result.length:,}, vocabulary {result.vocab_size:,}"
        print(styled(folder, "bold"), styled(f" {result.tokenizer_class}, {sizes}", "dim"))
        if result.dataset:
            dataset.print_report(result.dataset, options.limit)
        else:
            _print_encodings(result, result.text, SAMPLE if text is None else text, options.limit)
        if result.findings:
            print()
    output.print_findings(result.findings)
    return status


def _variable(argument: str) -> tuple[str, Any]:
    name, equals, value = argument.partition("=")
    if not (name.strip() and equals):
        raise argparse.ArgumentTypeError(f"{printable(argument)!r} is not NAME=VALUE")
    if value in ("True", "False", "None"):
        print(f"weightlint: {value} is passed as text. JSON spells it true, false or null.", file=sys.stderr)
    return name.strip(), parse_value(value)


def _read_messages(path: str) -> Any:
    if not files.is_file(named := files.existing(path)):
        raise UsageError(f"{quoted(path)} is not a file. `--messages` takes a JSON file with a list of messages.")
    limits.check_config_size(named)
    try:
        content = json.loads(files.read_bytes(named))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{quoted(path)} is not valid JSON: {error}.") from None
    return [] if content is None else content


def _print_encodings(result: Tokenization, encoding: Encoding, text: str, limit: int) -> None:
    roles = [
        [role, token.token, str(token.id)] if token else [role, "none", ""]
        for role, token in result.special_tokens.items()
    ]
    output.print_table(roles, right=[2])
    _print_encoding("Text", encoding, text, limit)
    if result.chat:
        _print_encoding("Chat prompt", result.chat, result.chat.prompt, limit)
    elif not any(finding.code == "template-error" for finding in result.findings):
        print("\n" + styled("No chat template.", "dim"))
    if result.markers:
        print("\n" + styled("Markers", "bold"))
        rows = [[marker.text, " ".join(map(str, marker.ids)), _marker_note(marker)] for marker in result.markers]
        output.print_table(rows, ["text", "ids", ""], limit=limit)


def _marker_note(marker: Encoding) -> str:
    if len(marker.ids) > 1:
        return f"splits into {' '.join(marker.tokens)}"
    return "not special: decoding keeps it" if marker.decoded_without_special else ""


def _print_encoding(title: str, encoding: Encoding, source: str, limit: int) -> None:
    print(f"\n{styled(title, 'bold')}  {counted(len(encoding.ids), 'token')}, {counted(len(source), 'character')}")
    most = limit * _TOKENS_A_ROW or None
    lines = {
        "input": _literal(source, most),
        "ids": " ".join(map(str, encoding.ids[:most])),
        "tokens": " ".join(encoding.tokens[:most]),
        "decoded": "the same as the input" if encoding.decoded == source else _literal(encoding.decoded, most),
    }
    if encoding.decoded_without_special != encoding.decoded:
        lines["without special"] = _literal(encoding.decoded_without_special, most)
    for label, line in lines.items():
        print(styled(f"  {label:<16}", "dim") + printable(line))
    if most and len(encoding.ids) > most:
        print(styled(f"  … and {counted(len(encoding.ids) - most, 'more token')} (--limit 0 shows all)", "dim"))


def _literal(text: str, tokens: int | None) -> str:
    shown = text[: tokens and tokens * 8]
    return json.dumps(shown, ensure_ascii=False) + "…" * (shown != text)
