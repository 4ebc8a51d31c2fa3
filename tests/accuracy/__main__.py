"""Judges farstack's stacks at the instructions that guests execute. See docs/accuracy.md."""

import argparse
import contextlib
import functools
import multiprocessing
import os
import signal
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from harness import Farstack, Processes, Stubs

from . import builds, damaged, replay, report, sampling
from .case import Case
from .variants import VARIANTS
from .verdicts import Score, shortfalls


def parse_options():
    parser = argparse.ArgumentParser(prog="accuracy", description=__doc__)

    def add_choice(*flags, known):
        def split(text):
            if unknown := set(text.split(",")) - set(known):
                raise argparse.ArgumentTypeError(f"{min(unknown)} is none of {', '.join(known)}")
            return text.split(",")
        parser.add_argument(*flags, type=split, default=list(known), metavar="LIST",
                            help=",".join(known))

    def add_number(*flags, default, help):
        parser.add_argument(*flags, type=int, default=default, metavar="N",
                            help=f"{help} (default {default})")

    add_choice("-p", "--processor", known=builds.PROCESSORS)
    add_choice("-g", "--program", known=builds.PROGRAMS)
    add_choice("-c", "--compiler", known=builds.COMPILERS)
    add_choice("-l", "--level", known=[*builds.LEVELS, "Oz"])
    add_choice("-f", "--frame-pointer", known=builds.FRAME_POINTERS)
    add_choice("-v", "--variant", known=[*VARIANTS, *damaged.VARIANTS])
    add_number("-b", "--builds", default=1, help="ways to build each program, of 12")
    add_number("-s", "--steps", default=250, help="instructions to judge in each build")
    add_number("-w", "--worst", default=3, help="examples of each fault to list for each row")
    add_number("-j", "--jobs", default=os.cpu_count(), help="builds to judge at once")
    add_number("--seed", default=0, help="chooses the instructions")
    parser.add_argument("--every-visit", action="store_true",
                        help="weigh instructions by how often they are executed")
    parser.add_argument("--aside", action="store_true",
                        help="judge the programs that are kept aside, in place of the others")
    parser.add_argument("--gdb", action="store_true", help="judge GDB at the same instructions")
    return parser.parse_args()


def chosen_builds(options):
    programs = [program for program in map(builds.PROGRAMS.get, options.program)
                if program.is_aside == options.aside]
    return [build for name in options.processor
            for build in builds.choose(builds.PROCESSORS[name], programs, options.compiler,
                                       options.level, options.frame_pointer, options.builds)]


def judge_build(options, build):
    """farstack's {variant: Score}, GDB's, {variant: DamageScore}, and what went wrong, if any."""
    intact = [variant for variant in options.variant if variant in VARIANTS]
    overwritten = [variant for variant in options.variant
                   if variant in damaged.VARIANTS and build.program.needs_libc]
    seed = f"{build} {options.seed}"
    try:
        with contextlib.ExitStack() as cleanup:
            # Processes tells what each of them printed, which is meant for pytest.
            cleanup.enter_context(contextlib.redirect_stdout(None))
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="farstack-")))
            processes = cleanup.enter_context(Processes(folder))
            server = cleanup.enter_context(Farstack(folder, processes)).serve()
            case = Case(build, Stubs(folder, processes, cleanup))
            samples = sampling.plan(case.trace, options.steps, seed, options.every_visit)
            return (replay.score_farstack(case, intact, samples, server) if intact else {},
                    replay.score_gdb(case, intact, samples) if options.gdb else {},
                    damaged.score_farstack(case, overwritten, options.steps, seed, server)
                    if overwritten else {}, None)
    except Exception as failure:
        return {}, {}, {}, f"{build}: {type(failure).__name__}: {failure}"


def judge_all(options, chosen):
    totals = defaultdict(Score), defaultdict(Score), defaultdict(damaged.DamageScore)
    failures = []
    with multiprocessing.Pool(options.jobs) as pool:
        outcomes = pool.imap(functools.partial(judge_build, options), chosen)
        for number, (build, (*scores, failure)) in enumerate(zip(chosen, outcomes), 1):
            for total, new in zip(totals, scores):
                for variant, score in new.items():
                    total[build.processor.name, variant].add(score)
            if failure:
                failures.append(failure)
            if sys.stderr.isatty():
                print(f"{number}/{len(chosen)}", end="\r", file=sys.stderr)
        # Leaving the block would send SIGTERM, which an idle worker's handler can sleep through.
        pool.close()
        pool.join()
    return *totals, failures


def main():
    options = parse_options()
    # Emulators and servers are in sessions of their own, and only unwinding ends them.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    chosen = chosen_builds(options)
    if not chosen:
        sys.exit("No build matches. Programs kept aside need --aside, and some need a C library.")
    scores, gdb_scores, damage_scores, failures = judge_all(options, chosen)
    for rows, explain in ((scores, report.worst), (damage_scores, report.failures)):
        for (processor, variant), score in rows.items():
            if options.worst and (lines := list(explain(score, options.worst))):
                print(f"{processor}, {variant}:", *lines, "", sep="\n")
    print(*report.table(scores, gdb_scores), *report.damage_table(damage_scores), sep="\n")
    for failure in failures:
        print(f"Not judged: {failure}", file=sys.stderr)
    return int(bool(failures) or any(shortfalls(score, *row) for row, score in scores.items()) or
               any(score.shortfalls() for score in damage_scores.values()))


if __name__ == "__main__":
    sys.exit(main())
