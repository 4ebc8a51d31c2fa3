"""Comparing a stack with the truth, and counting the outcomes."""

from collections import Counter, namedtuple
from dataclasses import dataclass, field

RIGHT, SHORT, GUESSED, FALSE = "right", "cut short", "false guess", "false certain"
DOUBTED, LOST, FALSE_END = "doubted", "lost", "false end"

Frame = namedtuple("Frame", "pc method is_guess")
# `is_lost`: the return address where it is cut short or first guesses is nowhere in the machine.
Stack = namedtuple("Stack", "frames end is_lost", defaults=[False])
# `depth` is the number of frames that were right.
Miss = namedtuple("Miss", "file verdict depth function place instruction expected found end")


def physical(thread):
    """The Stack of a thread in a `backtrace` result."""
    return Stack([Frame(int(frame["pc"], 16), frame.get("method"), frame.get("guess", False))
                  for frame in thread["frames"] if frame["kind"] not in ("inline", "tailcall")],
                 thread["end"]["reason"])


def judge(expected, frames):
    """(verdict, the number of right frames). What follows a true main is not looked at."""
    for depth, (pc, frame) in enumerate(zip(expected, frames)):
        if frame.pc != pc:
            # After a dropped or a surplus frame, true ones may follow.
            is_marked = frame.is_guess and all(later.is_guess or later.pc in expected
                                               for later in frames[depth:len(expected)])
            return (GUESSED if is_marked else FALSE), depth
    return (RIGHT, len(expected)) if len(frames) >= len(expected) else (SHORT, len(frames))


def judge_marks(expected, frames):
    """The same, but a right stack with a guess is DOUBTED, at the depth of the first."""
    verdict, depth = judge(expected, frames)
    marks = [frame.is_guess for frame in frames[:depth]]
    if verdict == RIGHT and any(marks):
        return DOUBTED, max(marks.index(True), 1)
    return verdict, depth


def is_wrongly_complete(expected, stack):
    return stack.end == "outermost" and all(frame.pc != expected[-1] for frame in stack.frames)


@dataclass
class Score:
    verdicts: Counter = field(default_factory=Counter)
    doubted: int = 0  # right, though marked as a guess
    lost: int = 0  # cut short or rightly guessed, since the truth is gone
    excused: int = 0  # those of them that are cut short
    false_ends: int = 0
    misses: list = field(default_factory=list)

    def note(self, verdict, stack, has_false_end):
        self.false_ends += has_false_end
        self.verdicts[RIGHT if verdict == DOUBTED else verdict] += 1
        self.doubted += verdict == DOUBTED and not stack.is_lost
        self.lost += stack.is_lost
        self.excused += verdict == SHORT and stack.is_lost

    def add(self, other):
        self.verdicts += other.verdicts
        self.doubted += other.doubted
        self.lost += other.lost
        self.excused += other.excused
        self.false_ends += other.false_ends
        self.misses += other.misses

    @property
    def total(self):
        return sum(self.verdicts.values())

    def percent(self, *verdicts):
        return 100 * sum(self.verdicts[verdict] for verdict in verdicts) / self.total


def shortfalls(score, processor, variant):
    """How a score fails the figures that farstack promises, if it does."""
    least_right = {"tables": 98.5 if processor == "i386" else 99.5, "symbols": 99,
                   "stripped": 95}[variant]
    most_false = 1 if variant == "stripped" else 0.2
    if not score.total:
        return ["no stack was judged"]
    right = 100 * score.verdicts[RIGHT] / max(score.total - score.excused, 1)
    caps = [("false", score.percent(GUESSED, FALSE), most_false),
            (FALSE, score.percent(FALSE), 0.02),
            (DOUBTED, 100 * score.doubted / score.total, 0.5 if variant == "tables" else 100),
            (LOST, 100 * score.lost / score.total, 5)]
    return ([f"{right:.2f}% right is below {least_right}%"] * (right < least_right) +
            [f"{share:.2f}% {name} is above {cap}%" for name, share, cap in caps if share > cap])
