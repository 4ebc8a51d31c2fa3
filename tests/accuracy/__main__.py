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

from . import builds, replay, report, sampling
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
    add_choice("-l", "--level", known=builds.LEVELS)
    add_choice("-f", "--frame-pointer", known=builds.FRAME_POINTERS)
    add_choice("-v", "--variant", known=VARIANTS)
    add_number("-b", "--builds", default=1, help="ways to build each program, of 12")
    add_number("-s", "--steps", default=250, help="instructions to judge in each build")
    add_number("-w", "--worst", default=3, help="worst addresses to list for each row")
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
    """farstack's {variant: Score}, GDB's, and what went wrong if anything did."""
    try:
        with contextlib.ExitStack() as cleanup:
            # Processes tells what each of them printed, which is meant for pytest.
            cleanup.enter_context(contextlib.redirect_stdout(None))
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="farstack-")))
            processes = cleanup.enter_context(Processes(folder))
            server = cleanup.enter_context(Farstack(folder, processes)).serve()
            case = Case(build, Stubs(folder, processes, cleanup))
            samples = sampling.plan(case.trace, options.steps, f"{build} {options.seed}",
                                    options.every_visit)
            return (replay.score_farstack(case, options.variant, samples, server),
                    replay.score_gdb(case, options.variant, samples) if options.gdb else {}, None)
    except Exception as failure:
        return {}, {}, f"{build}: {type(failure).__name__}: {failure}"


def judge_all(options, chosen):
    scores, gdb_scores, failures = defaultdict(Score), defaultdict(Score), []
    with multiprocessing.Pool(options.jobs) as pool:
        outcomes = pool.imap(functools.partial(judge_build, options), chosen)
        for number, (build, (ours, gdbs, failure)) in enumerate(zip(chosen, outcomes), 1):
            for totals, new in ((scores, ours), (gdb_scores, gdbs)):
                for variant, score in new.items():
                    totals[build.processor.name, variant].add(score)
            if failure:
                failures.append(failure)
            if sys.stderr.isatty():
                print(f"{number}/{len(chosen)}", end="\r", file=sys.stderr)
        # Leaving the block would send SIGTERM, which an idle worker's handler can sleep through.
        pool.close()
        pool.join()
    return scores, gdb_scores, failures


def main():
    options = parse_options()
    # Emulators and servers are in sessions of their own, and only unwinding ends them.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    chosen = chosen_builds(options)
    if not chosen:
        sys.exit("No build matches. Programs kept aside need --aside, and some need a C library.")
    scores, gdb_scores, failures = judge_all(options, chosen)
    for (processor, variant), score in scores.items():
        if score.misses and options.worst:
            print(f"{processor}, {variant}:", *report.worst(score, options.worst), "", sep="\n")
    print(*report.table(scores, gdb_scores), sep="\n")
    for failure in failures:
        print(f"Not judged: {failure}", file=sys.stderr)
    return int(bool(failures) or any(shortfalls(score, *row) for row, score in scores.items()))


if __name__ == "__main__":
    sys.exit(main())
