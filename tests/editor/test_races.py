"""Orders of events that a real server meets only under load."""

import asyncio
from types import SimpleNamespace

from lsprotocol import types
from pygls.workspace import Workspace

from support.editing import write
from weightlint.lsp.code.diagnostics import Diagnostics
from weightlint.lsp.server import Server

CALLER = 'from store import read\n\nread("runs/ddp.pt")\n'
STORE = 'import torch\n\n\ndef read(path):\n    return torch.load(path)["model"]\n'


def test_a_caller_that_was_being_reviewed_as_its_helper_opened_is_reviewed_again(project):
    write(project / "run.py", CALLER)
    write(project / "store.py", STORE)
    published = asyncio.Queue()

    def show(name):
        item = types.TextDocumentItem((project / name).as_uri(), "python", 1, (project / name).read_text())
        server.workspace.put_text_document(item)
        diagnostics._wake()

    async def run(job, *lane):
        done = job()
        if str(project / "run.py") in done and len(server.workspace.text_documents) == 1:
            show("store.py")
            await asyncio.sleep(0.5)  # The open files are done first.
        return done

    async def first_finding():
        show("net.py")
        while not (found := (await published.get()).diagnostics):
            pass
        return found[0].code

    server = Server(SimpleNamespace(run=run))
    server.protocol._workspace = Workspace(project.as_uri())
    server.protocol.adopt_workspace()
    server.text_document_publish_diagnostics = published.put_nowait
    diagnostics = Diagnostics(server)
    diagnostics._surveyed.set()
    assert asyncio.run(asyncio.wait_for(first_finding(), 20)) == "unknown-key"
