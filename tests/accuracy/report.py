"""The table, and the list of the worst addresses."""

import os
from collections import Counter, defaultdict

from .damaged import CAPS
from .verdicts import DOUBTED, FALSE, FALSE_END, GUESSED, LOST, RIGHT, SHORT, shortfalls

SEVERITY = {FALSE: 100, FALSE_END: 50, GUESSED: 20, SHORT: 10, DOUBTED: 1, LOST: 1}


def tabulate(columns, rows):
    """Each row is (processor, variant, the number of stacks, shares, shortfalls)."""
    widths = [max(len(name), 7) for name in columns]
    lines = [("processor", "variant", columns, [])] * bool(rows)
    lines += [(processor, variant, [total, *(f"{share:.2f}%" for share in shares)], failed)
              for processor, variant, total, shares, failed in rows]
    variant_width = max((len(line[1]) for line in lines), default=0)
    for processor, variant, cells, failed in lines:
        yield (f"{processor:12} {variant:{variant_width}}" +
               "".join(f"  {cell:>{width}}" for cell, width in zip(cells, widths)) +
               f"  FAIL: {'; '.join(failed)}" * bool(failed))


def table(scores, gdb_scores):
    """Both are {(processor, variant): Score}."""
    def shares(row, score):
        yield from map(score.percent, (RIGHT, SHORT, GUESSED, FALSE))
        yield from (100 * count / score.total
                    for count in (score.doubted, score.lost, score.false_ends))
        if row in gdb_scores:
            yield gdb_scores[row].percent(RIGHT)

    return tabulate(["stacks", RIGHT, SHORT, GUESSED, FALSE, DOUBTED, LOST, FALSE_END,
                     *["GDB right"] * bool(gdb_scores)],
                    [(*row, score.total, shares(row, score), shortfalls(score, *row))
                     for row, score in scores.items() if score.total])


def damage_table(scores):
    """`scores` is {(processor, variant): DamageScore}."""
    return tabulate(["stacks", RIGHT, *CAPS],
                    [(*row, score.total,
                      [100 * score.right / score.total, *map(score.percent, CAPS)],
                      score.shortfalls()) for row, score in scores.items() if score.total])


def failures(score, count):
    """Examples of each fault in a DamageScore."""
    for fault in CAPS:
        chosen = [failure for failure in score.failures if fault in failure.faults]
        if chosen:
            kinds = Counter(failure.damage.kind for failure in chosen).most_common()
            yield f"{len(chosen):5} {fault}: " + ", ".join(f"{n} {kind}" for kind, n in kinds)
        for _, file, damage, expected, found, end in chosen[:count]:
            yield (f"        {len(damage.words)} words of {damage.kind} at {damage.address:#x} "
                   f"in {os.path.relpath(file)}")
            yield f"          expected {' < '.join(expected)}"
            yield f"          came     {' < '.join(found)}; end {end}"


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
