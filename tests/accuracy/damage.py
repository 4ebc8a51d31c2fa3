"""Ways in which programs overwrite their stacks, and a stub that shows the outcome."""

import re
from collections import namedtuple

from harness.packets import encode

from .tour import is_copy

FEWEST_WORDS, MOST_WORDS = 2, 32
LONGEST_SHIFT = 16
TEXT = b"GET /a/path/that/is/longer/than/anyone/expected?with=some&more=text HTTP/1.1 " * 8

Damage = namedtuple("Damage", "kind address words")


class Vandal:
    """Each kind of damage gives `count` words for the place `start` of a Machine's stack."""

    def __init__(self, tour, pointers, dice):
        self.size, self.order = tour.word_size, tour.byte_order
        self.pointers = pointers
        self.dice = dice
        self.earlier = []

    def zeros(self, machine, start, count):
        return [0] * count

    def text(self, machine, start, count):
        text = TEXT[self.dice.randrange(64):]
        return [int.from_bytes(text[at:at + self.size], self.order)
                for at in range(0, count * self.size, self.size)]

    def leftovers(self, machine, start, count):
        """What an earlier chain had at the same place, or else anywhere."""
        other = self.dice.choice(self.earlier or [machine])
        place = start + (machine.sp - other.sp) // self.size
        if place < 0 or other.words[place:place + count] == machine.words[start:start + count]:
            place = self.dice.randrange(max(len(other.words) - count, 1))
        return other.words[place:place + count]

    def shifted(self, machine, start, count):
        place = start + self.dice.choice([-1, 1]) * self.dice.randint(1, LONGEST_SHIFT)
        return machine.words[max(place, 0):][:count]

    def pointers_to_functions(self, machine, start, count):
        table = self.dice.sample(self.pointers, self.dice.choice([1, len(self.pointers)]))
        return self.dice.choices(table, k=count)

    KINDS = {"zeros": zeros, "text": text, "leftovers": leftovers, "shifted": shifted,
             "pointers": pointers_to_functions}

    def damages(self, machine, return_addresses):
        """One of each kind. Most of a stack matters to no unwinder, so each covers a word that
        holds a return address; there are none while those are all in registers."""
        links = [index for index, word in enumerate(machine.words)
                 if any(is_copy(word, address) for address in return_addresses)]
        for kind, make in self.KINDS.items() if links else ():
            count = self.dice.randint(FEWEST_WORDS, MOST_WORDS)
            start = max(self.dice.choice(links) - self.dice.randrange(count), 0)
            words = make(self, machine, start, count)
            if len(words) >= FEWEST_WORDS and words != machine.words[start:start + len(words)]:
                yield Damage(kind, machine.sp + start * self.size, words)
        self.earlier.append(machine)


class Screen:
    """A relay's `disturb`, which lays `data` over what the stub reads at `address`.

    The guest stays whole, and so can run on. While there is damage, a step only repeats the
    stop, which makes farstack forget what it has read.
    """

    def __init__(self):
        self.address, self.data = 0, b""
        self.reads = {}

    def show(self, address, data):
        self.address, self.data = address, data

    def __call__(self, packet):
        if not packet.is_request:
            start = self.reads.pop(packet.number, None)
            return None if start is None or packet.text[:1] == "E" else self.cover(start, packet)
        if read := re.fullmatch(r"m(\w+),\w+", packet.text):
            self.reads[packet.number] = int(read[1], 16)
        return encode("?") if self.data and re.match(r"vCont;s|s$", packet.text) else None

    def cover(self, start, reply):
        data = bytearray.fromhex(reply.text)
        first, end = max(start, self.address), min(start + len(data), self.address + len(self.data))
        if first >= end:
            return None
        data[first - start:end - start] = self.data[first - self.address:end - self.address]
        return encode(data.hex())
