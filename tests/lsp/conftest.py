import shutil
import subprocess
import sys

import pytest

from support.inputs import ROOT
from support.server import Client


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """The example workspace, under a name that needs escaping in a URI."""
    folder = tmp_path_factory.mktemp("lsp") / "my 项目 #1"
    subprocess.run([sys.executable, ROOT / "examples" / "make_workspace.py", folder], check=True)
    (folder / "my runs").mkdir()
    shutil.copy(folder / "adapter" / "adapter_model.safetensors", folder / "my runs" / "风格 v2.SafeTensors")
    return folder


@pytest.fixture(scope="module")
def client(workspace):
    with Client(workspace, options={"commandLinks": True}) as client:
        yield client
