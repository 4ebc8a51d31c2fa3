"""Flame graphs that are larger than a test has time to sample."""

import json
import subprocess

from .settings import TOOLS

# Towers, their depth and the number of functions: each has 40,000 boxes.
SHAPES = [(2000, 20, 40000), (400, 100, 5000), (40, 1000, 50)]


def large_graph(folder, towers, depth, functions):
    """Stacks that share only main. The first is hot, and each of the others has one sample."""
    names = ["main", "hot_leaf", *(f"function_{number}" for number in range(functions))]
    stacks = [{"count": 1, "frames": [0, 2 + tower, *(
        2 + (tower * depth + level) % functions for level in range(1, depth))]}
        for tower in range(towers)]
    stacks[0] = {"count": towers - 1, "frames": [*stacks[0]["frames"], 1]}
    profile = {"samples": 2 * towers - 2, "durationMs": 1e3, "haltedMs": 1, "samplingMs": 1,
               "frames": [{"name": name, "kind": "call", "module": "large", "file": "large.c"}
                          for name in names], "stacks": stacks}
    with open(folder / "large.svg", "wb") as svg:
        subprocess.run([TOOLS / "draw_profile"], input=json.dumps(profile).encode(), stdout=svg,
                       check=True)
    return folder / "large.svg"


def read_folded(path):
    pairs = (line.rsplit(" ", 1) for line in path.read_text().splitlines())
    return {stack: int(count) for stack, count in pairs}


def count_with(stacks, function):
    """The samples, of those that read_folded() gave, that have the function anywhere."""
    return sum(seen for stack, seen in stacks.items() if function in stack.split(";"))
