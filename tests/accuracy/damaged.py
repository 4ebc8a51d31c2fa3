"""Judging what farstack says of stacks that are partly overwritten."""

import functools
import random
import re
from collections import Counter, namedtuple
from dataclasses import dataclass, field

from . import sampling
from .damage import Screen, Vandal
from .elf import EM_ARM
from .listing import Listing
from .shadow import flatten
from .tour import Tour, expected_pcs
from .verdicts import FALSE, RIGHT, is_wrongly_complete, judge

# Each is named for the file that farstack is given.
VARIANTS = {"damaged-tables": "tables", "damaged-stripped": "stripped"}

UNMARKED, NO_CALL, COMPLETE = "false certain", "after no call", "wrongly complete"
CAPS = {UNMARKED: 5, NO_CALL: 0.2, COMPLETE: 0.5}  # in percent

SHORTEST_CHAIN = 3
LONGEST_CALL = 8  # bytes, with a delay slot or the instruction that sets the link

Failure = namedtuple("Failure", "faults file damage expected found end")


@dataclass
class DamageScore:
    kinds: Counter = field(default_factory=Counter)
    right: int = 0
    failures: list = field(default_factory=list)

    def add(self, other):
        self.kinds += other.kinds
        self.right += other.right
        self.failures += other.failures

    @property
    def total(self):
        return sum(self.kinds.values())

    def percent(self, fault):
        return 100 * sum(fault in failure.faults for failure in self.failures) / self.total

    def shortfalls(self):
        if not self.total:
            return ["no stack was judged"]
        return [f"{self.percent(fault):.2f}% {fault} is above {cap}%"
                for fault, cap in CAPS.items() if self.percent(fault) > cap]


def follows_call(modules, address):
    """Whether objdump shows a call that would return there."""
    module = Listing(modules, set(), set()).module_at(address - 1)
    if not module:
        return False
    # Without a symbol nothing says where instructions start, or of which set, so all are tried.
    function = module.function_at(address - 1)
    step = {"x86_64": 1, "i386": 1}.get(module.processor.arch, 2)
    starts = ([function.start] if function else
              range(max(address - LONGEST_CALL, module.start), address, step))
    for start in starts:
        for is_thumb in {False, module.elf.machine == EM_ARM}:
            lines = module.objdump(start, address, is_thumb)
            for at in lines:
                kind, size, slot_size, _ = module.classify(lines, at)
                if (kind, address - at) in (("call", size + slot_size), ("link", 8)):
                    return True
    return False


def faults_of(expected, stack, is_after_call):
    """What is untrue in a Stack. A stack that is cut short, and says so, has no fault."""
    verdict, depth = judge(expected, stack.frames)
    if depth == 0:
        raise RuntimeError(f"the guest left its trace before {expected[0]:#x}")
    if verdict == RIGHT:
        return []
    pcs = [frame.pc for frame in stack.frames]
    return ([UNMARKED] * (verdict == FALSE) +
            [NO_CALL] * any(pc not in expected and not is_after_call(pc) for pc in pcs[depth:]) +
            [COMPLETE] * is_wrongly_complete(expected, stack))


def function_pointers(case, program):
    """As C has them: with the Thumb bit, or to a descriptor."""
    symbols = re.findall(r": (\w+) +\w+ FUNC .* \d+ \S+$", case.guest.tool("readelf", "-sW"), re.M)
    return sorted({int(value, 16) + program.bias for value in symbols})


def score_farstack(case, variants, budget, seed, server):
    """{variant: DamageScore}, of up to `budget` stacks each."""
    modules = case.load_modules()
    describe = Listing(modules, set(), set()).describe
    is_after_call = functools.cache(functools.partial(follows_call, modules))
    samples = sampling.plan(case.trace, budget // len(Vandal.KINDS), seed,
                            shortest_chain=SHORTEST_CHAIN)
    scores = {variant: DamageScore() for variant in variants}
    screens = []

    def screened(stub):
        screens.append(Screen())
        return case.stubs.relay(stub, screens[-1])

    def show(address, data):
        for screen in screens:
            screen.show(address, data)

    def note(variant, expected, damage, stack):
        score = scores[variant]
        score.kinds[damage.kind] += 1
        score.right += judge(expected, stack.frames)[0] == RIGHT
        if faults := faults_of(expected, stack, is_after_call):
            found = [f"{describe(frame.pc)} ({frame.method}{', guess' * frame.is_guess})"
                     for frame in stack.frames]
            score.failures.append(Failure(faults, case.file(VARIANTS[variant]), damage,
                                          list(map(describe, expected)), found, stack.end))

    with Tour(case, [VARIANTS[variant] for variant in variants], server, screened) as tour:
        vandal = Vandal(tour, function_pointers(case, modules[0]), random.Random(seed))
        for moment in tour.visit(samples):
            if len({result["threads"][0]["frames"][0]["sp"]
                    for result in tour.ask_all("backtrace", maxFrames=1)}) > 1:
                raise RuntimeError("this QEMU puts the stack at another address in each run")
            for damage in vandal.damages(tour.machine(), flatten(moment.callers)):
                show(damage.address, tour.bytes_of(damage.words))
                tour.ask_all("step")
                for variant, stack in zip(variants, tour.stacks(moment)):
                    note(variant, expected_pcs(moment), damage, stack)
            show(0, b"")
    return scores
