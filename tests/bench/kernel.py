"""Debian's arm64 kernel, with its debug information, idle while it waits for a root device."""

from harness import FARSTACK, PROCESSORS
from harness.processors import Board
from harness.races import printed_functions
from harness.settings import KERNELS

from .measure import median, run_command, stage
from .report import Row, compare, duration, size
from .tools import gdb_session

FOLDER = KERNELS / "arm64"
BOARD = Board("virt", PROCESSORS["aarch64"], ("-M", "virt", "-cpu", "cortex-a57", "-m", "512"), ())
IDLE_STACK = {"do_idle", "cpu_startup_entry", "rest_init", "start_kernel"}
ATTEMPTS = 20


def run_while_idle(stubs, command):
    """Now and then the kernel is caught at other work."""
    for _ in range(ATTEMPTS):
        run = run_command(stubs, command)
        if IDLE_STACK <= set(printed_functions(run.text)):
            return run
    raise AssertionError(f"{command[0]} does not find the idle task's stack:\n{run.text}")


def rows(options):
    vmlinux = FOLDER / "vmlinux"
    if not vmlinux.exists():
        return [Row("not measured", "", "`make test-kernels` fetches it")]
    with stage() as stubs:
        # GDB cannot find a kernel that has moved.
        machine = stubs.qemu_system(FOLDER / "image", BOARD, "-append",
                                    "console=ttyAMA0 nokaslr root=/dev/vda rootwait")
        machine.process.wait_for_output("Waiting for root device")
        commands = {"farstack": [FARSTACK, "bt", machine.endpoint, vmlinux],
                    "GDB": gdb_session(vmlinux, machine.endpoint, "bt")}
        turns = [[run_while_idle(stubs, command) for command in commands.values()]
                 for _ in range(options.rounds)]
    runs = dict(zip(commands, zip(*turns)))
    return [compare(measure, {name: median(runs[name], field) for name in runs}, spell, factor)
            for measure, field, spell, factor in [("time", "seconds", duration, 5),
                                                  ("peak memory", "memory", size, 4)]]


CASES = {"qemu-system, arm64 vmlinux": rows}
