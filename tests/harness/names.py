"""Asking tests/tools/dump_names about ELF files."""

import json
import re
import subprocess

from .settings import TOOLS


class Names:
    """A running dump_names. Its commands are described in its source."""

    def __init__(self, processes, *options):
        self.process = processes.start([TOOLS / "dump_names", *options], stdin=subprocess.PIPE,
                                       stdout=subprocess.PIPE)

    def ask(self, *words):
        self.process.stdin.write(" ".join(map(str, words)).encode() + b"\n")
        self.process.stdin.flush()
        answer = self.process.stdout.readline()
        assert answer, f"dump_names died of {words}: {self.process.output()}"
        return json.loads(answer)

    def open(self, path):
        opened = self.ask("open", path)
        assert "error" not in opened, opened
        return opened

    def symbol(self, address):
        return self.ask("names", address)["symbol"]

    def places(self, address):
        """[(function, file, line, column)], innermost first."""
        return [tuple(place) for place in self.ask("names", address)["places"]]

    def chain(self, address):
        return [(function, line) for function, _, line, _ in self.places(address)]

    def function(self, address):
        """The function that holds the code, rather than one inlined into it."""
        return self.places(address)[-1][0]

    def finish(self):
        """Checks the exit status, which is where the sanitizers report leaks."""
        self.process.stdin.close()
        assert self.process.status() == 0, self.process.output()


def code_ranges(guest):
    """{name: range of addresses} for each function with a size, according to binutils."""
    listing = guest.tool("nm", "--print-size", "--synthetic")
    sizes = {name: int(size, 16)
             for size, name in re.findall(r"^\w+ (\w+) [tTwWdD] (\S+)$", listing, re.M)}
    # Where a symbol is a descriptor, binutils makes up one with a dot for the code.
    starts = {name: int(start, 16)
              for start, name in re.findall(r"^(\w+) (?:\w+ )?[tTwW] \.?(\S+)$", listing, re.M)}
    if guest.processor.arch == "arm":
        starts = {name: start & ~1 for name, start in starts.items()}
    return {name: range(start, start + sizes[name])
            for name, start in starts.items() if sizes.get(name)}
