"""Stands between farstack and a stub, to count, log and disturb what passes."""

import re
import threading
from dataclasses import dataclass

from .packets import body, read_tokens
from .scripted import HangUp
from .sockets import Listener, connect, shut


@dataclass
class Packet:
    is_request: bool
    number: int  # from 0, among those that go the same way
    text: str
    data: bytes  # as on the wire


class Relay(Listener):
    """`disturb(packet)` returns None to pass it on, the bytes to send instead, or a HangUp.

    A round trip is a run of requests that the stub's next packet ends.
    """

    def __init__(self, folder, stub, disturb=None, tcp=False):
        super().__init__(folder, tcp)
        self.stub = stub
        self.disturb = disturb or (lambda packet: None)
        self.lock = threading.Lock()
        self.log = []
        self.counts = {True: 0, False: 0}

    @property
    def requests(self):
        return [packet.text for packet in self.log if packet.is_request]

    @property
    def packets(self):
        """How many requests were sent."""
        return self.counts[True]

    @property
    def round_trips(self):
        ways = [packet.is_request for packet in self.log]
        return sum(sent and not following for sent, following in zip(ways, ways[1:]))

    @property
    def reads(self):
        """The (address, length) of each read of memory."""
        matches = (re.fullmatch(r"[mx](\w+),(\w+)", request) for request in self.requests)
        return [(int(match[1], 16), int(match[2], 16)) for match in matches if match]

    def transcript(self):
        return "\n".join(f"{'->' if packet.is_request else '<-'} {packet.text[:100]}"
                         for packet in self.log)

    def serve(self, link):
        upstream = connect(self.stub.endpoint)
        self.links.append(upstream)
        self.spawn(self.pump, upstream, link, False)
        self.pump(link, upstream, True)

    def treat(self, token, is_request):
        text = body(token)
        if text is None:
            return token
        with self.lock:
            packet = Packet(is_request, self.counts[is_request], text, token)
            self.counts[is_request] += 1
            self.log.append(packet)
        changed = self.disturb(packet)
        return token if changed is None else changed

    def pump(self, source, sink, is_request):
        try:
            for tokens in read_tokens(source):
                # What came in one read leaves in one write: stubs are sensitive to that.
                output = b""
                for token in tokens:
                    treated = self.treat(token, is_request)
                    if isinstance(treated, HangUp):
                        sink.sendall(output + treated.last)
                        shut(source)
                        return
                    output += treated
                if output:
                    sink.sendall(output)
        finally:
            shut(sink)
