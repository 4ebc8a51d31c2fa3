"""Building guests, and reading what their stacks must be from marks in their source."""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .processors import BOARDS, PROCESSORS, Processor
from .settings import GUEST_CACHE, GUESTS, qemu

MARK = re.compile(r"/\* at (\S+) \*/")
DEFAULT_FLAGS = ("-O2", "-g", "-fPIE", "-pie")
BARE_FLAGS = ("-fno-pie", "-no-pie", "-static", "-nostdlib", "-ffreestanding")


@dataclass(frozen=True)
class Guest:
    """A built program. It is shared between tests: change only a copy()."""

    path: Path
    processor: Processor
    sources: tuple

    def __fspath__(self):
        return str(self.path)

    def __str__(self):
        return str(self.path)

    def line(self, mark):
        """The number of the one line that carries the comment /* at MARK */."""
        found = [number
                 for source in self.sources
                 for number, text in enumerate(source.read_text().splitlines(), 1)
                 if mark in MARK.findall(text)]
        assert len(found) == 1, f"{len(found)} lines are marked {mark}"
        return found[0]

    def chain(self, *marks):
        """[(function, line)] for marks of the form FUNCTION or FUNCTION.WHICH."""
        return [(mark.partition(".")[0], self.line(mark)) for mark in marks]

    def emulated(self):
        """The command that runs it under plain qemu-user."""
        return [shutil.which(qemu(f"qemu-{self.processor.arch}")), "-L", self.processor.sysroot,
                self]

    def copy(self, folder):
        Path(folder).mkdir(parents=True, exist_ok=True)
        return Guest(Path(shutil.copy(self.path, folder)), self.processor, self.sources)

    def tool(self, name, *arguments, after=()):
        """Runs one of the processor's binutils on the file, and returns what it prints."""
        command = [self.processor.tool(name), *arguments, self.path, *after]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def symbol(self, name):
        """A symbol's value in the file, according to nm."""
        return int(re.search(rf"^(\w+) \w {re.escape(name)}$", self.tool("nm"), re.M)[1], 16)


def compiler_command(processor, compiler, sources):
    is_cxx = any(source.suffix == ".cpp" for source in sources)
    if compiler == "clang":
        return ["clang++" if is_cxx else "clang", f"--target={processor.triplet}",
                "-Wno-unused-command-line-argument"]
    return [processor.tool("g++" if is_cxx else "gcc")]


def cache_key(command, sources):
    compiler = shutil.which(command[0])
    assert compiler, f"{command[0]} is not installed; `make test` installs it"
    digest = hashlib.sha256(repr((command, Path(compiler).stat().st_mtime)).encode())
    for path in [*sources, *sorted(GUESTS.rglob("*.h")), *sorted(GUESTS.rglob("*.ld"))]:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def build(sources, processor, *flags, compiler="gcc", name=None):
    """Builds one file of tests/guests, or a list of them, unless the cache has the result.

    `processor` is a row of PROCESSORS or its name. The result is a `-O2 -g` PIE, unless `flags`,
    which come last, say otherwise: `-g0`, `-O0`, `-static`, `-shared -fPIC`.
    """
    processor = PROCESSORS.get(processor, processor)
    names = sources if isinstance(sources, (list, tuple)) else [sources]
    sources = tuple(GUESTS / source for source in names)
    is_pie = not {"-static", "-static-pie", "-shared", "-no-pie"} & set(flags)
    command = [*compiler_command(processor, compiler, sources), *processor.flags,
               *(flag for flag in DEFAULT_FLAGS if is_pie or flag != "-pie"),
               *map(str, sources), *map(str, flags)]
    folder = GUEST_CACHE / f"{processor.name}-{cache_key(command, sources)}"
    path = folder / (name or sources[0].stem)
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            unfinished = folder / f"{path.name}.part"
            subprocess.run([*command, "-o", unfinished], check=True, cwd=folder)
            unfinished.rename(path)
    return Guest(path, processor, sources)


def build_bare(sources, board, *flags, **options):
    """Builds a freestanding image for a row of BOARDS or its name."""
    board = BOARDS.get(board, board)
    return build(sources, board.processor, *BARE_FLAGS, *board.flags, *flags, **options)


def build_go(name, arch):
    """Builds a Go file of tests/guests. `arch` is Go's name for the processor."""
    source = GUESTS / name
    program = GUEST_CACHE / f"go-{arch}" / f"{source.stem}-{cache_key(['go'], [source])}"
    program.parent.mkdir(parents=True, exist_ok=True)
    with open(program.parent / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            subprocess.run(["go", "build", "-o", program, source], check=True, cwd=program.parent,
                           env={**os.environ, "GOARCH": arch,
                                "GOCACHE": str(program.parent / "cache")})
    return program
