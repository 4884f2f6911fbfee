"""Rules as Python. Every name is written as a literal, so a hostile key stays text."""

from collections.abc import Sequence

from weightlint.matching.key_rules import Rule, literal
from weightlint.wording import string_literal

#: `{state}` is the variable, and the other fields are literals.
_STATEMENTS = {
    "select": "{state} = {state}[{old}]",
    "strip": "{state} = {{key.removeprefix({old}): value for key, value in {state}.items()}}",
    "prefix": "{state} = {{{old} + key: value for key, value in {state}.items()}}",
    "rename": (
        '{state} = {{{new} + key.removeprefix({old}) if f"{{key}}.".startswith({dotted}) else key: value'
        " for key, value in {state}.items()}}"
    ),
    "copy": "{state}.setdefault({new}, {state}[{old}])",
    "join": "{state} |= {{{dotted} + key: value for key, value in {state}.pop({old}).items()}}",
    "delete": "del {state}[{old}]",
    "drop": "{state} = {{key: value for key, value in {state}.items() if not fnmatch.fnmatchcase(key, {old})}}",
}


def statements(rules: Sequence[Rule], state: str) -> list[str]:
    """Lines that do suggested rules to the dict in a variable, with no need of weightlint."""
    lines = [
        _STATEMENTS[_kind(rule)].format(
            state=state,
            old=string_literal(rule.old),
            new=string_literal(rule.new),
            dotted=string_literal(f"{rule.old}."),
        )
        for rule in rules
    ]
    return ["import fnmatch"] * ("drop" in map(_kind, rules)) + lines


def _kind(rule: Rule) -> str:
    if rule.verb == "drop" and literal(rule.old) == rule.old:
        return "delete"
    return "join" if rule.verb == "rename" and rule.old == rule.new else rule.verb


def loading_code(path: str, rules: Sequence[Rule], strict: bool) -> str:
    """A call of `load_weights`, which knows every rule and format, and checks the fit again when it runs."""
    lines = ["from weightlint.torch import load_weights", ""]
    arguments = ["model", string_literal(path)]
    if rules:
        lines += ["rules = [", *(f"    {string_literal(str(rule))}," for rule in rules), "]"]
        arguments.append("rules")
    return "\n".join([*lines, f"load_weights({', '.join(arguments + ['strict=False'] * (not strict))})", ""])


def adapted_code(adapter: str, base: str | None) -> str:
    """Without a `base`, a variable of that name stands for the base weights' path."""
    call = f"model = load_adapted(model, {string_literal(base) if base else 'base'}, {string_literal(adapter)})"
    return f"from weightlint.torch import load_adapted\n\n{call}\n"
