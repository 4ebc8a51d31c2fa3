"""Every stack of a large core file, beside GDB."""

import functools

from harness import FARSTACK, HOST, build
from harness.cores import host_core

from .crashes import medians
from .measure import run_command, stage
from .report import compare, duration, size

MEBIBYTES = 2048
PEAK_MEMORY = 20  # MiB
FUNCTIONS = ("fault", "crasher", "blocker", "spinner", "main")


def rows(flags, options):
    guest = build("dumper.c", HOST, "-pthread", *flags)
    with stage() as stubs:
        core = host_core(stubs.folder, guest, str(MEBIBYTES))
        commands = {"farstack": [FARSTACK, "bt", core, guest],
                    "GDB": ["gdb-multiarch", "-nx", "-batch", "-iex", "set debuginfod enabled off",
                            guest, core, "-ex", "thread apply all bt"]}
        runs = {name: [] for name in commands}
        for _ in range(options.rounds):
            for name, command in commands.items():
                run = run_command(stubs, command)
                is_whole = all(f" {function} " in run.text for function in FUNCTIONS)
                runs[name].append(run if is_whole else None)
        assert core.stat().st_size >= MEBIBYTES << 20
    yield compare("time", medians(runs, "seconds"), duration, factor=10)
    yield compare("peak memory", medians(runs, "memory"), size, limit=PEAK_MEMORY)


# The dynamic one's time is mostly that of the C library's debug file, where that is installed.
CASES = {"core file, 2 GB, static": functools.partial(rows, ["-static"]),
         "core file, 2 GB, dynamic": functools.partial(rows, [])}
