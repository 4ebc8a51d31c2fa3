"""One fault for one run of a scenario.

link() gives the stub to connect to and environment() farstack's variables. `errors` are the kinds
that an RPC may then fail with, and `cause` is a word that a command's error must hold.
"""

import time

from .scripted import HangUp
from .settings import FARSTACK

STARVED = FARSTACK.parent / "tests" / "faults" / "farstack"
LATE_SECONDS = 5.5  # just past farstack's wait for a reply


class Starvation:
    """The allocation with this number fails; none does for 0."""

    ends_link = False
    may_come_later = True
    # A packet that could not be held counts as damaged, and may not come again.
    errors, cause = {"internal", "timeout"}, "memory"

    def __init__(self, number):
        self.number = number

    def __str__(self):
        return f"allocation {self.number}"

    def link(self, rig, stub):
        return stub

    def environment(self, rig):
        return {"FAIL_ALLOCATION": self.number, "ALLOCATION_REPORT": rig.folder / "count.log"}


def corrupted(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1:]


DAMAGE = {
    "dropped": lambda data: b"",
    "cut short": lambda data: data[:len(data) // 2],
    "corrupted": corrupted,
    "duplicated": lambda data: data * 2,
    "delayed": lambda data: time.sleep(LATE_SECONDS),
    "followed by a hang-up": HangUp,
}


class Damage:
    """To the packet that is like `packet` in its direction and number; to none without it.
    Numbers shift with timing, so spares(kind, packet) is asked about the one that then comes."""

    may_come_later = False
    errors, cause = {"timeout", "protocol", "disconnected"}, ""

    def __init__(self, kind=None, packet=None, spares=None):
        self.kind, self.packet, self.spares = kind, packet, spares
        self.relay = None
        self.ends_link = DAMAGE.get(kind) is HangUp

    def __str__(self):
        way = "request" if self.packet.is_request else "reply"
        return f"{way} {self.packet.number} ({self.packet.text[:40]!r}) {self.kind}"

    def disturb(self, packet):
        aim = self.packet
        if (aim and (packet.is_request, packet.number) == (aim.is_request, aim.number)
                and not self.spares(self.kind, packet)):
            return DAMAGE[self.kind](packet.data)

    def link(self, rig, stub):
        self.relay = rig.stubs.relay(stub, self.disturb)
        return self.relay

    def environment(self, rig):
        return {}
