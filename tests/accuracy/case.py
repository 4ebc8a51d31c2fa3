"""A build, its variants and its trace. They do not depend on the unwinder, so they are cached."""

import contextlib
import fcntl
import hashlib
import pickle
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, TIMEOUT, Guest
from harness.guests import compiler_command
from harness.settings import qemu

from . import variants
from .builds import PROCESSORS, PROGRAMS, SOURCES, Build
from .elf import EM_ARM, Elf
from .listing import Listing, Module
from .shadow import Shadow

CACHE = (ROOT / "build" / "accuracy").resolve()
TRACERS = ("case.py", "elf.py", "listing.py", "shadow.py", "variants.py")

# A guest must take the same path in every run.
QEMU_OPTIONS = ("-seed", "1")
# Unless space is reserved, QEMU 10 lets the host choose where their stacks and libraries go.
PLACED_BY_HOST = ("aarch64", "ppc64", "ppc64le", "riscv64", "s390x")
SURROUNDINGS = {"env": {"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}, "cwd": "/",
                "stdout": subprocess.DEVNULL}

EXECUTED = re.compile(rb"^Trace \d+: \w+ \[(\w+)/(\w+)/", re.M)
THUMB_STATE = 1 << 23  # in the first of the two


@dataclass
class Trace:
    moments: list
    places: dict  # a description of each pc and return address
    instructions: dict  # objdump's text for each pc
    own: set  # the pcs that were compiled from the program's source
    functions: dict  # the program's Function, or None, at the byte before each return address
    entries: set  # of functions


def single_step_option(processor):
    """QEMU 8.1 renamed it."""
    usage = subprocess.run([qemu(f"qemu-{processor.arch}"), "-h"], capture_output=True).stdout
    return "-one-insn-per-tb" if b"-one-insn-per-tb" in usage else "-singlestep"


def fingerprint(build):
    tools = [compiler_command(build.processor, build.compiler, [])[0],
             qemu(f"qemu-{build.processor.arch}")]
    for tool in tools:
        if not shutil.which(tool):
            raise RuntimeError(f"{tool} is not installed; `make accuracy` installs it")
    installed = [*map(shutil.which, tools), *build.processor.sysroot.glob("lib/libc.so.6"),
                 *build.processor.sysroot.glob(f"lib/{build.processor.triplet}/libc.so.6")]
    digest = hashlib.sha256(repr((build.compile_flags(), build.link_flags(), str(CACHE),
                                  [Path(path).stat().st_mtime for path in installed])).encode())
    for path in [*build.sources(), *SOURCES.glob("*.h"), *map(Path(__file__).with_name, TRACERS)]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


class Case:
    def __init__(self, build, stubs):
        self.build = build
        self.processor = build.processor
        self.stubs = stubs
        self.qemu_options = (*QEMU_OPTIONS, *build.processor.qemu_options)
        if build.processor.arch in PLACED_BY_HOST:
            self.qemu_options += ("-R", hex(1 << 40))
        self.folder = CACHE / str(build)
        self.guest = Guest(self.file("tables"), build.processor, tuple(build.sources()))
        CACHE.mkdir(parents=True, exist_ok=True)
        with open(CACHE / f".{build}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            stamp, wanted = self.folder / "fingerprint", fingerprint(build)
            if not stamp.exists() or stamp.read_text() != wanted:
                self.prepare()
                stamp.write_text(wanted)
            self.trace = pickle.loads((self.folder / "trace").read_bytes())

    def file(self, variant):
        return self.folder / variant / self.build.program.name

    def sysroot(self, variant):
        """Debian's libraries have no symbols to keep, so only `stripped` takes their tables."""
        if variant == "stripped" and self.build.program.is_dynamic:
            return self.folder / "sysroot"
        return self.processor.sysroot

    @contextlib.contextmanager
    def running(self):
        """The stub of the whole guest, at its first instruction."""
        stub = self.stubs.qemu_user(self.guest, options=self.qemu_options, **SURROUNDINGS)
        try:
            yield stub
        finally:
            stub.process.kill()
            stub.process.wait()

    def prepare(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.guest.path.parent.mkdir(parents=True)
        self.build.compile(self.guest.path)
        modules = self.load_modules()
        for variant in variants.VARIANTS[1:]:
            variants.reduce(self.processor, self.guest.path, variant, self.file(variant))
        for library in modules[1:]:
            copy = self.sysroot("stripped") / "lib" / library.elf.path.name
            variants.reduce(self.processor, library.elf.path, "stripped", copy)
            variants.hide_build_id(copy)
        (self.folder / "trace").write_bytes(pickle.dumps(self.record(modules)))

    def emulate(self, *options, **changes):
        command = [shutil.which(qemu(f"qemu-{self.processor.arch}")), "-L", self.processor.sysroot,
                   *self.qemu_options, *options, self.guest]
        return subprocess.run(command, stdin=subprocess.DEVNULL, check=True, timeout=TIMEOUT,
                              **{**SURROUNDINGS, **changes}).stdout

    def load_modules(self):
        """The program and its libraries, where the dynamic linker says that they are."""
        if not self.build.program.is_dynamic:
            return [Module(self.processor, self.guest.path, 0)]
        text = self.emulate("-E", "LD_SHOW_AUXV=1,LD_TRACE_LOADED_OBJECTS=1",
                            stdout=subprocess.PIPE, text=True)
        entry = int(re.search(r"AT_ENTRY: +(\w+)", text)[1], 16)
        modules = [Module(self.processor, self.guest.path, entry - Elf(self.guest.path).entry)]
        for path, start in re.findall(r"/(\S+) \((0x\w+)\)", text):
            modules.append(Module(self.processor, self.processor.sysroot / path, int(start, 16)))
        return modules

    def execute(self):
        """Every pc that the guest executes, and the set of those in Thumb state."""
        log = self.folder / "log"
        self.emulate(single_step_option(self.processor), "-d", "exec,nochain", "-D", log)
        lines = EXECUTED.findall(log.read_bytes())
        log.unlink()
        thumb = set()
        if Elf(self.guest.path).machine == EM_ARM:
            thumb = {int(pc, 16) for state, pc in set(lines) if int(state, 16) & THUMB_STATE}
        return [int(pc, 16) for _, pc in lines], thumb

    def own_ranges(self, program):
        """Where the compiler's own line table says that the program's code is."""
        rows = self.guest.tool("readelf", "--debug-dump=decodedline", "--wide")
        own = re.compile(rf"^\S*{re.escape(self.build.sources()[0].name)} +\d+ +(0x\w+)", re.M)
        return {program.function_at(int(address, 16) + program.bias)
                for address in own.findall(rows)} - {None}

    def record(self, modules):
        pcs, thumb = self.execute()
        main = next(function for function in modules[0].functions if function.name == "main")
        pcs = pcs[next(i for i, pc in enumerate(pcs) if main.start <= pc < main.end):]
        listing = Listing(modules, set(pcs), thumb)
        shadow = Shadow(listing)
        moments = shadow.follow(pcs)
        own = self.own_ranges(modules[0])
        return Trace(moments,
                     {pc: listing.describe(pc) for pc in {*pcs, *shadow.stacks_at_returns}},
                     {pc: instruction.text for pc, instruction in listing.instructions.items()},
                     {pc for pc in set(pcs) if modules[0].function_at(pc) in own},
                     {pc - 1: modules[0].function_at(pc - 1) for pc in shadow.stacks_at_returns},
                     listing.entries)


def make_case(stubs, platform, program, *way):
    """From names, for tests."""
    return Case(Build(PROCESSORS[platform], PROGRAMS[program], *way), stubs)
