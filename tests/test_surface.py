"""What programs may rely on. A line of surface.txt is a promise: add lines, and never remove one."""

import argparse
import dataclasses
import inspect
import json
import re
import typing

import weightlint
import weightlint.torch
from support.inputs import ROOT
from weightlint import cli, codes
from weightlint.api.checking.scripts import CodeFinding
from weightlint.lsp.panels import PUBLIC
from weightlint.project.settings import Settings

PROMISED = (ROOT / "tests" / "surface.txt").read_text(encoding="utf-8").splitlines()


def command_line():
    parser = cli.build_parser(list(cli.COMMANDS))
    (commands,) = (action for action in parser._actions if isinstance(action, argparse._SubParsersAction))
    for name, command in commands.choices.items():
        yield f"command {name}"
        for action in command._actions:
            yield from (f"flag {name} {flag}" for flag in action.option_strings if flag not in ("-h", "--help"))
            yield from (f"choice {name} {action.option_strings[0]} {choice}" for choice in action.choices or ())


def fields(annotation, path):
    if dataclasses.is_dataclass(annotation) and annotation is not weightlint.Finding:
        for name, inner in typing.get_type_hints(annotation).items():
            yield f"field {path} {name}"
            yield from fields(inner, f"{path} {name}")
    for inner in typing.get_args(annotation):
        yield from fields(inner, path)


def python():
    for module in (weightlint, weightlint.torch):
        for name in module.__all__:
            yield f"python {module.__name__} {name}"
            if inspect.isfunction(function := getattr(module, name)):
                for place, parameter in enumerate(inspect.signature(function).parameters.values()):
                    where = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else place
                    default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
                    yield f"argument {name} {where}{default} {parameter.name}"
                if module is weightlint:
                    yield from fields(typing.get_type_hints(function)["return"], name)


def editor():
    contributes = json.loads((ROOT / "package.json").read_text(encoding="utf-8"))["contributes"]
    yield from (f"request weightlint/{name}" for name in PUBLIC)
    yield from (f"setting {name}" for name in contributes["configuration"]["properties"])
    yield from (f"editor-command {command['command']}" for command in contributes["commands"])
    yield from (f"project-setting {field.name}" for field in dataclasses.fields(Settings) if field.name != "home")


def surface():
    findings = [*(f"code {code}" for code in codes.CODES), *fields(CodeFinding, "finding")]
    return [*command_line(), *python(), *editor(), *findings]


def test_nothing_promised_is_gone():
    assert set(PROMISED) - set(surface()) == set()


def test_nothing_is_public_by_accident():
    assert set(surface()) - set(PROMISED) == set()


def test_the_reference_names_all_of_it():
    pages = "".join((ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("reference.md", "findings.md"))
    assert [
        line for line in PROMISED if not re.search(rf"(?<![\w-]){re.escape(line.split()[-1])}(?![\w-])", pages)
    ] == []
