"""Orders of events that a real server meets only under load."""

import asyncio
from types import SimpleNamespace

import pytest
from lsprotocol import types
from pygls.workspace import Workspace

from support.editing import write
from weightlint.lsp.code.diagnostics import Diagnostics
from weightlint.lsp.server import Server
from weightlint.runtime.worker import WorkerDied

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
    diagnostics._scanned.set()
    assert asyncio.run(asyncio.wait_for(first_finding(), 20)) == "unknown-key"


@pytest.mark.parametrize("deaths", [1, 2])
def test_diagnostics_come_without_an_edit_after_workers_die_under_a_review(project, monkeypatch, deaths):
    monkeypatch.setattr("weightlint.lsp.code.diagnostics._FIRST_RETRY_SECONDS", 0.1)
    published = asyncio.Queue()
    deaths_left = [WorkerDied("The worker ended.")] * deaths

    async def run(job, *lane):
        if deaths_left:
            raise deaths_left.pop()
        return job()

    async def counts_up_to_a_finding():
        text = STORE + 'read("runs/ddp.pt")\n'
        server.workspace.put_text_document(types.TextDocumentItem((project / "run.py").as_uri(), "python", 1, text))
        diagnostics._wake()
        counts = []
        while not any(counts):
            counts.append(len((await published.get()).diagnostics))
        return counts

    server = Server(SimpleNamespace(run=run))
    server.protocol._workspace = Workspace(project.as_uri())
    server.protocol.adopt_workspace()
    server.text_document_publish_diagnostics = published.put_nowait
    diagnostics = Diagnostics(server)
    counts = asyncio.run(asyncio.wait_for(counts_up_to_a_finding(), 20))
    # One death goes unnoticed. After two, the other scripts' diagnostics do not wait for this one's.
    assert counts == [1] or (deaths, counts) == (2, [0, 1])
