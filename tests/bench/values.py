"""What arguments add to a backtrace."""

import dataclasses
import functools
import statistics

from harness.races import RACES

from .measure import run_bare, run_race
from .report import compare, count, duration
from .tools import farstack, gdb

MORE_ROUND_TRIPS = 5


def with_arguments(race, endpoint):
    return [*farstack(race, endpoint), "--args"]


def rows(race, options):
    """GDB shows arguments unless it is told not to."""
    tools = {"farstack": with_arguments, "GDB": gdb}
    bare = statistics.median(run_bare(race) for _ in range(options.rounds))
    rounds = [{name: run_race(race, tool).seconds - bare for name, tool in tools.items()}
              for _ in range(options.rounds)]
    yield compare("added time", {name: statistics.median(each[name] for each in rounds)
                                 for name in tools}, duration, factor=10)
    if options.no_link:
        return
    plain, ours, theirs = (run_race(race, tool, is_slow=True)
                           for tool in (farstack, with_arguments, gdb))
    more = compare("more round trips", {"farstack": ours.round_trips - plain.round_trips}, count,
                   limit=MORE_ROUND_TRIPS)
    yield dataclasses.replace(more, others=f"{plain.round_trips} without --args")
    yield compare("time over the 5 ms link", {"farstack": ours.seconds, "GDB": theirs.seconds},
                  duration, factor=10)


CASES = {f"{race.name}, with --args": functools.partial(rows, race)
         for race in RACES if race.depth == 64 and race.stub == "qemu-user"}
