"""Measures farstack beside its rivals, and fails if a goal is missed."""

import argparse
import re
import resource
import sys

from . import (ceph, core, crashes, dumps, features, flame, growth, kernel, large, linux, profiler,
               runner, values)
from .report import Table

CASES = {**crashes.CASES, **dumps.CASES, **kernel.CASES, **core.CASES, **growth.CASES,
         **large.CASES, **ceph.CASES, **profiler.CASES, **runner.CASES, **flame.CASES,
         **values.CASES, **linux.CASES, **features.CASES}


def main():
    parser = argparse.ArgumentParser(prog="make bench BENCH_FLAGS=", description=__doc__)
    parser.add_argument("filter", nargs="?", default="", type=re.compile,
                        help="a regular expression for the names of the cases to run")
    parser.add_argument("--rounds", type=int, default=9, help="runs to take each median of")
    parser.add_argument("--no-link", action="store_true", help="leave out the 5 ms link")
    parser.add_argument("--no-lldb", action="store_true", help="leave out LLDB")
    parser.add_argument("--markdown", action="store_true", help="print the table as Markdown")
    options = parser.parse_args()
    chosen = list(filter(options.filter.search, CASES))
    if not chosen:
        parser.error("no case matches; there are:\n  " + "\n  ".join(CASES))
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    table = Table(options.markdown)
    for name in chosen:
        table.add(name, CASES[name](options))
    print(f"\nGoals missed: {table.misses}" if table.misses else "\nEvery goal holds.")
    return table.misses > 0


sys.exit(main())
