"""A server that gives fixed results, and keeps each method's last `parameters`."""

import json
import os

from .sockets import Listener


class CannedServer(Listener):
    def __init__(self, folder, backtrace):
        super().__init__(folder)
        self.path = self.endpoint.removeprefix("unix:")
        os.chmod(self.path, 0o600)
        target = {"target": 1, "endpoint": "unix:/stub", "state": "stopped"}
        self.parameters = {}
        self.results = {"hello": {}, "targets": {"targets": [target]}, "backtrace": backtrace}

    def serve(self, link):
        with link.makefile("rb") as lines:
            for request in map(json.loads, lines):
                self.parameters[request["method"]] = request.get("params")
                reply = {"jsonrpc": "2.0", "id": request["id"],
                         "result": self.results[request["method"]]}
                link.sendall(json.dumps(reply).encode() + b"\n")
