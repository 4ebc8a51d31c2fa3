"""The table, and the list of the worst addresses."""

import os
from collections import defaultdict

from .verdicts import FALSE, GUESSED, RIGHT, SHORT, shortfalls

SEVERITY = {FALSE: 3, GUESSED: 2, SHORT: 1}


def table(scores, gdb_scores):
    """Both are {(processor, variant): Score}."""
    columns = ["stacks", RIGHT, SHORT, GUESSED, FALSE, "doubted", "lost",
               *["GDB right"] * bool(gdb_scores)]
    yield f"{'processor':12} {'variant':8}" + "".join(f"  {name:>7}" for name in columns)
    for (processor, variant), score in scores.items():
        if not score.total:
            continue
        shares = [score.percent(verdict) for verdict in (RIGHT, SHORT, GUESSED, FALSE)]
        shares += [100 * count / score.total for count in (score.doubted, score.lost)]
        if (processor, variant) in gdb_scores:
            shares.append(gdb_scores[processor, variant].percent(RIGHT))
        cells = [str(score.total), *(f"{share:.2f}%" for share in shares)]
        yield (f"{processor:12} {variant:8}" +
               "".join(f"  {cell:>{max(len(name), 7)}}" for name, cell in zip(columns, cells)) +
               "  FAIL" * bool(shortfalls(score, processor, variant)))


def worst(score, count):
    """The functions that lost most stacks, each with the address in it that lost most."""
    functions = defaultdict(lambda: defaultdict(list))
    for miss in score.misses:
        functions[miss.function, miss.verdict][miss.file, miss.place].append(miss)

    def weight(places):
        return sum(SEVERITY[miss.verdict] for misses in places.values() for miss in misses)

    for places in sorted(functions.values(), key=weight, reverse=True)[:count]:
        misses = max(places.values(), key=len)
        miss = misses[0]
        yield (f"{sum(map(len, places.values())):5} {miss.verdict} from {miss.function}, "
               f"{len(misses)} in {os.path.relpath(miss.file)}")
        yield f"        #{miss.depth - 1} {miss.place}: {miss.instruction}"
        yield f"        expected {miss.expected}; came {miss.found or 'nothing'}; end {miss.end}"
