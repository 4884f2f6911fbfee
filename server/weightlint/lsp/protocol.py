"""Fixes to pygls: every request gets the reply that LSP specifies, and our own params stay plain JSON."""

from collections.abc import Callable
from typing import Any

import attrs
from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInternalError, JsonRpcInvalidParams, JsonRpcInvalidRequest
from pygls.protocol import JsonRPCNotification, JsonRPCRequestMessage, JsonRPCResponseMessage, LanguageServerProtocol

from weightlint.lsp.documents import Documents
from weightlint.records import MissingPackage, UsageError, WeightlintError

NAMESPACE = "weightlint/"
_REQUEST_FAILED = -32803


class Protocol(LanguageServerProtocol):
    #: Gives the handler of a `weightlint/` request that is no registered feature.
    route: Callable[[str], Callable[[Any], Any]]
    documents: Documents
    exit_status = 0

    def adopt_workspace(self) -> None:
        """Replaces the workspace that pygls has just made, as it has no way to name another class."""
        made = self.workspace
        folders = list(made.folders.values())
        self.documents = Documents(made.root_uri, types.TextDocumentSyncKind.Full, folders, made.position_encoding)
        self._workspace = self.documents

    def structure_message(self, data: dict[str, Any]) -> Any:
        """Put off until `handle_message`: pygls calls this on nested objects too, and a chat may quote JSON-RPC."""
        return data

    def handle_message(self, message: Any) -> None:
        method = str(message.get("method"))
        if method == types.EXIT:
            self.exit_status = 0 if self._shutdown else 1
        elif "method" in message and (error := self._untimely(method)):
            if "id" in message:
                self._send_response(message["id"], error=error.to_response_error())
            return
        if method.startswith(NAMESPACE):
            # pygls would make the params named tuples, and rename keys such as `class`.
            envelope = method, self.VERSION, message.get("params")
            request = JsonRPCRequestMessage(message["id"], *envelope) if "id" in message else None
            super().handle_message(request or JsonRPCNotification(*envelope))
            return
        try:
            structured = super().structure_message({"params": None, **message})
        except JsonRpcException:
            if "id" in message and "method" in message:
                error = JsonRpcInvalidParams(f"The params of {method} do not follow the protocol.")
                self._send_response(message["id"], error=error.to_response_error())
        else:
            super().handle_message(structured)

    def _untimely(self, method: str) -> JsonRpcException | None:
        """Why the method may not be used at this point of the server's life."""
        is_initialized = self._workspace is not None
        if self._shutdown:
            return JsonRpcInvalidRequest("The server has been shut down, and takes only `exit`.")
        if method == types.INITIALIZE and is_initialized:
            return JsonRpcInvalidRequest("The server is initialized already.")
        if method != types.INITIALIZE and not is_initialized:
            return JsonRpcException("Send `initialize` first.", types.ErrorCodes.ServerNotInitialized)
        return None

    def _get_handler(self, feature_name: str) -> Callable[[Any], Any]:
        if feature_name.startswith(NAMESPACE) and feature_name not in self.fm.features:
            return self.route(feature_name.removeprefix(NAMESPACE))
        return super()._get_handler(feature_name)

    def _execute_handler(self, msg_id: int | str, *args: Any, **kwargs: Any) -> None:
        super()._execute_handler(msg_id, *args, **kwargs)
        # pygls keeps a notification's future for ever: one for each keystroke.
        if future := self._request_futures.get(msg_id):
            future.add_done_callback(lambda _: self._request_futures.pop(msg_id, None))

    def _serialize_message(self, data: Any) -> dict[str, Any]:
        # cattrs would copy a result that is plain JSON already, value by value.
        return (
            attrs.asdict(data, recurse=False)
            if type(data) is JsonRPCResponseMessage
            else super()._serialize_message(data)
        )

    def _send_handler_result(self, future: Any, *, msg_id: int | str) -> None:
        error = None if future.cancelled() else future.exception()
        if isinstance(error, WeightlintError):
            self._send_response(msg_id, error=_reply_for(error).to_response_error())
        else:
            super()._send_handler_result(future, msg_id=msg_id)


def _reply_for(error: WeightlintError) -> JsonRpcException:
    if isinstance(error, UsageError):
        return JsonRpcInvalidParams(str(error))
    data = {"package": error.args[0]} if isinstance(error, MissingPackage) else None
    return JsonRpcInternalError(str(error), _REQUEST_FAILED, data)
