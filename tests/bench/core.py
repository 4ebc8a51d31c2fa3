"""The unwinder alone, against elfutils. core.c does the measuring."""

import math
import subprocess

from .measure import PROGRAMS
from .report import compare, count


def rows(options):
    text = subprocess.run([PROGRAMS / "core"], check=True, stdout=subprocess.PIPE, text=True).stdout
    times, allocations = {}, {}
    for name, frames, nanoseconds, allocated in map(str.split, text.splitlines()):
        times[name], allocations[name] = int(nanoseconds) / int(frames), int(allocated)
    yield compare("time per frame", times, "{:.0f} ns".format, limit=30)
    # The list of frames doubles as it grows, and nothing else may be allocated.
    yield compare(f"allocations, {count(int(frames))} frames", allocations, count,
                  limit=math.log2(int(frames)))


CASES = {"the core, rows cached": rows}
