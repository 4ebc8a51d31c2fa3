"""`farstack run` on programs that pass, beside plain qemu-user."""

import functools
import os
import statistics
import subprocess
import time

from harness import FARSTACK, build
from harness.settings import QEMU_DIR

from .report import Row, duration

RUNS_A_ROUND = 10


def seconds_of(command):
    """To its end, where the other cases count to the last output."""
    path = os.pathsep.join(filter(None, [QEMU_DIR, os.environ["PATH"]]))
    start = time.monotonic()
    subprocess.run(command, env={**os.environ, "PATH": path}, check=True)
    return time.monotonic() - start


def rows(arguments, limit, options):
    guest = build("everyday.c", "aarch64", "-pthread")
    commands = [FARSTACK, "run", "--", guest, *arguments], [*guest.emulated(), *arguments]
    pairs = [list(map(seconds_of, commands)) for _ in range(RUNS_A_ROUND * options.rounds)]
    ours, plain = map(statistics.median, zip(*pairs))
    yield Row("time", duration(ours), f"plain QEMU {duration(plain)}", f"{ours / plain:.2f}×",
              f"≤ {limit}×", ours <= limit * plain)


CASES = {"run, a short test": functools.partial(rows, [], 1.2),
         "run, 2,000 signals": functools.partial(rows, ["signals"], 1.5)}
