"""Debian's kernels under qemu-system, and the call traces that they print."""

import re
import subprocess
from dataclasses import dataclass

from harness import PROCESSORS, build, wait_for
from harness.linux import archive
from harness.processors import Board
from harness.settings import KERNELS as FOLDER

TRACE_LINE = re.compile(r"^\[[ \d.]+\] (?: |\[\w+\] \[\w+\] )([\w.]+)\+0x(\w+)/0x\w+$")


@dataclass(frozen=True)
class Kernel:
    board: Board
    console: str
    idle_starters: tuple
    thread_starter: str

    @property
    def image(self):
        return FOLDER / self.board.name / "image"

    @property
    def vmlinux(self):
        return FOLDER / self.board.name / "vmlinux"


KERNELS = {
    "arm64": Kernel(
        Board("arm64", PROCESSORS["aarch64"], ("-M", "virt", "-cpu", "max,pauth-impdef=on"), ()),
        "ttyAMA0", ("__primary_switched", "__secondary_switched"), "ret_from_fork"),
    # x-vof replaces the firmware, which is slow to start.
    "ppc64el": Kernel(
        Board("ppc64el", PROCESSORS["ppc64le"], ("-M", "pseries,x-vof=on", "-cpu", "power9"), ()),
        "hvc0", ("start_here_common", "start_secondary_prolog"), "ret_from_kernel_thread"),
}


class Machine:
    """A kernel on two processors. It runs guests/init.c, or else panics for want of a root."""

    def __init__(self, stubs, kernel, *options, with_init=True):
        self.kernel = kernel
        self.files = [kernel.vmlinux]
        if with_init:
            self.init = build("init.c", kernel.board.processor, "-static")
            self.files.append(self.init.path)
            initrd = stubs.folder / "initrd"
            initrd.write_bytes(archive(self.init.copy(stubs.folder / "root").path.parent))
            options = (*options, "-initrd", initrd)
        self.qemu = stubs.qemu_system(
            kernel.image, kernel.board, "-smp", "2", "-m", "1024", "-action", "panic=none",
            *options, "-append",
            f"console={kernel.console} sysrq_always_enabled cryptomgr.notests",
            stdin=subprocess.PIPE)
        self.endpoint = self.qemu.endpoint
        self.process = self.qemu.process

    def type(self, text):
        self.process.stdin.write(text.encode())
        self.process.stdin.flush()

    def press_sysrq(self, key):
        """The kernel acts on it in the console's interrupt."""
        if self.kernel.console == "hvc0":
            self.type("\x0f")
        else:
            self.qemu.monitor("chardev-send-break serial0")
        self.type(key)

    def wait_for_panic(self):
        """Gives the trace that the kernel prints, as [(symbol, offset)]."""
        wait_for(lambda: "end Kernel panic" in self.process.output(), "the panic")
        lines = self.process.output().partition("Kernel panic")[2].splitlines()
        return [(match[1], int(match[2], 16)) for match in map(TRACE_LINE.match, lines) if match]
