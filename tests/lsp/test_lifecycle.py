"""The server keeps to the order of messages that LSP specifies, and to what a client says that it can do."""

import numpy
import pytest
from safetensors.numpy import save_file

from support.editing import Editor, write
from support.server import PATIENCE, Client

NOT_INITIALIZED, INVALID_REQUEST = -32002, -32600
HELPER = 'from safetensors.torch import load_file\n\n\ndef read(path):\n    return load_file(path)["wieght"]\n'
SCRIPT = 'from helper import read\n\nread("a_b.safetensors")\n'


def error_code(client, method, params=None):
    return client.send(method, params).exception(PATIENCE).code


def test_requests_are_refused_before_initialize_and_after_shutdown(tmp_path):
    position = {"textDocument": {"uri": (tmp_path / "a.py").as_uri()}, "position": {"line": 0, "character": 2}}
    with Client(tmp_path, initialize=False) as client:
        client.open("a.py", '"absent.pt"')
        for method in ("textDocument/hover", "weightlint/inspect", "shutdown"):
            assert error_code(client, method, position) == NOT_INITIALIZED
        client.initialize()
        assert client.request("textDocument/hover", position) is None  # The early notification was dropped.
        assert error_code(client, "initialize", {"capabilities": {}}) == INVALID_REQUEST
        client.request("shutdown")
        for method in ("textDocument/hover", "weightlint/inspect", "shutdown"):
            assert error_code(client, method, position) == INVALID_REQUEST
        client.notify("exit")
        assert client.process.wait(PATIENCE) == 0


@pytest.mark.parametrize("initialize", [True, False])
def test_exit_without_shutdown_is_a_failure(tmp_path, initialize):
    with Client(tmp_path, initialize=initialize) as client:
        client.notify("exit")
        assert client.process.wait(PATIENCE) == 1


def test_a_plain_client_gets_only_what_it_declared(tmp_path):
    save_file({"weight": numpy.zeros(2)}, tmp_path / "a_b.safetensors")
    write(tmp_path / "helper.py", HELPER)
    declared = {
        "hover": {"contentFormat": ["plaintext"]},
        "publishDiagnostics": {"versionSupport": False},
        "codeAction": {},
        "documentLink": {},
    }
    with Editor(tmp_path, capabilities={"textDocument": declared}) as editor:
        script = editor.open("run.py", SCRIPT)
        helper = editor.show("helper.py")
        published = editor.wait_for("textDocument/publishDiagnostics", lambda params: params["diagnostics"])
        [diagnostic] = published["diagnostics"]
        assert "version" not in published
        assert sorted(diagnostic) == ["code", "message", "range", "severity", "source"]
        assert editor.actions(helper) == []
        [link] = editor.request("textDocument/documentLink", {"textDocument": {"uri": script}})
        assert "tooltip" not in link
        card = editor.request("textDocument/hover", editor.at("run.py", SCRIPT.replace("a_b", "a‸_b")))["contents"]
        assert card["kind"] == "plaintext" and "1 tensor" in card["value"]
        assert "**" not in card["value"] and "\\" not in card["value"]
