"""The programs, and the ways in which they are built. A new program is a new row."""

import itertools
import random
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness import processors
from harness.guests import compiler_command

SOURCES = Path(__file__).parent / "programs"

COMPILERS = ("gcc", "clang")
LEVELS = ("O0", "O2", "Os")
FRAME_POINTERS = {"fp": "-fno-omit-frame-pointer", "nofp": "-fomit-frame-pointer"}
STACK_PROBERS = ("probes", "packer")  # gcc cannot probe in Thumb-1 or MIPS16


@dataclass(frozen=True)
class Platform(processors.Processor):
    """A processor, with what can be built for it."""
    has_libc: bool = True
    compilers: tuple = COMPILERS
    levels: tuple = LEVELS
    specials: tuple = ()  # programs that are built only where they are named
    unfit: tuple = ()  # programs that are left out
    qemu_options: tuple = ()


def platform(base, name=None, *flags, **fields):
    row = {**processors.PROCESSORS, **processors.FREESTANDING}[base]
    return Platform(name or base, row.arch, row.triplet, row.flags + flags,
                    **{"has_libc": base in processors.PROCESSORS, **fields})


def outlined(base):
    """At -Oz nearly every stack of `escapes` passes a function that has dropped its link."""
    return platform(base, f"{base}-outlined", "-mllvm", "-enable-machine-outliner",
                    compilers=("clang",), levels=("Oz",), specials=("repeats",), unfit=("escapes",))


PROCESSORS = processors.by_name(
    # SPARC's stacks are partly in register windows, which only a write to the target reveals.
    *(platform(name) for name in [*processors.PROCESSORS, *processors.FREESTANDING]
      if name != "sparc64"),
    platform("armel", "thumb1", "-mthumb", unfit=STACK_PROBERS),
    platform("mips", "mips16", "-mips16", compilers=("gcc",), unfit=STACK_PROBERS),
    # No processor of QEMU's has both microMIPS and the FPU that Debian's C library needs.
    # QEMU 7.2 moves only half of each word in lwm and swm, which gcc makes.
    platform("mipsel", "micromips", "-mmicromips", "-msoft-float", "-mno-abicalls", "-G0",
             has_libc=False, compilers=("clang",), qemu_options=("-cpu", "M14Kc")),
    platform("aarch64", "aarch64-sve", "-march=armv8.2-a+sve", specials=("vectors",)),
    *map(outlined, ["aarch64", "arm", "thumb", "riscv64", "x86_64"]),
)


@dataclass(frozen=True)
class Program:
    source: str
    needs_libc: bool = True
    is_dynamic: bool = False
    flags: tuple = ()
    link_flags: tuple = ()
    is_special: bool = False

    @property
    def name(self):
        return Path(self.source).stem

    @property
    def is_aside(self):
        return self.source.startswith("aside/")


# Millions of instructions would otherwise have to be traced: a static program sorts all its
# registered tables at the first throw, and the shared C++ library is slow to relocate.
QUICK_THROWS = ("-Wl,--eh-frame-hdr", *(f"-Wl,--wrap=__{verb}_frame_info{suffix}"
                                        for verb in ("register", "deregister")
                                        for suffix in ("", "_bases")))
QUICK_START = ("-static-libstdc++", "-static-libgcc")

PROGRAMS = processors.by_name(
    Program("exits.c", needs_libc=False),
    Program("frames.c", needs_libc=False),
    Program("dispatch.c", needs_libc=False),
    Program("probes.c", needs_libc=False, flags=("-fstack-clash-protection",)),
    Program("numbers.c"),
    Program("heap.c", flags=("-fstack-protector-strong",)),
    Program("patterns.c"),
    Program("streams.c"),
    Program("escapes.c"),
    Program("linked.c", is_dynamic=True),
    Program("throws.cpp", link_flags=QUICK_THROWS),
    Program("containers.cpp", is_dynamic=True, link_flags=QUICK_START),
    Program("aside/calculator.c", needs_libc=False),
    Program("aside/packer.c", needs_libc=False, flags=("-fstack-clash-protection",)),
    Program("aside/calendar.c"),
    Program("aside/records.c", flags=("-fstack-protector-strong",)),
    Program("aside/words.c", is_dynamic=True),
    Program("aside/ledger.cpp", link_flags=QUICK_THROWS),
    Program("repeats.c", is_special=True),
    Program("vectors.c", is_special=True),
)


@dataclass(frozen=True)
class Build:
    processor: Platform
    program: Program
    compiler: str
    level: str
    frame_pointer: str

    def __str__(self):
        return "-".join((self.processor.name, self.program.name, self.compiler, self.level,
                         self.frame_pointer))

    @property
    def is_freestanding(self):
        return not self.processor.has_libc

    def sources(self):
        system = "freestanding.c" if self.is_freestanding else "hosted.c"
        return [SOURCES / self.program.source, SOURCES / "main.c", SOURCES / system]

    def compile_flags(self):
        flags = ["-g", f"-{self.level}", FRAME_POINTERS[self.frame_pointer],
                 "-fPIE" if self.program.is_dynamic else "-fno-pie",
                 *self.processor.flags, *self.program.flags]
        if self.is_freestanding:
            flags.append("-ffreestanding")
        # PowerPC saves out of line at -Os unasked. RISC-V's routines are in libgcc.
        elif self.level == "Os" and self.processor.arch == "riscv64":
            flags.append("-msave-restore")
        # As gcc does. Otherwise the PLT is written at run time, where objdump cannot list it.
        if self.compiler == "clang" and self.processor.arch == "ppc":
            flags.append("-msecure-plt")
        return flags

    def link_flags(self):
        # Without the rpath, the host's ld.so.cache may lead to its own 32-bit libraries.
        # ARMv5 has no atomic instructions, and clang calls a library for them.
        needs_atomics = self.processor.name in ("armel", "thumb1") and self.compiler == "clang"
        atomics = ["-Wl,-Bstatic", "-latomic"] + ["-Wl,-Bdynamic"] * self.program.is_dynamic
        atomics *= needs_atomics
        linkage = ["-pie", "-Wl,-rpath,/lib"] if self.program.is_dynamic else ["-static", "-no-pie"]
        flags = itertools.takewhile(lambda flag: flag != "-mllvm", self.processor.flags)
        return [*flags, *self.program.link_flags, "-Wl,--build-id", *linkage,
                "-nostdlib" if self.is_freestanding else "-lm", *atomics]

    def compile(self, path):
        """gcc links for both compilers, since it knows where each processor's libraries are."""
        objects = [path.with_name(f"{source.stem}.o") for source in self.sources()]
        for source, output in zip(self.sources(), objects):
            run([*compiler_command(self.processor, self.compiler, [source]), *self.compile_flags(),
                 "-c", source, "-o", output])
        run([*compiler_command(self.processor, "gcc", self.sources()), *objects,
             *self.link_flags(), "-o", path])
        for output in objects:
            output.unlink()


def run(command):
    result = subprocess.run(command, stderr=subprocess.PIPE, text=True)
    if result.returncode:
        raise RuntimeError(f"{command[0]} failed: {result.stderr}")


def choose(processor, programs, compilers, levels, frame_pointers, count):
    """`count` builds of each program, dealt so that every way to build gets its turn."""
    ways = list(itertools.product(processor.compilers, processor.levels, FRAME_POINTERS))
    random.Random(processor.name).shuffle(ways)
    ways = [(compiler, level, pointer) for compiler, level, pointer in ways
            if compiler in compilers and level in levels and pointer in frame_pointers]
    general = [program for program in PROGRAMS.values() if not program.is_special]
    usable = [program for program in general if processor.has_libc or not program.needs_libc]
    # Where few programs can run, each is built in more ways, and a special one in all.
    count *= len(general) // len(usable)
    return [*(Build(processor, program, *ways[(row * count + turn) % len(ways)])
              for row, program in enumerate(usable)
              if program in programs and program.name not in processor.unfit
              for turn in range(min(count, len(ways)))),
            *(Build(processor, PROGRAMS[name], *way) for name in processor.specials
              if PROGRAMS[name] in programs for way in ways)]
