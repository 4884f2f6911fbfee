"""A config or an index: one JSON object."""

import json
from typing import Any

from weightlint.formats import limits
from weightlint.formats.impostors import check_is_no_placeholder
from weightlint.formats.source import Disk, Fault, Source, unreadable

_REMEDY = "Fix it, or download it again."


def read_json(path: str, disk: Disk) -> dict[str, Any]:
    """Raises a Fault for a file that holds anything else."""
    try:
        with disk.open_binary(path) as file:
            source = Source(path, file)
            limits.JSON_BYTES.check(source.size)
            content = source.read(0, source.size)
    except (OSError, ValueError) as error:
        raise unreadable(error) from None
    check_is_no_placeholder(content[:1024], len(content))
    return parse_object(content)


def parse_object(content: str | bytes) -> dict[str, Any]:
    try:
        value = json.loads(content)
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at line {error.lineno}" if error.doc.strip() else "it is empty"
        raise Fault("corrupt", f"is not valid JSON: {cause}. {_REMEDY}", error.lineno, error.colno) from None
    except UnicodeDecodeError as error:
        raise Fault("corrupt", f"is not UTF-8 (at byte {error.start:,}). Save it as UTF-8.") from None
    except RecursionError:
        raise limits.NESTING.exceeded() from None
    except ValueError:
        raise Fault("corrupt", f"holds a number too long to read. {_REMEDY}") from None
    if not isinstance(value, dict):
        raise Fault("corrupt", f"must hold a JSON object. {_REMEDY}", 1, 1)
    return value
