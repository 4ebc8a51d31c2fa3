"""A client of the Debug Adapter Protocol."""

import contextlib
import itertools
import json
import os
import socket

from .rpc import read_with_header, with_header
from .settings import TIMEOUT


class Refusal(Exception):
    def __init__(self, response):
        super().__init__(response)
        self.message = response["message"]


class Editor(contextlib.AbstractContextManager):
    """Starts `farstack dap`. `log` holds all that it has sent, and `events` those not yet taken."""

    def __init__(self, farstack, *options, env=None, greets=True, **initialize):
        self.socket, theirs = socket.socketpair()
        with theirs:
            self.process = farstack.start("dap", *options, stdin=theirs, stdout=theirs, env=env)
        self.socket.settimeout(TIMEOUT)
        self.reader = self.socket.makefile("rb")
        self.numbers = itertools.count(1)
        self.log = []
        self.events = []
        if greets:
            self.capabilities = self.call("initialize", adapterID="farstack", **initialize)
            self.event("initialized")

    def __exit__(self, *exception):
        self.reader.close()
        self.socket.close()
        assert self.process.status() == 0, self.process.output()

    def send(self, command, **arguments):
        request = {"seq": next(self.numbers), "type": "request", "command": command,
                   "arguments": arguments}
        self.socket.sendall(with_header(json.dumps(request, default=os.fspath).encode()))
        return request["seq"]

    def receive(self):
        if not (text := read_with_header(self.reader)):
            raise ConnectionError("the adapter closed its output")
        message = json.loads(text)
        self.log.append(message)
        assert message["seq"] == len(self.log)
        if message["type"] == "event":
            self.events.append(message)

    def response(self, number):
        while not (found := [each for each in self.log if each.get("request_seq") == number]):
            self.receive()
        return found[0]

    def call(self, command, **arguments):
        response = self.response(self.send(command, **arguments))
        if not response["success"]:
            raise Refusal(response)
        return response["body"]

    def error(self, command, **arguments):
        response = self.response(self.send(command, **arguments))
        assert not response["success"], response
        return response["message"]

    def event(self, name):
        """Takes the oldest event of this name, waiting for one if need be."""
        while not (found := [each for each in self.events if each["event"] == name]):
            self.receive()
        self.events.remove(found[0])
        return found[0]["body"]

    def output(self, category):
        return "".join(each["body"]["output"] for each in self.log
                       if each.get("event") == "output" and each["body"]["category"] == category)

    def launch(self, guest, *args, **arguments):
        self.call("launch", program=guest, args=args, **arguments)
        self.call("configurationDone")

    def attach(self, stub, guest, **arguments):
        self.call("attach", endpoint=stub.endpoint, elf=[guest], sysroot=guest.processor.sysroot,
                  **arguments)
        self.call("configurationDone")

    def stack(self, stop, **arguments):
        return self.call("stackTrace", threadId=stop["threadId"], **arguments)["stackFrames"]

    def resume(self, command="continue", **arguments):
        """Gives the stop that follows."""
        number = self.send(command, **arguments)
        stop = self.event("stopped")
        assert any(each.get("request_seq") == number for each in self.log), "the response is first"
        return stop

    def break_at_lines(self, path, *lines):
        return self.call("setBreakpoints", source={"path": path},
                         breakpoints=[{"line": line} for line in lines])["breakpoints"]

    def breakpoint(self, first):
        """As the events so far have left it."""
        news = [each["body"]["breakpoint"] for each in self.log
                if each.get("event") == "breakpoint"]
        return [each for each in [first, *news] if each["id"] == first["id"]][-1]

    def scopes(self, frame):
        return {each["name"]: each for each in self.call("scopes", frameId=frame["id"])["scopes"]}

    def children(self, parent, **page):
        body = self.call("variables", variablesReference=parent["variablesReference"], **page)
        return {each["name"]: each for each in body["variables"]}
