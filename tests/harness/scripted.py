"""A stub that says what a test tells it to: for faults, and for hardware that we lack."""

import re
from dataclasses import dataclass

from .packets import body, encode, read_tokens
from .sockets import Listener, shut


@dataclass
class HangUp:
    """Send these last bytes, and close the connection."""

    last: bytes = b""


class ScriptedStub(Listener):
    """Answers from `script`, a dict whose first key that matches a whole request gives the reply.

    Keys are regular expressions; an interrupt is the request "\\x03". A reply is a str (a packet's
    text), bytes (sent as they are), None (silence), a HangUp, or a function from the match to one
    of those. Other requests get the empty packet. `requests` lists what was asked.
    """

    def __init__(self, folder, script, tcp=False):
        super().__init__(folder, tcp)
        self.script = script
        self.requests = []

    def reply_to(self, request):
        for pattern, reply in self.script.items():
            if match := re.fullmatch(pattern, request, re.S):
                return reply(match) if callable(reply) else reply
        return None if request == "\x03" else ""

    def serve(self, link):
        acknowledges = True
        for token in (token for tokens in read_tokens(link) for token in tokens):
            request = "\x03" if token == b"\x03" else body(token)
            if request is None:
                continue
            self.requests.append(request)
            if acknowledges and request != "\x03":
                link.sendall(b"+")
            reply = self.reply_to(request)
            if isinstance(reply, HangUp):
                link.sendall(reply.last)
                shut(link)
                return
            if reply is not None:
                link.sendall(encode(reply) if isinstance(reply, str) else reply)
            if (request, reply) == ("QStartNoAckMode", "OK"):
                acknowledges = False
