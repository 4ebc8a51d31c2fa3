"""Core files, from each of their writers."""

import os
import resource
import subprocess
import tempfile
from pathlib import Path

from .settings import TIMEOUT, qemu

# qemu-user writes none for these.
WITHOUT_CORES = ("riscv64", "sparc64")


def run_to_death(folder, command, spares_host=False):
    """Runs it in a folder of its own, and gives that."""
    def prepare():
        _, most = resource.getrlimit(resource.RLIMIT_CORE)
        resource.setrlimit(resource.RLIMIT_CORE, (most, most))
        if spares_host:  # QEMU 7.2 leaves a core of its own as well
            Path("/proc/self/coredump_filter").write_text("0")

    place = Path(tempfile.mkdtemp(dir=folder))
    subprocess.run(list(map(os.fspath, command)), cwd=place, preexec_fn=prepare, timeout=TIMEOUT,
                   capture_output=True)
    return place


def qemu_core(folder, guest, *arguments, options=()):
    command = [qemu(f"qemu-{guest.processor.arch}"), "-L", guest.processor.sysroot, "-s", "256k",
               "-E", f"LD_LIBRARY_PATH={guest.processor.sysroot / 'lib'}", *options, guest,
               *arguments]
    [core] = run_to_death(folder, command, spares_host=True).glob("qemu_*.core")
    return core


def kernel_writes_cores():
    """Whether they land in the dying program's folder, which only the machine's owner decides."""
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    return not pattern.startswith(("|", "@")) and "/" not in pattern


def kernel_core(folder, guest, *arguments):
    [core] = run_to_death(folder, [guest, *arguments]).iterdir()
    return core


def gdb_core(folder, guest, *commands):
    core = Path(tempfile.mkdtemp(dir=folder), "core")
    commands = [*commands, f"gcore {core}", "kill"]
    subprocess.run(["gdb-multiarch", "-nx", "-batch", "-iex", "set debuginfod enabled off", guest,
                    *(word for command in commands for word in ("-ex", command))],
                   capture_output=True, timeout=TIMEOUT)
    return core


def host_core(folder, guest, *arguments):
    """The kernel's where it can be had, and otherwise gcore's."""
    if kernel_writes_cores():
        return kernel_core(folder, guest, *arguments)
    return gdb_core(folder, guest, " ".join(["run", *arguments]))
