"""A scripted ARM probe with two threads, whose runs end only when a test says so."""

from .packets import encode
from .processes import wait_for

CODE, STACK = 0x1000, 0x8000
REGISTERS = "00000000" * 13 + "00800000" + "00000000" + "00100000" + "00" * 100 + "10000000"
RESUME = "[cCsF].*|vCont;.*"


class Probe:
    """Like OpenOCD, it shows its software breakpoints."""

    def __init__(self, stubs):
        self.breakpoints = set()
        self.stub = stubs.scripted({
            "qSupported.*": "PacketSize=200;QNonStop+;QAgent+;swbreak+;ConditionalTracepoints+",
            r"\?": "T05thread:1;", "qfThreadInfo": "m1,2", "qsThreadInfo": "l", "H.*": "OK",
            "g": REGISTERS, r"m(\w+),(\w+)": self.read, r"([Zz])0,(\w+),4": self.mark,
            "[XD].*": "OK", "\x03": "T02thread:1;", RESUME: None})
        self.script, self.requests = self.stub.script, self.stub.requests

    def read(self, match):
        start = int(match[1], 16)
        return "".join("be" if address & ~3 in self.breakpoints else "11"
                       for address in range(start, start + int(match[2], 16)))

    def mark(self, match):
        (self.breakpoints.add if match[1] == "Z" else self.breakpoints.remove)(int(match[2], 16))
        return "OK"

    def say(self, text):
        self.stub.links[0].sendall(encode(text))

    def await_request(self, request, count=1):
        wait_for(lambda: self.requests.count(request) == count, request)
