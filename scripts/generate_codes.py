"""Writes what follows from the table in codes.py: the type of a finding's code, and the manual's page of findings."""

from pathlib import Path

import tomllib

from weightlint import codes

ROOT = Path(__file__).parent.parent
EXAMPLES = tomllib.loads((ROOT / "examples" / "findings.toml").read_text(encoding="utf-8"))
INTRODUCTION = """\
<!-- Generated from server/weightlint/codes.py and examples/findings.toml by scripts/generate_codes.py. -->
# Finding codes

Look up the code in a finding's brackets, such as `error[key-mismatch]`, for what it means and how to fix it. To silence
a code, put `# weightlint: ignore[key-mismatch]` on its line, or list it in [`[tool.weightlint]`](check.md).

The examples use the files that `python examples/make_workspace.py` writes, and leave out their imports. In them,
`model` is `AutoModelForCausalLM.from_pretrained("base")` and `tokenizer` is
`AutoTokenizer.from_pretrained("tokenizer")`."""


def type_module() -> str:
    names = "".join(f'    "{name}",\n' for name in sorted(codes.CODES))
    return (
        '"""The finding codes as a type. Written by scripts/generate_codes.py, from the table in codes.py."""\n\n'
        "from typing import Literal\n\n"
        f"FindingCode = Literal[\n{names}]\n"
    )


def page() -> str:
    paragraphs = [INTRODUCTION]
    for title, group in codes.GROUPS.items():
        paragraphs.append(f"## {title}")
        for name, code in group.items():
            paragraphs += entry(name, code)
    return "\n\n".join(paragraphs) + "\n"


def entry(name: str, code: codes.Code) -> list[str]:
    example = EXAMPLES.get(name, {})
    paragraphs = [f"### {name}", code.meaning, f"**Severity:** {code.severity}."]
    if example:
        lead = "**Example**"
        if "file" in example:
            lead += f" in `{example['file']}`"
        if "command" in example:
            lead += f", found by `weightlint {example['command']}`"
        paragraphs += [f"{lead}:", block(example, "before")]
    paragraphs.append(f"**Fix:** {code.remedy}")
    if "after" in example:
        paragraphs.append(block(example, "after"))
    return paragraphs


def block(example: dict[str, str], side: str) -> str:
    language = example.get("language") or example.get("file", ".py").rpartition(".")[2]
    return f"```{language}\n{example[side].strip()}\n```"


def generated_files() -> dict[Path, str]:
    return {
        ROOT / "server" / "weightlint" / "code_names.py": type_module(),
        ROOT / "docs" / "findings.md": page(),
    }


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text, encoding="utf-8", newline="\n")
