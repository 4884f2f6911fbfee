"""Passes on the file events of a client that offers them, so that a large workspace need not wait for its turn."""

from lsprotocol import types

from weightlint.ide.uris import local_path
from weightlint.lsp.server import Server


def register(server: Server) -> None:
    def subscribe(_: types.InitializedParams) -> None:
        if server.client_support.file_events:
            method = types.WORKSPACE_DID_CHANGE_WATCHED_FILES
            options = types.DidChangeWatchedFilesRegistrationOptions([types.FileSystemWatcher("**/*")])
            server.client_register_capability(types.RegistrationParams([types.Registration(method, method, options)]))

    def report(params: types.DidChangeWatchedFilesParams) -> None:
        server.poller.start()
        for event in params.changes:
            if path := local_path(event.uri):
                server.poller.report(str(path), added_or_removed=event.type != types.FileChangeType.Changed)

    server.listen(types.INITIALIZED, subscribe)
    server.listen(types.WORKSPACE_DID_CHANGE_WATCHED_FILES, report)
