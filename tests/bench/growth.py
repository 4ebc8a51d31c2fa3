"""What ten times as much of something costs, and what 256 targets on one file cost."""

import re
from pathlib import Path

from harness import Farstack
from harness.races import AARCH64, Race

from .measure import median, run_race, stage
from .report import Row, duration, size
from .tools import farstack

GROWTH_LIMIT = 12  # "about ten"
TARGETS = 256


def growth_row(measure, small, large, spell, limit=GROWTH_LIMIT):
    return Row(measure, f"{spell(small)} → {spell(large)}", ratio=f"{large / small:.1f}×",
               goal=f"≤ {limit}×", holds=large <= limit * small)


def growth_rows(options, *races):
    turns = [[run_race(race, farstack) for race in races] for _ in range(options.rounds)]
    assert all(map(all, turns)), "farstack did not print every frame"
    for measure, field, spell in [("CPU time", "cpu", duration), ("peak memory", "memory", size)]:
        yield growth_row(measure, *(median(runs, field) for runs in zip(*turns)), spell)


def race(depth=8, **fields):
    return Race("qemu-user", AARCH64, depth, **fields)


def frames(options):
    return growth_rows(options, race(5000), race(50_000))


def threads(options):
    return growth_rows(options, race(32, threads=100), race(32, threads=1000))


def modules(options):
    return growth_rows(options, race(libraries=100), race(libraries=1000))


def symbols(options):
    return growth_rows(options, race(symbols=100_000), race(symbols=1_000_000))


def peak_memory(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def targets(options):
    """The index of a million symbols outweighs all else, so copies of it would show."""
    crash = race(symbols=1_000_000)
    guest, peaks = crash.guest, []
    with stage() as stubs, Farstack(stubs.folder, stubs.processes) as program:
        server = program.serve()
        client = server.connect()
        for _ in range(TARGETS):
            target = client.attach(stubs.qemu_user(guest, crash.depth), guest)
            client.call("resume", target=target, wait=True)
            stack = client.call("backtrace", target=target)["threads"][0]["frames"]
            assert [frame.get("function") for frame in stack].count("descend") == crash.depth
            peaks.append(peak_memory(server.process))
    return [growth_row("peak memory", peaks[0], peaks[-1], size, limit=1.5)]


CASES = {
    "growth: 5,000 to 50,000 frames": frames,
    "growth: 100 to 1,000 threads": threads,
    "growth: 100 to 1,000 modules": modules,
    "growth: 100,000 to 1,000,000 symbols": symbols,
    f"growth: 1 to {TARGETS} targets on one file": targets,
}
