"""Where pygls needs mending: every request gets a reply, and our own params stay plain JSON."""

from collections.abc import Callable
from typing import Any

import attrs
from pygls.exceptions import JsonRpcException, JsonRpcInternalError, JsonRpcInvalidParams
from pygls.protocol import LanguageServerProtocol

from weightlint.records import MissingPackage, UsageError, WeightlintError

NAMESPACE = "weightlint/"
_REQUEST_FAILED = -32803


@attrs.define
class _OwnNotification:
    method: str
    jsonrpc: str
    params: Any = None


@attrs.define
class _OwnRequest:
    id: int | str
    method: str
    jsonrpc: str
    params: Any = None


class Protocol(LanguageServerProtocol):
    #: Gives the handler of a `weightlint/` request that is no registered feature.
    route: Callable[[str], Callable[[Any], Any]]

    def structure_message(self, data: dict[str, Any]) -> Any:
        method = data.get("method")
        # pygls calls this on nested objects too, and a user's chat may quote a JSON-RPC message.
        if "jsonrpc" not in data or not isinstance(method, str):
            return super().structure_message(data) if data.get("id") in self._result_types else data
        if method.startswith(NAMESPACE):
            # pygls would make the params named tuples, and rename keys such as `class`.
            envelope = {"method": method, "jsonrpc": data["jsonrpc"], "params": data.get("params")}
            return _OwnRequest(data["id"], **envelope) if "id" in data else _OwnNotification(**envelope)
        if self.get_message_type(method) is None:
            return _OwnRequest(data["id"], method, self.VERSION) if "id" in data else data
        try:
            return super().structure_message(data)
        except JsonRpcException:
            if "id" in data:
                error = JsonRpcInvalidParams(f"The params of {method} do not follow the protocol.")
                self._send_response(data["id"], error=error.to_response_error())
            return data

    def handle_message(self, message: Any) -> None:
        if not isinstance(message, dict):
            super().handle_message(message)

    def _get_handler(self, feature_name: str) -> Callable[[Any], Any]:
        if feature_name.startswith(NAMESPACE) and feature_name not in self.fm.features:
            return self.route(feature_name.removeprefix(NAMESPACE))
        return super()._get_handler(feature_name)

    def _execute_handler(self, msg_id: int | str, *args: Any, **kwargs: Any) -> None:
        super()._execute_handler(msg_id, *args, **kwargs)
        # pygls keeps a notification's future for ever: one for each keystroke.
        if future := self._request_futures.get(msg_id):
            future.add_done_callback(lambda _: self._request_futures.pop(msg_id, None))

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
