"""A lean JSON-RPC client. The harness's checks every message, which takes longer than a stack."""

import contextlib
import json
import os

from harness import TIMEOUT, RpcError
from harness.sockets import connect


class BatchClient(contextlib.AbstractContextManager):
    def __init__(self, server):
        self.socket = connect(f"unix:{server.path}")
        self.socket.settimeout(TIMEOUT)
        self.reader = self.socket.makefile("rb")
        self.encoder = json.JSONEncoder(default=os.fspath)

    def __exit__(self, *exception):
        self.reader.close()
        self.socket.close()

    def call_each(self, method, parameters):
        """Sends one batch, with a request for each set of parameters, and returns the results."""
        batch = [{"jsonrpc": "2.0", "id": number, "method": method, "params": params}
                 for number, params in enumerate(parameters)]
        self.socket.sendall(self.encoder.encode(batch).encode() + b"\n")
        while (line := self.reader.readline()).startswith(b"{"):
            pass  # a notification
        if not line:
            raise RuntimeError("the server closed the connection")
        replies = json.loads(line)
        for reply in replies:
            if "error" in reply:
                raise RpcError(reply["error"])
        return [reply["result"] for reply in replies]
