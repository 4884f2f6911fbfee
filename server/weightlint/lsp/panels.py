"""The `weightlint/*` requests, each answered in a worker."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcMethodNotFound

from weightlint.ide import dispatch
from weightlint.lsp.server import Server, as_mapping
from weightlint.lsp.watches import Watches
from weightlint.runtime.progress import Listener
from weightlint.serialize import SCHEMA

#: The requests that other programs may rely on, and the panel requests that serve them.
PUBLIC = {"inspect": "weights/inspect", "tokenize": "tokenizer/tokenize"}


def register(server: Server) -> None:
    watches = Watches(server)

    def route(name: str) -> Callable[[Any], Awaitable[Any]]:
        async def handle(params: Any) -> Any:
            with watches.recording(as_mapping(params).get("watch")):
                result = await _answer(server, PUBLIC.get(name, name), params)
            return {"schema": SCHEMA, **result} if name in PUBLIC else result

        return handle

    server.protocol.route = route


async def _answer(server: Server, name: str, params: Any) -> Any:
    fields = as_mapping(params)
    subject = str(fields.get("uri", name.partition("/")[0]))
    with _progress(server, fields.get("workDoneToken")) as listener:
        try:
            return await server.pool.run(partial(dispatch.answer, name, params), subject, name, listener)
        except dispatch.UnknownRequest as error:
            raise JsonRpcMethodNotFound(str(error)) from None


@contextmanager
def _progress(server: Server, token: int | str | None) -> Iterator[Listener]:
    """Begins at the first report, so that quick work shows nothing."""
    begun = ended = False

    def send(value: object) -> None:
        if token is not None and not ended:
            server.progress(types.ProgressParams(token, value))

    def report(title: str, done: int, total: int) -> None:
        nonlocal begun
        percentage = min(100, 100 * done // total) if total > 0 else None
        if begun:
            send(types.WorkDoneProgressReport(message=title, percentage=percentage))
        else:
            send(types.WorkDoneProgressBegin(title, percentage=percentage))
        begun = True

    try:
        yield report
    finally:
        if begun:
            send(types.WorkDoneProgressEnd())
        ended = True
