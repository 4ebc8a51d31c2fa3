"""A JSON-RPC client that frames by lines."""

import itertools
import json
import os

from .settings import TIMEOUT
from .sockets import connect


class RpcError(Exception):
    def __init__(self, error):
        super().__init__(error)
        self.code = error["code"]
        self.message = error["message"]
        self.kind = error.get("data", {}).get("kind")


class Client:
    def __init__(self, endpoint):
        self.socket = connect(endpoint)
        self.socket.settimeout(TIMEOUT)
        self.reader = self.socket.makefile("rb")
        self.ids = itertools.count(1)
        self.replies = {}  # those that came before they were asked for
        self.notifications = []

    def close(self):
        self.reader.close()
        self.socket.close()

    def write(self, message):
        """Sends bytes as they are, and anything else as a line of JSON."""
        if not isinstance(message, bytes):
            message = json.dumps(message, default=os.fspath).encode() + b"\n"
        self.socket.sendall(message)

    def read(self):
        """The next message, or None if the server has closed the connection."""
        line = self.reader.readline()
        return json.loads(line) if line else None

    def send(self, method, **params):
        """Sends a request without waiting, and returns its id."""
        request = next(self.ids)
        self.write({"jsonrpc": "2.0", "id": request, "method": method, "params": params})
        return request

    def receive(self):
        message = self.read()
        assert message is not None, "the server closed the connection"
        if "id" in message:
            self.replies[message["id"]] = message
        else:
            self.notifications.append(message)

    def result(self, request):
        """Waits for the reply to a request. An error is raised as RpcError."""
        while request not in self.replies:
            self.receive()
        reply = self.replies.pop(request)
        if "error" in reply:
            raise RpcError(reply["error"])
        return reply["result"]

    def notification(self):
        """Takes the oldest notification, waiting for one if need be."""
        while not self.notifications:
            self.receive()
        return self.notifications.pop(0)

    def call(self, method, **params):
        return self.result(self.send(method, **params))

    def error(self, method, **params):
        """Makes a call that must fail, and returns its RpcError."""
        try:
            result = self.call(method, **params)
        except RpcError as error:
            return error
        raise AssertionError(f"{method} succeeded: {result}")

    def attach(self, stub, guest, **params):
        """Attaches with the guest's file and sysroot, and returns the target's id."""
        defaults = {"elf": [guest], "sysroot": guest.processor.sysroot}
        if guest.processor.needs_writes:
            defaults["allowWrites"] = True
        return self.call("attach", endpoint=stub.endpoint, **{**defaults, **params})["target"]
