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
    lines = []
    if "drop" in map(_kind, rules):
        lines.append("import fnmatch")
    for rule in rules:
        old, new, dotted = map(string_literal, (rule.old, rule.new, f"{rule.old}."))
        lines.append(_STATEMENTS[_kind(rule)].format(state=state, old=old, new=new, dotted=dotted))
    return lines


def _kind(rule: Rule) -> str:
    if rule.verb == "drop" and literal(rule.old) == rule.old:
        return "delete"
    if rule.verb == "rename" and rule.old == rule.new:
        return "join"
    return rule.verb


def loading_code(path: str, rules: Sequence[Rule], strict: bool) -> str:
    """A call of `load_weights`, which knows every rule and format, and checks the fit again when it runs."""
    lines = ["from weightlint.torch import load_weights", ""]
    arguments = ["model", string_literal(path)]
    if rules:
        lines.append("rules = [")
        for rule in rules:
            lines.append(f"    {string_literal(str(rule))},")
        lines.append("]")
        arguments.append("rules")
    if not strict:
        arguments.append("strict=False")
    lines.append(f"load_weights({', '.join(arguments)})")
    return "\n".join(lines) + "\n"


def adapted_code(adapter: str, base: str | None) -> str:
    """Without a `base`, a variable of that name stands for the base weights' path."""
    call = f"model = load_adapted(model, {string_literal(base) if base else 'base'}, {string_literal(adapter)})"
    return f"from weightlint.torch import load_adapted\n\n{call}\n"
