"""What the profiler costs a target. On qemu-system: the rate that it holds, and a sample's cost
beside the least that one can cost, which tests/tools/bare_sampler.c measures. The two take turns on
one machine."""

import os
import re
import resource
import statistics
import subprocess
import time
from pathlib import Path

from harness import FARSTACK, HOST, ROOT, TIMEOUT, TOOLS, build, build_bare
from harness.flames import count_with, read_folded
from harness.settings import QEMU_DIR

from .measure import stage
from .report import Row, count, duration

RATE = 500
SECONDS = 2
# The last sample's slot may not be over when the time is.
RATE_TOLERANCE = 0.01
COST_FACTOR = 2
PYTHON_ROOT = Path(os.environ.get("FARSTACK_PYTHON") or ROOT / "build" / "python").resolve()
PYTHON = [PYTHON_ROOT / "usr/bin/python3.11", "-I", "-S", Path(__file__).with_name("phases.py")]
LONG_ROUNDS = 3


def run(*command):
    path = os.pathsep.join(filter(None, [QEMU_DIR, os.environ["PATH"]]))
    return subprocess.run(list(map(str, command)), check=True, timeout=TIMEOUT, text=True,
                          env={**os.environ, "PATH": path},
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout


def run_bare(machine):
    """Microseconds a sample."""
    return float(run(TOOLS / "bare_sampler", machine.endpoint.removeprefix("unix:"), RATE,
                     RATE * SECONDS))


def run_farstack(machine, image, output):
    """Samples a second, microseconds a sample, and the percentage of samples under heavy()."""
    text = run(FARSTACK, "profile", machine.endpoint, image, "--rate", RATE, "--duration", SECONDS,
               "--stats", "-o", output)
    stacks = read_folded(output)
    assert all(stack.startswith("_start;main") for stack in stacks), stacks
    heavy = sum(seen for stack, seen in stacks.items() if ";heavy" in stack)
    return (float(re.search(r"\(([\d.]+) a second\)", text)[1]),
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


def sample_crowd():
    """Samples a second, and the percentage of time halted."""
    guest = build("sampled.c", HOST, "-pthread")
    with stage() as stubs:
        stub = stubs.gdbserver(guest, "crowd", 300, stubs.folder / "never")
        text = run(FARSTACK, "profile", stub.endpoint, guest, "--duration", 5)
    summary = re.search(r"(\d+) samples? in (\S+) s.* halted (\S+)%", text)
    return int(summary[1]) / float(summary[2]), float(summary[3])


def crowd_rows(options):
    rounds = [sample_crowd() for _ in range(min(options.rounds, LONG_ROUNDS))]
    rate, halted = map(statistics.median, zip(*rounds))
    yield Row("samples a second", f"{rate:.1f}")
    yield Row("halted", f"{halted:.1f}%", goal="≤ 10%", holds=halted <= 10)


def cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def run_python(*command):
    """Its time, the processor time of all that took part, and its own count of the imports."""
    start, cpu = time.monotonic(), cpu_seconds()
    imports, whole = map(float, run(*command, *PYTHON).split()[:2])
    return time.monotonic() - start, cpu_seconds() - cpu, 100 * imports / whole


def python_rows(options):
    if not PYTHON[0].exists():
        yield Row("not measured", "", "`tests/bench/fetch-python build/python` fetches it")
        return
    plain_command = "qemu-arm", "-L", PYTHON_ROOT
    run_python(*plain_command)  # which compiles the modules
    plain, ours = [], []
    with stage() as stubs:
        output = stubs.folder / "out.folded"
        for _ in range(min(options.rounds, LONG_ROUNDS)):
            plain.append(run_python(*plain_command))
            *times, _ = run_python(FARSTACK, "run", "--sysroot", PYTHON_ROOT, "--profile", output,
                                   "--")
            stacks = read_folded(output)
            imports = count_with(stacks, "PyImport_ImportModuleLevelObject")
            ours.append((*times, 100 * imports / sum(stacks.values())))
    (*times, share), (*plain_times, truth) = (map(statistics.median, zip(*runs))
                                              for runs in (ours, plain))
    for measure, seconds, least in zip(["time", "processor time"], times, plain_times):
        yield Row(measure, duration(seconds), f"plain QEMU {duration(least)}",
                  f"{seconds / least:.2f}×", "≤ 1.5×", seconds <= 1.5 * least)
    yield Row("share of the imports", f"{share:.1f}%", f"plain QEMU {truth:.1f}%", goal="± 10",
              holds=abs(share - truth) <= 10)


CASES = {"the profiler, qemu-system": rows, "the profiler, 300 waiting threads": crowd_rows,
         "the profiler, ARM Python": python_rows}
