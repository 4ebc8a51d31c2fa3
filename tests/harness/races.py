"""The crashes that speed is judged on, and what each may cost on the wire."""

import collections
import re
from dataclasses import dataclass
from pathlib import Path

from .guests import build
from .processors import HOST, PROCESSORS, Processor

FRAME_LINE = re.compile(r"#\d+:? +(?:0x\w+ (?:in )?)?(?:\S+`)?(\w+)")


def printed_functions(text):
    """How often each function stands in a backtrace of farstack, GDB or LLDB."""
    return collections.Counter(FRAME_LINE.findall(text))


@dataclass(frozen=True)
class Race:
    stub: str
    processor: Processor
    depth: int
    threads: int = 1
    packets: int = None  # at most
    round_trips: int = None
    has_sysroot: bool = True
    libraries: int = 0  # that the stack passes through
    symbols: int = 0  # besides the program's own

    @property
    def name(self):
        words = [self.stub, self.processor.name]
        words += [f"{self.threads} threads"] * (self.threads > 1)
        words += [f"{self.libraries} libraries"] * (self.libraries > 0)
        words += [f"{self.depth:,} deep"] + ["no sysroot"] * (not self.has_sysroot)
        return ", ".join(words)

    @property
    def guest(self):
        if self.symbols:
            return build(["race.c", "race_symbols.S"], self.processor, f"-DSYMBOLS={self.symbols}")
        return build("race.c", self.processor)

    def start(self, stubs):
        """A stub whose guest waits at its first instruction."""
        start = stubs.gdbserver if self.stub == "gdbserver" else stubs.qemu_user
        library = self.libraries and build("race_library.c", self.processor, "-shared", "-fPIC")
        copies = [library.copy(stubs.folder / str(number)) for number in range(self.libraries)]
        return start(self.guest, self.depth, self.threads, *copies)

    def arguments(self, endpoint):
        """Those that make farstack print every frame."""
        sysroot = ["--sysroot", self.processor.sysroot] * self.has_sysroot
        return ["bt", endpoint, self.guest, *sysroot, "--continue", "--no-fold",
                "--max-frames", self.depth + 2 * self.libraries + 100]

    def is_whole(self, text):
        """Whether `text` shows each of the guest's own frames."""
        printed = printed_functions(text)
        expected = {"descend": self.depth * self.threads, "main": 1, "work": self.threads - 1,
                    "park": self.threads - 1, "pass": self.libraries}
        # LLDB also prints the first frame when the program stops.
        return printed["fault"] > 0 and all(printed[name] == expected[name] for name in expected)


ARM, PPC, AARCH64 = (PROCESSORS[name] for name in ("arm", "ppc", "aarch64"))

RACES = [
    Race("qemu-user", ARM, 64, packets=30),
    Race("qemu-user", PPC, 64, packets=30),
    Race("qemu-user", AARCH64, 5000, packets=400),
    Race("qemu-user", AARCH64, 32, threads=32, packets=260),
    Race("gdbserver", HOST, 64, round_trips=12),
    Race("gdbserver", HOST, 32, threads=32, round_trips=16),
    Race("gdbserver", HOST, 8, libraries=800, round_trips=100),
]

FAR_LIBRARY_ROUND_TRIPS = 250


def far_library(stubs):
    """A stub, a guest and the library of over 100 MB that it crashes in, which only QEMU finds."""
    library = max(Path("/usr/lib").glob("*-linux-gnu/libLLVM*.so.*"))
    far = stubs.folder / "far"
    far.mkdir()
    (far / "libfar.so").symlink_to(library)
    guest = build("llvm_user.c", HOST)
    return stubs.qemu_user(guest, "./libfar.so", cwd=far), guest, far / "libfar.so"
