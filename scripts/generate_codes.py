"""Writes what follows from the table in codes.py: the type of a finding's code, and the manual's page of findings."""

from pathlib import Path

from weightlint import codes

ROOT = Path(__file__).parent.parent


def type_module() -> str:
    names = "".join(f'    "{name}",\n' for name in sorted(codes.CODES))
    return (
        '"""The finding codes as a type. Written by scripts/generate_codes.py, from the table in codes.py."""\n\n'
        "from typing import Literal\n\n"
        f"FindingCode = Literal[\n{names}]\n"
    )


def generated_files() -> dict[Path, str]:
    return {
        ROOT / "server" / "weightlint" / "code_names.py": type_module(),
        ROOT / "docs" / "findings.md": codes.page(),
    }


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text, encoding="utf-8", newline="\n")
