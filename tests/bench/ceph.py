"""A large C++ program with a compressed debug file: Debian's ceph-osd, as it starts a thread."""

import os
from pathlib import Path

from harness import FARSTACK, ROOT

from .crashes import medians
from .measure import run_command, stage
from .report import Row, compare, duration, size
from .tools import gdb_session

FOLDER = Path(os.environ.get("FARSTACK_CEPH") or ROOT / "build" / "ceph").resolve()
PROGRAM, DEBUG = FOLDER / "usr/bin/ceph-osd", FOLDER / "usr/lib/debug"
STACK = ("Thread::create", "global_init", "main")
ROUNDS = 3  # GDB takes half a minute


def farstack(endpoint):
    return [FARSTACK, "bt", endpoint, PROGRAM, "--debug-dir", DEBUG, "--until", "pthread_create"]


def gdb(endpoint):
    command = gdb_session(PROGRAM, endpoint, "set breakpoint pending on", "break pthread_create",
                          "continue", "bt")
    return [*command, "-iex", f"set debug-file-directory {DEBUG}:/usr/lib/debug"]


def start(stubs):
    """With no monitor to ask, it ends by itself once it is let go."""
    libraries = ":".join(map(str, FOLDER.glob("**/lib/*-linux-gnu")))
    stub = stubs.gdbserver(PROGRAM, "--id", 0, "--no-mon-config", "--conf", os.devnull, "-f",
                           "--osd-data", stubs.folder, "--log-file", os.devnull,
                           "--run-dir", stubs.folder)
    stub.command = ["env", f"LD_LIBRARY_PATH={libraries}", *stub.command]
    return stub


def measure(tool):
    with stage() as stubs:
        run = run_command(stubs, tool(start(stubs).endpoint))
    return run if all(f" {function} " in run.text for function in STACK) else None


def rows(options):
    if not PROGRAM.exists():
        return [Row("not measured", "", "`tests/bench/fetch-ceph build/ceph` fetches it")]
    runs = {name: [measure(tool) for _ in range(min(options.rounds, ROUNDS))]
            for name, tool in [("farstack", farstack), ("GDB", gdb)]}
    return [compare("time", medians(runs, "seconds"), duration, factor=20),
            compare("peak memory", medians(runs, "memory"), size, factor=5)]


CASES = {"gdbserver, ceph-osd": rows}
