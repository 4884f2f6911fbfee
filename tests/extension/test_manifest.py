import json
import re

from support.inputs import ROOT

CONTRIBUTES = json.loads((ROOT / "package.json").read_text(encoding="utf-8"))["contributes"]
COMMANDS = {command["command"]: command["title"] for command in CONTRIBUTES["commands"]}


def test_every_declared_command_is_registered():
    sources = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "extension" / "src").glob("*.ts"))
    assert set(COMMANDS) <= {f"weightlint.{name}" for name in re.findall(r'app\.command\(\s*"(\w+)"', sources)}


def test_every_command_and_setting_is_in_the_manual():
    manual = (ROOT / "docs" / "vscode.md").read_text(encoding="utf-8")
    assert [
        name for name in (*COMMANDS.values(), *CONTRIBUTES["configuration"]["properties"]) if name not in manual
    ] == []


def test_the_lock_file_works_with_any_registry():
    packages = json.loads((ROOT / "package-lock.json").read_text(encoding="utf-8"))["packages"]
    assert [name for name, package in packages.items() if "resolved" in package] == []
