"""Which moments of a trace are judged, and how a guest is brought to each."""

import random
from collections import namedtuple

from .shadow import KERNEL_HELPERS, flatten

# `moves` lead there from the sample before: None is a step, and an address a run to that place.
Sample = namedtuple("Sample", "moment moves")


def candidates(trace, every_visit, shortest_chain):
    """The indexes of the moments in the program's own code, and of those in libraries."""
    own, library, seen = [], [], set()
    for index, (pc, callers, *_) in enumerate(trace.moments):
        if (callers and (every_visit or (pc, callers[0]) not in seen) and
                len(flatten(callers)) + 1 >= shortest_chain):
            seen.add((pc, callers[0]))
            (own if pc in trace.own else library).append(index)
    return own, library


def choose(trace, budget, seed, every_visit, shortest_chain):
    own, library = candidates(trace, every_visit, shortest_chain)
    if every_visit:
        own, library = [], own + library
    dice = random.Random(seed)
    own = dice.sample(own, min(len(own), max(budget // 2, budget - len(library))))
    return sorted(own + dice.sample(library, min(len(library), budget - len(own))))


def moves_between(moments, start, goal):
    """A breakpoint stops at the first visit, so a later visit takes several moves."""
    while start < goal:
        seen, furthest = {moments[start].pc}, start + 1
        for index in range(start + 1, goal + 1):
            pc = moments[index].pc
            seen.add(moments[index - 1].delay_slot)
            if pc not in seen and pc not in KERNEL_HELPERS:
                seen.add(pc)
                furthest = index
        yield None if furthest == start + 1 and moments[start].can_step else moments[furthest].pc
        start = furthest


def plan(trace, budget, seed, every_visit=False, shortest_chain=2):
    """Up to `budget` samples, for a guest that stands at its first instruction.

    In main itself there is no caller to find, so a chain has two frames at least.
    """
    samples, position, moves = [], 0, [trace.moments[0].pc]
    for index in choose(trace, budget, seed, every_visit, shortest_chain):
        moves += moves_between(trace.moments, position, index)
        samples.append(Sample(trace.moments[index], moves))
        position, moves = index, []
    return samples
