"""One cold backtrace of a crash, by each tool."""

import functools
import statistics

from harness import FARSTACK
from harness.races import FAR_LIBRARY_ROUND_TRIPS, RACES, far_library

from .measure import median, run_bare, run_command, run_race, stage
from .report import Row, compare, count, duration, size
from .tools import TOOLS

PEAK_MEMORY = 8  # MiB, for one thread 64 deep


def medians(runs, field, less=0):
    return {name: median(made, field) - less if all(made) else None for name, made in runs.items()}


def direct_rows(race, tools, rounds):
    bare, runs = [], {name: [] for name in tools}
    # Taking turns spreads a change in the machine's load over all of them.
    for _ in range(rounds):
        bare.append(run_bare(race))
        for name, made in runs.items():
            if all(made):
                made.append(run_race(race, TOOLS[name]))
    bare = statistics.median(bare)
    is_shallow = race.depth == 64
    has_goal = race.stub == "qemu-user" and race.threads == 1
    yield Row("bare connect and continue", duration(bare))
    yield compare("added time", medians(runs, "seconds", bare), duration,
                  factor=has_goal and (30 if is_shallow else 15))
    yield compare("peak memory", medians(runs, "memory"), size, limit=is_shallow and PEAK_MEMORY)


def slow_rows(race, tools):
    runs = {name: [run_race(race, TOOLS[name], is_slow=True)] for name in tools}
    yield compare("packets", medians(runs, "packets"), count, limit=race.packets)
    yield compare("round trips", medians(runs, "round_trips"), count, limit=race.round_trips)
    yield compare("time over the 5 ms link", medians(runs, "seconds"), duration,
                  factor=len(tools) > 1 and 10)


def rows(race, options):
    if race.libraries:  # GDB takes minutes over so many
        yield from slow_rows(race, ["farstack"])
        return
    tools = [name for name in TOOLS if name != "LLDB" or not options.no_lldb]
    yield from direct_rows(race, tools, options.rounds)
    if not options.no_link:
        yield from slow_rows(race, tools)


def far_library_rows(options):
    """GDB cannot unwind a library that it has no file of."""
    with stage() as stubs:
        stub, guest, _ = far_library(stubs)
        relay = stubs.relay(stub)
        run = run_command(stubs, [FARSTACK, "bt", relay.endpoint, guest, "--continue"])
    trips = relay.round_trips if " main " in run.text else None
    return [compare("round trips", {"farstack": trips}, count, limit=FAR_LIBRARY_ROUND_TRIPS)]


CASES = {**{race.name: functools.partial(rows, race) for race in RACES},
         "qemu-user, a 110 MB library with no file": far_library_rows}
