"""Judges farstack's values at every instruction of random programs, and GDB's at some of them."""

import argparse
import collections
import concurrent.futures
import functools
import itertools
import sys

from bench.measure import stage
from harness import Farstack

from .case import Case

PROCESSORS = ["arm", "thumb", "aarch64", "ppc", "ppc64", "ppc64le", "riscv64", "x86_64"]
LEAST_SHARE = 0.95
COLUMNS = ["stops", "right", "GDB's too", "GDB silent", "ours alone", "GDB's stops", "GDB right",
           "GDB wrong", "ours too", "ours wrong"]


def measure(options, row):
    """Gives the counts, and a line for each variable that was wrong or that only GDB shows.

    GDB is also asked where a value first goes wrong. If it is right there, the fault is ours.
    """
    case = Case(*row, seed=options.seed, flags=options.flags.split())
    counts, notes, wrong = collections.Counter(), [], collections.defaultdict(list)
    with stage() as stubs, Farstack(stubs.folder, stubs.processes) as farstack:
        stops = case.ours(stubs, farstack.serve())
        verdicts = [case.judge(frames) for _, frames in stops]
        for step, own in enumerate(verdicts):
            for key, verdict in own.items():
                counts["right"] += verdict.is_right
                wrong[key] += [step] * (not verdict.is_right)
        wrong = {key: steps for key, steps in wrong.items() if steps}
        samples = range(0, len(stops), max(1, len(stops) // options.gdb_stops))
        theirs = case.gdbs(stubs, stops[0][0],
                           sorted({*samples, *(steps[0] for steps in wrong.values())}))
    assert all(pc == stops[step][0] for step, (pc, _) in theirs.items()), case.name
    for key, steps in wrong.items():
        pc, frames = theirs[steps[0]]
        other = case.judge(frames).get(key)
        kind = "GDB silent" if not other else "ours alone" if other.is_right else "GDB's too"
        counts[kind] += len(steps)
        notes.append(f"wrong, {kind}: {key}, from {pc:#x} on")
    for step in samples:
        counts["ours wrong"] += sum(not verdict.is_right for verdict in verdicts[step].values())
        for key, verdict in case.judge(theirs[step][1]).items():
            own = verdicts[step].get(key)
            counts["GDB right" if verdict.is_right else "GDB wrong"] += 1
            counts["ours too"] += bool(verdict.is_right and own and own.is_right)
            if verdict.is_right and not own:
                notes.append(f"only GDB: {key}, at {stops[step][0]:#x}")
    counts.update({"stops": len(stops), "GDB's stops": len(samples)})
    return counts, [f"{case.guest}"] * bool(notes) + notes


def put(name, counts):
    share = f"{counts['ours too'] / counts['GDB right']:.1%}" if counts["GDB right"] else ""
    print(f"{name:20}", *(f"{counts[column]:11,}" for column in COLUMNS), share, flush=True)


def main():
    parser = argparse.ArgumentParser(prog="make accuracy-values VALUES_FLAGS=", description=__doc__)
    parser.add_argument("--processors", default=",".join(PROCESSORS))
    parser.add_argument("--compilers", default="gcc,clang")
    parser.add_argument("--levels", default="O0,O2,Os")
    parser.add_argument("--flags", default="", help="more for the compiler, as in =-gdwarf-4")
    parser.add_argument("--seed", type=int, default=0, help="another gives other programs")
    parser.add_argument("--gdb-stops", type=int, default=80, help="for each build")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--verbose", action="store_true", help="name what is wrong or missing")
    options = parser.parse_args()
    rows = list(itertools.product(options.processors.split(","), options.compilers.split(","),
                                  [f"-{level}" for level in options.levels.split(",")]))
    total = collections.Counter()
    print(" " * 20, *(f"{column:>11}" for column in COLUMNS))
    with concurrent.futures.ProcessPoolExecutor(options.jobs) as pool:
        for row, (counts, notes) in zip(rows, pool.map(functools.partial(measure, options), rows)):
            put(" ".join(row), counts)
            print(*(f"    {note}\n" for note in notes if options.verbose), sep="", end="")
            total += counts
    put("all", total)
    return total["ours alone"] > 0 or total["ours too"] < LEAST_SHARE * total["GDB right"]


if __name__ == "__main__":
    sys.exit(main())
