"""Linux guests. Each kernel boots once, and every test gets a machine from the state that left."""

import contextlib
import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from .debuggers import RawDebugger
from .guests import build
from .processes import Processes, wait_for
from .processors import PROCESSORS, Board
from .settings import GUEST_CACHE, KERNELS, TIMEOUT, qemu
from .stubs import Stubs

BOOT_SECONDS = 10 * TIMEOUT


@dataclass(frozen=True)
class Kernel:
    name: str  # of its folder
    board: Board
    console: str
    arguments: str = ""
    packets: int = field(default=1200, repr=False)  # that a look at all tasks may take

    @property
    def folder(self):
        return KERNELS / self.name

    @property
    def program(self):
        return build("linux/hang.c", self.board.processor, "-pthread")

    def start(self, stubs, initrd, *options):
        assert (self.folder / "image").exists(), f"make fetches or builds {self.folder}/image"
        return stubs.qemu_system(
            self.folder / "image", self.board, "-action", "panic=none", "-initrd", initrd,
            "-append", f"console={self.console} quiet cryptomgr.notests {self.arguments}",
            *options, stdin=subprocess.PIPE)


def board(processor, *machine, processors=2, memory=256):
    return Board(processor, PROCESSORS[processor],
                 (*machine, "-smp", str(processors), "-m", str(memory)), ())


ARM = Kernel("armhf", board("thumb", "-M", "virt,highmem=off", "-cpu", "cortex-a15"), "ttyAMA0")


def archive(root):
    """A folder in cpio's "newc" format."""
    def padded(part):
        return part + bytes(-len(part) % 4)

    def entry(name, mode=0, data=b""):
        fields = (1, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0)
        return padded(b"070701" + b"%08x" * 13 % fields + name.encode() + b"\0") + padded(data)

    return b"".join(entry(str(path.relative_to(root)), path.stat().st_mode,
                          path.read_bytes() if path.is_file() else b"")
                    for path in sorted(root.rglob("*"))) + entry("TRAILER!!!")


def files_of(kernel):
    """The guest's, by their paths."""
    processor, program = kernel.board.processor, kernel.program
    loader = re.search(r"interpreter: /(.*)\]", program.tool("readelf", "-l"))[1]
    files = {"init": build("linux/init.c", processor, "-static").path, "bin/hang": program.path,
             "run/hang": program.path,
             "bin/busybox": kernel.folder / "busybox", "pktgen.ko": kernel.folder / "pktgen.ko"}
    for path in (loader, "lib/libc.so.6"):
        files[path] = subprocess.run([processor.tool("gcc"), f"-print-file-name={Path(path).name}"],
                                     check=True, capture_output=True, text=True).stdout.strip()
    return {path: Path(source) for path, source in files.items() if Path(source).exists()}


@dataclass
class Task:
    """As the guest's /proc tells of it."""

    process: int
    name: str = ""
    state: str = ""
    switches: str = ""
    stack: list = field(default_factory=list, compare=False)  # of (symbol, offset)


@dataclass
class Report:
    tasks: dict  # by their ids
    maps: dict  # for each process, a list of (start, end, offset, path)
    hidden: list  # the (start, end) of code that its stacks leave out

    @classmethod
    def parse(cls, text):
        marks = {name: int(address, 16)
                 for address, name in re.findall(r"^(\w+) T (\w+)$", text, re.M)}
        report = cls({}, {}, [(marks[f"__{name}_text_start"], marks[f"__{name}_text_end"])
                              for name in ("sched", "lock") if marks])
        for process, task, kind, body in re.findall(
                r"^@/proc/(\d+)/(?:task/(\d+)/)?(\w+)\n([^@]*)", text, re.M):
            if kind == "maps":
                report.maps[int(process)] = [
                    (int(start, 16), int(end, 16), int(offset, 16), path)
                    for start, end, offset, path
                    in re.findall(r"^(\w+)-(\w+) \S+ (\w+) \S+ \d+ *(.*)$", body, re.M)]
            elif kind == "status" and (name := re.search(r"Name:\t(.*)", body)):
                report.tasks[int(task)] = Task(int(process), name[1],
                                               re.search(r"State:\t(\w)", body)[1],
                                               " ".join(re.findall(r"switches:\t(\d+)", body)))
            elif int(task) in report.tasks:
                report.tasks[int(task)].stack = [
                    (symbol, int(offset, 16))
                    for symbol, offset in re.findall(r"\] ([\w.]+)\+0x(\w+)/", body)]
        for task, body in re.findall(r" pid: *(\d+) ((?:(?!task:).)*)",
                                     text.partition("@traces")[2], re.S):
            if int(task) in report.tasks:
                report.tasks[int(task)].stack = [
                    (symbol, int(offset, 16)) for symbol, offset
                    in re.findall(r" from (?:\[<\w+>\] \()?([\w.]+)\+0x(\w+)/", body)]
        return report


def mode_of_stub(endpoint, then=None):
    with contextlib.closing(RawDebugger(endpoint)) as debugger:
        mode = debugger.ask("qqemu.PhyMemMode")
        assert then is None or debugger.ask(f"Qqemu.PhyMemMode:{then}") == "OK"
        return mode


class Machine:
    def __init__(self, qemu_system):
        self.qemu = qemu_system
        self.endpoint = qemu_system.endpoint
        self.process = qemu_system.process

    def type(self, line):
        self.process.stdin.write(f"{line}\n".encode())
        self.process.stdin.flush()

    def ask(self, line):
        """Has guests/linux/init.c obey a line, and gives what it printed."""
        seen = len(self.process.output())
        self.type(line)
        wait_for(lambda: "@done" in self.process.output()[seen:], f"init to obey {line!r}",
                 seconds=BOOT_SECONDS)
        return self.process.output()[seen:]

    def settled_report(self):
        def settled():
            text = self.ask("report")
            report = Report.parse(text)
            programs = [task for task in report.tasks.values()
                        if task.process != 1 and report.maps.get(task.process)]
            return all(task.state == "S" for task in programs) and text

        return wait_for(settled, "the programs to hang", seconds=BOOT_SECONDS)


class Guest:
    """A machine that has booted and whose programs hang. /proc was read before its state was
    saved, and again after."""

    def __init__(self, kernel):
        self.kernel = kernel
        files = files_of(kernel)
        version = subprocess.run([qemu(f"qemu-system-{kernel.board.processor.arch}"), "--version"],
                                 check=True, capture_output=True).stdout
        digest = hashlib.sha256(repr((kernel, version)).encode())
        for path in (*files.values(), kernel.folder / "image"):
            digest.update(path.read_bytes())
        self.folder = GUEST_CACHE / f"linux-{kernel.name}-{digest.hexdigest()[:12]}"
        self.root = self.folder / "root"
        self.folder.mkdir(parents=True, exist_ok=True)
        with open(self.folder / ".lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (self.folder / "after").exists():
                self.boot(files)
        self.before, self.after = (Report.parse((self.folder / name).read_text())
                                   for name in ("before", "after"))

    def boot(self, files):
        for path, source in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, self.root / path)
        (self.folder / "initrd").write_bytes(archive(self.root))
        with contextlib.ExitStack() as cleanup:
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="farstack-")))
            processes = Processes(folder, quiet="PYTEST_CURRENT_TEST" not in os.environ)
            stubs = Stubs(folder, cleanup.enter_context(processes), cleanup)
            machine = Machine(self.kernel.start(stubs, self.folder / "initrd"))
            wait_for(lambda: "init is ready" in machine.process.output(), "the boot",
                     seconds=BOOT_SECONDS)
            report = machine.settled_report()
            has_stacks = Report.parse(report).tasks[2].stack
            (self.folder / "before").write_text(
                report + machine.ask("marks" if has_stacks else "traces"))
            for command in ("stop", "migrate_set_parameter max-bandwidth 100G",
                            f'migrate -d "exec:cat >{self.folder}/state"'):
                machine.qemu.monitor(command)
            wait_for(lambda: "completed" in machine.qemu.monitor("info migrate"), "the state")
            machine.qemu.monitor("cont")
            (self.folder / "after").write_text(machine.ask("report"))

    def start(self, stubs):
        """It is paused."""
        machine = Machine(self.kernel.start(stubs, self.folder / "initrd", "-S",
                                            "-incoming", f"exec:cat {self.folder}/state"))
        wait_for(lambda: "inmigrate" not in machine.qemu.monitor("info status"), "the state")
        return machine

    def tasks_named(self, name):
        return [number for number, task in sorted(self.before.tasks.items()) if task.name == name]
