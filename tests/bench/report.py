"""The table of figures, printed a row at a time."""

from dataclasses import dataclass


@dataclass
class Row:
    measure: str
    ours: str
    others: str = ""
    ratio: str = ""
    goal: str = ""
    holds: bool = None  # None where there is no goal


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"


def size(mebibytes):
    return f"{mebibytes:.1f} MiB"


def count(number):
    return f"{number:,.0f}"


def compare(measure, figures, spell, factor=None, limit=None):
    """`figures` has ours, then its rival's, then any others; None stands for a tool that failed.

    The goal is to be `factor` times lower than the rival, or not to exceed `limit`.
    """
    (_, ours), *others = figures.items()
    texts = [f"{name} {'fails' if figure is None else spell(figure)}" for name, figure in others]
    row = Row(measure, "fails" if ours is None else spell(ours), ", ".join(texts))
    rival = others[0][1] if others else None
    is_comparable = None not in (ours, rival)
    if is_comparable:
        row.ratio = f"{rival / ours:.1f}×" if ours > 0 else "in noise"
    if factor:
        row.goal, row.holds = f"≥ {factor}×", is_comparable and ours * factor <= rival
    elif limit:
        row.goal, row.holds = f"≤ {spell(limit)}", ours is not None and ours <= limit
    return row


class Table:
    HEADINGS = ("Measure", "farstack", "Others", "Ratio", "Goal", "Holds")
    WIDTHS = (26, 22, 32, 8, 11, 5)

    def __init__(self, is_markdown):
        self.is_markdown = is_markdown
        self.misses = 0
        self.put("Case", self.HEADINGS)
        if is_markdown:
            print("|---" * (len(self.HEADINGS) + 1) + "|")

    def put(self, case, cells):
        if self.is_markdown:
            print("|", " | ".join([case, *cells]), "|", flush=True)
        else:
            print(" ", *map(str.ljust, cells, self.WIDTHS), flush=True)

    def add(self, case, rows):
        if not self.is_markdown:
            print(case, flush=True)
        for number, row in enumerate(rows):
            self.misses += row.holds is False
            verdict = {True: "yes", False: "NO", None: ""}[row.holds]
            self.put("" if number else case,
                     (row.measure, row.ours, row.others, row.ratio, row.goal, verdict))
