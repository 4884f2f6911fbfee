"""A client for the real server process."""

import itertools
import json
import queue
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from pathlib import Path

LANGUAGES = {".py": "python", ".md": "markdown", ".sh": "shellscript", ".yml": "yaml"}
PATIENCE = 120


class ServerError(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.code, self.data = error["code"], error.get("data")


class Client:
    """`with Client(folder) as client:`. The server runs elsewhere than in its workspace, as editors run it."""

    def __init__(self, *roots, options=None, capabilities=None, command=None, env=None, initialize=True):
        self.roots = [Path(root) for root in roots]
        self.process = subprocess.Popen(
            command or [sys.executable, "-m", "weightlint", "serve"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=Path(sys.executable).parent,
            env=env,
        )
        #: The server's notifications and requests, as (method, params).
        self.inbox = queue.SimpleQueue()
        self._pending, self._ids, self._versions = {}, itertools.count(1), {}
        self._writing = threading.Lock()
        threading.Thread(target=self._read, daemon=True).start()
        if initialize:
            self.initialize(options, capabilities)

    def initialize(self, options=None, capabilities=None):
        folders = [{"uri": root.as_uri(), "name": root.name} for root in self.roots]
        start = {"processId": None, "rootUri": None, "workspaceFolders": folders, "capabilities": capabilities or {}}
        self.capabilities = self.request("initialize", {**start, "initializationOptions": options})["capabilities"]
        self.notify("initialized", {})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            if self.process.poll() is None and not self.process.stdin.closed:
                self.request("shutdown")
                self.notify("exit")
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()

    def send(self, method, params=None):
        """A request in flight: a future with an `id`."""
        future = Future()
        future.id = next(self._ids)
        self._pending[future.id] = future
        self._write({"id": future.id, "method": method, "params": params})
        return future

    def request(self, method, params=None):
        return self.send(method, params).result(PATIENCE)

    def notify(self, method, params=None):
        self._write({"method": method, "params": params})

    def wait_for(self, method, wanted=lambda params: True):
        """The params of the next such message from the server; those before it are dropped."""
        deadline = time.monotonic() + PATIENCE
        while True:
            name, params = self.inbox.get(timeout=max(0, deadline - time.monotonic()))
            if name == method and wanted(params):
                return params

    def uri(self, name):
        return (self.roots[0] / name).as_uri()

    def open(self, name, text, language=None):
        """Opens a document, or changes one that is open. Returns its URI."""
        uri, suffix = self.uri(name), Path(name).suffix
        version = self._versions[uri] = self._versions.get(uri, 0) + 1
        document = {"uri": uri, "version": version}
        if version == 1:
            item = {**document, "languageId": language or LANGUAGES.get(suffix, suffix[1:]), "text": text}
            self.notify("textDocument/didOpen", {"textDocument": item})
        else:
            self.notify("textDocument/didChange", {"textDocument": document, "contentChanges": [{"text": text}]})
        return uri

    def at(self, name, marked):
        """Opens a text in which `‸` marks the cursor, and returns the params that point there."""
        before = marked[: marked.index("‸")]
        column = len(before.rpartition("\n")[2].encode("utf-16-le")) // 2
        uri = self.open(name, marked.replace("‸", ""))
        return {"textDocument": {"uri": uri}, "position": {"line": before.count("\n"), "character": column}}

    def hover(self, name, marked):
        result = self.request("textDocument/hover", self.at(name, marked))
        return result and result["contents"]["value"]

    def _write(self, message):
        message = {key: value for key, value in message.items() if key != "params" or value is not None}
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        with self._writing:
            self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            self.process.stdin.flush()

    def _read(self):
        while header := self.process.stdout.readline():
            length = int(header.removeprefix(b"Content-Length:"))
            while self.process.stdout.readline().strip():
                pass
            # NaN would stop VS Code's client for good, so it stops this one too.
            message = json.loads(self.process.stdout.read(length), parse_constant=int)
            if "method" in message:
                self.inbox.put((message["method"], message.get("params")))
                if "id" in message:
                    self._write({"id": message["id"], "result": None})
            elif "error" in message:
                self._pending.pop(message["id"]).set_exception(ServerError(message["error"]))
            else:
                self._pending.pop(message["id"]).set_result(message.get("result"))
        for future in list(self._pending.values()):
            future.set_exception(EOFError("the server ended"))
