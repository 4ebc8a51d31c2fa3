"""The profiler on qemu-system: the rate that it holds, and a sample's cost beside the least that
one can cost, which tests/tools/bare_sampler.c measures. The two take turns on one machine."""

import re
import statistics
import subprocess

from harness import FARSTACK, TIMEOUT, TOOLS, build_bare

from .measure import stage
from .report import Row, count

RATE = 500
SECONDS = 2
# The last sample's slot may not be over when the time is.
RATE_TOLERANCE = 0.01
COST_FACTOR = 2


def run(*command):
    return subprocess.run(list(map(str, command)), check=True, timeout=TIMEOUT, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout


def run_bare(machine):
    """Microseconds a sample."""
    return float(run(TOOLS / "bare_sampler", machine.endpoint.removeprefix("unix:"), RATE,
                     RATE * SECONDS))


def run_farstack(machine, image, output):
    """Samples a second, microseconds a sample, and the percentage of samples under heavy()."""
    text = run(FARSTACK, "profile", machine.endpoint, image, "--rate", RATE, "--duration", SECONDS,
               "--stats", "-o", output)
    stacks = {stack: int(seen) for stack, seen in map(str.split, output.read_text().splitlines())}
    assert all(stack.startswith("_start;main") for stack in stacks), stacks
    heavy = sum(seen for stack, seen in stacks.items() if ";heavy" in stack)
    return (float(re.search(r"\((\d+) a second\)", text)[1]),
            float(re.search(r"a sample took ([\d.]+) us", text)[1]),
            100 * heavy / sum(stacks.values()))


def rows(options):
    image = build_bare("split.c", "arm-virt")
    with stage() as stubs:
        machine = stubs.qemu_system(image, "arm-virt")
        assert machine.is_running()
        rounds = [(run_bare(machine), *run_farstack(machine, image, stubs.folder / "out.folded"))
                  for _ in range(options.rounds)]
    bare, rate, cost, heavy = map(statistics.median, zip(*rounds))
    yield Row("samples a second", count(rate), goal=f"{RATE}",
              holds=rate >= RATE * (1 - RATE_TOLERANCE))
    yield Row("time per sample", f"{cost:.0f} µs", f"bare {bare:.0f} µs", f"{cost / bare:.2f}×",
              f"≤ {COST_FACTOR}×", cost <= COST_FACTOR * bare)
    yield Row("share of the 70% caller", f"{heavy:.1f}%", goal="70 ± 5%",
              holds=abs(heavy - 70) <= 5)


CASES = {"the profiler, qemu-system": rows}
