import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.editing import write
from support.inputs import ROOT

NVIM = Path(os.environ.get("EDITOR_TOOLS", Path.home() / ".cache/editor-tools")) / "nvim/bin/nvim"


def test_the_documented_set_up_gives_diagnostics_hover_completion_and_fixes(project, tmp_path):
    if not NVIM.exists():
        pytest.skip("needs the editor tools that tests/vscode/install.sh installs")
    set_up = re.search(r"```lua\n(.*?)```", (ROOT / "docs/editors.md").read_text("utf-8"), re.DOTALL)[1]
    script = write(tmp_path / "test.lua", set_up + Path(__file__).with_name("neovim.lua").read_text())
    write(project / "pyproject.toml", "")
    write(project / "run.py", 'import torch\nckpt = torch.load("runs/last.pt")\nprint("😀模", ckpt["modle"])\n')
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "XDG_STATE_HOME": str(tmp_path)}
    command = [NVIM, "--clean", "-n", "--headless", "-l", script]
    done = subprocess.run(command, cwd=project, env=environment, capture_output=True, encoding="utf-8", timeout=300)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert "`epoch` int 3" in seen.pop("hover")
    assert seen == {
        "code": "unknown-key",
        "underlined": '"modle"',
        "labels": ["model", "epoch"],
        "fixed": 'print("😀模", ckpt["model"])',
    }
