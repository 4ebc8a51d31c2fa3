"""The processors and boards that the tests run on. A new one is a new row."""

import platform
from dataclasses import dataclass

from .settings import GUESTS
from pathlib import Path


@dataclass(frozen=True)
class Processor:
    name: str
    arch: str  # as QEMU and farstack name it
    triplet: str
    flags: tuple = ()
    needs_writes: bool = False  # to the target, for a whole stack

    @property
    def sysroot(self):
        """Where the C library is: Debian's cross folder, or / for the host's own."""
        cross = Path("/usr", self.triplet)
        return cross if (cross / "lib" / "libc.so.6").exists() else Path("/")

    def tool(self, name):
        """The command for gcc, objcopy and the like."""
        return f"{self.triplet}-{name}"


@dataclass(frozen=True)
class Board:
    name: str
    processor: Processor
    machine: tuple  # qemu-system's options
    flags: tuple  # the compiler's and the linker's


def by_name(*rows):
    return {row.name: row for row in rows}


PROCESSORS = by_name(
    Processor("arm", "arm", "arm-linux-gnueabihf", ("-marm",)),
    Processor("thumb", "arm", "arm-linux-gnueabihf", ("-mthumb",)),
    Processor("aarch64", "aarch64", "aarch64-linux-gnu"),
    Processor("aarch64-pac", "aarch64", "aarch64-linux-gnu", ("-mbranch-protection=pac-ret",)),
    Processor("ppc", "ppc", "powerpc-linux-gnu"),
    Processor("ppc64", "ppc64", "powerpc64-linux-gnu"),
    Processor("ppc64le", "ppc64le", "powerpc64le-linux-gnu"),
    Processor("x86_64", "x86_64", "x86_64-linux-gnu"),
    Processor("i386", "i386", "i686-linux-gnu"),
    Processor("armel", "arm", "arm-linux-gnueabi"),
    Processor("riscv64", "riscv64", "riscv64-linux-gnu"),
    Processor("s390x", "s390x", "s390x-linux-gnu"),
    Processor("sparc64", "sparc64", "sparc64-linux-gnu", needs_writes=True),
    Processor("mips", "mips", "mips-linux-gnu"),
    Processor("mipsel", "mipsel", "mipsel-linux-gnu"),
)

# Debian has no C library for these. Their guests run under qemu-user with system calls alone.
FREESTANDING = by_name(
    Processor("riscv32", "riscv32", "riscv64-linux-gnu", ("-march=rv32imac", "-mabi=ilp32")),
    Processor("armeb", "armeb", "arm-linux-gnueabihf", ("-mbig-endian", "-marm")),
    Processor("thumbeb", "armeb", "arm-linux-gnueabihf", ("-mbig-endian", "-mthumb")),
    Processor("armeb-be32", "armeb", "arm-linux-gnueabi", ("-mbig-endian",)),
)

# What gdbserver runs.
HOST = PROCESSORS[platform.machine()]


def cortex_m(core, machine, flash, ram, fpu=None):
    flags = ("-mfloat-abi=hard", f"-mfpu={fpu}") if fpu else ("-mfloat-abi=soft",)
    processor = Processor(f"cortex-{core}", "arm", "arm-linux-gnueabihf",
                          ("-mthumb", f"-mcpu=cortex-{core}", *flags))
    return Board(processor.name, processor, ("-M", machine),
                 (f"-Wl,--defsym=FLASH={flash:#x},--defsym=RAM={ram:#x},--build-id=none",
                  f"-Wl,-T,{GUESTS / 'firmware/cortex_m.ld'}"))


BOARDS = by_name(
    Board("arm-virt", PROCESSORS["arm"], ("-M", "virt", "-cpu", "cortex-a15"),
          ("-Wl,-Ttext-segment=0x40200000",)),
    Board("aarch64-virt", PROCESSORS["aarch64"], ("-M", "virt", "-cpu", "cortex-a57"),
          ("-Wl,-Ttext-segment=0x40200000", "-mgeneral-regs-only")),
    Board("ppc-e500", PROCESSORS["ppc"], ("-M", "ppce500", "-cpu", "e500mc"),
          ("-Wl,-Ttext-segment=0x100000",)),
    Board("riscv-virt", PROCESSORS["riscv64"], ("-M", "virt", "-bios", "none"),
          ("-mcmodel=medany", "-march=rv64imac_zicsr", "-mabi=lp64",
           "-Wl,-Ttext=0x80000000,-N,--no-warn-rwx-segments,--no-relax,--build-id=none")),
    *(Board(f"{name}-pc", PROCESSORS[name], ("-M", "pc"),
            ("-Wl,-Ttext-segment=0x100000,--build-id=none", "-mgeneral-regs-only", "-mno-red-zone"))
      for name in ("x86_64", "i386")),
    cortex_m("m0", "microbit", 0, 0x20000000),
    cortex_m("m4", "mps2-an386", 0, 0x20000000, "fpv4-sp-d16"),
    cortex_m("m33", "mps2-an505", 0x10000000, 0x38000000, "fpv5-sp-d16"),
)
