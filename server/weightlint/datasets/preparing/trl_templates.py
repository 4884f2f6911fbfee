"""The chat templates that the installed TRL swaps in for an assistant mask, read without importing it."""

import ast
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from weightlint.runtime.packages import identity
from weightlint.tokenizer.templates import Template

_CHOOSER = "get_training_chat_template"


def is_installed() -> bool:
    return identity("trl") is not None


def training_template(source: str) -> Template | None:
    """The template that TRL puts in this one's place, if it has one."""
    installation = identity("trl")
    if installation is None:
        return None
    return _swaps(installation).get(_normalized(source))


def _normalized(source: str) -> str:
    return source.replace("\r\n", "\n").removesuffix("\n")


@lru_cache(maxsize=1)
def _swaps(installation: tuple[str, int]) -> dict[str, Template]:
    package = Path(installation[0]).parent
    try:
        module = ast.parse((package / "chat_template_utils.py").read_bytes())
        paths = dict(_stored_files(module, package / "chat_templates"))
        swaps: dict[str, Template] = {}
        for original, replacement in _choices(module):
            if original in paths and replacement in paths:
                template = Template(paths[replacement].read_text(encoding="utf-8"), paths[replacement])
                swaps.setdefault(_normalized(paths[original].read_text(encoding="utf-8")), template)
    except (OSError, SyntaxError):  # Older releases swap nothing.
        return {}
    return swaps


def _stored_files(module: ast.Module, folder: Path) -> Iterator[tuple[str, Path]]:
    """From statements such as `qwen3_chat_template = (DIR / "qwen3.jinja").read_text()`."""
    for statement in module.body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                for node in ast.walk(value):
                    if isinstance(node, ast.Constant) and str(node.value).endswith(".jinja"):
                        yield name, folder / str(node.value)


def _choices(module: ast.Module) -> Iterator[tuple[str, str]]:
    """From statements such as `if chat_template == qwen3_chat_template: return qwen3_training_chat_template`."""
    for function in module.body:
        if not isinstance(function, ast.FunctionDef) or function.name != _CHOOSER:
            continue
        for statement in function.body:
            match statement:
                case ast.If(test=test, body=[ast.Return(value=ast.Name(id=replacement))]):
                    for node in ast.walk(test):
                        if isinstance(node, ast.Name):
                            yield node.id, replacement
