"""Guests that are brought to the samples together, one for each file that farstack is given."""

import contextlib
from collections import namedtuple

from .client import BatchClient
from .elf import Elf
from .shadow import flatten
from .verdicts import physical

SPARE_FRAMES = 64  # for inlined calls, and for what lies beyond main
LINKAGE_WORDS = 16  # of its caller's frame, where PowerPC and s390x let a function save registers

# `words` are the stack's, from `sp` up to main's caller.
Machine = namedtuple("Machine", "registers sp words")


def expected_pcs(moment):
    return [moment.pc, *flatten(moment.callers)]


class Tour(contextlib.ExitStack):
    """`screen(stub)` gives the stub that farstack is to see in a guest's place."""

    def __init__(self, case, variants, server, screen=lambda stub: stub):
        super().__init__()
        self.case, self.variants, self.server, self.screen = case, variants, server, screen
        elf = Elf(case.guest.path)
        self.word_size = 8 if elf.is_wide else 4
        self.byte_order = "little" if elf.order == "<" else "big"
        self.top = None

    def ask_all(self, method, **params):
        return self.client.call_each(method,
                                     [{"target": target, **params} for target in self.targets])

    def ask_first(self, method, **params):
        return self.client.call_each(method, [{"target": self.targets[0], **params}])[0]

    def visit(self, samples):
        """Yields each sample's moment, with the guests standing there."""
        case = self.case
        self.client = self.enter_context(BatchClient(self.server))
        self.targets = [result["target"] for result in self.client.call_each("attach", [
            {"endpoint": self.screen(self.enter_context(case.running())).endpoint,
             "elf": [case.file(variant)], "sysroot": case.sysroot(variant)}
            for variant in self.variants])]
        for moment, moves in samples:
            for move in moves:
                stops = (self.ask_all("step") if move is None
                         else self.ask_all("resume", until=hex(move), wait=True))
                if any(stop["state"] != "stopped" for stop in stops):
                    raise RuntimeError(f"the guest never came to {case.trace.places[moment.pc]}")
                # The first move leads to main.
                self.top = self.top or int(self.newest_frame()["sp"], 16)
            yield moment
        self.ask_all("detach")

    def stacks(self, moment):
        """farstack's Stack for each variant."""
        results = self.ask_all("backtrace", maxFrames=2 * len(expected_pcs(moment)) + SPARE_FRAMES)
        return [physical(result["threads"][0]) for result in results]

    def newest_frame(self):
        """It holds the stub's registers, and owes nothing to unwinding."""
        return self.ask_first("backtrace", maxFrames=1, registers=True)["threads"][0]["frames"][0]

    def bytes_of(self, words):
        return b"".join(word.to_bytes(self.word_size, self.byte_order) for word in words)

    def machine(self):
        frame = self.newest_frame()
        sp, size = int(frame["sp"], 16), self.word_size
        data, end = b"", self.top + LINKAGE_WORDS * size
        for start in range(sp, end, 1 << 16):
            data += bytes.fromhex(self.ask_first("readMemory", address=hex(start),
                                                 length=min(end - start, 1 << 16))["data"])
        return Machine([int(value, 16) for value in frame["registers"].values()], sp,
                       [int.from_bytes(data[at:at + size], self.byte_order)
                        for at in range(0, len(data), size)])


def is_copy(word, address):
    """Whether a word holds a code address, perhaps with a Thumb bit or a signature."""
    return word & 0xfffffffffffe == address & ~1


def holds(machine, address):
    return any(is_copy(word, address) for word in [*machine.registers, *machine.words])
