"""A slice of the damaged stacks of `make accuracy`, and checks that their judge can be trusted."""

import random
import re

import pytest

from accuracy import damaged, replay, report, sampling
from accuracy.case import make_case
from accuracy.damage import FEWEST_WORDS, MOST_WORDS, Screen, Vandal
from accuracy.damaged import COMPLETE, NO_CALL, UNMARKED, DamageScore, Failure
from accuracy.shadow import flatten
from accuracy.tour import Tour
from accuracy.verdicts import Frame, Stack
from harness import FARSTACK

SLICE = [
    ("arm", "streams", "gcc", "O2", "nofp"),
    ("aarch64", "heap", "clang", "O2", "fp"),
    ("ppc", "numbers", "gcc", "Os", "nofp"),
]
CHANCE = 2  # faults that so few stacks may have above a cap, though all together meet it


@pytest.mark.parametrize("build", SLICE, ids="-".join)
def test_slice_meets_the_caps(stubs, server, build):
    # A sanitized farstack gives the same stacks, so there a few are enough to look for faults.
    count = 50 if b"__asan_init" in FARSTACK.read_bytes() else 500
    scores = damaged.score_farstack(make_case(stubs, *build), list(damaged.VARIANTS), count, 0,
                                    server)
    for score in scores.values():
        assert score.kinds.keys() == Vandal.KINDS.keys() and score.total > 0.8 * count
        assert score.right < score.total / 4, "the damage was not seen"
        for fault, cap in damaged.CAPS.items():
            faults = sum(fault in failure.faults for failure in score.failures)
            assert faults <= cap / 100 * score.total + CHANCE, "\n".join(report.failures(score, 3))


@pytest.mark.parametrize("pcs, first_guess, end, faults", [
    ([1, 2, 3], 9, "outermost", []),
    ([1, 2], 9, "corrupt", []),
    ([1, 2], 9, "outermost", [COMPLETE]),
    ([1, 3], 9, "outermost", [UNMARKED]),
    ([1, 70], 9, "corrupt", [UNMARKED]),
    ([1, 70], 1, "noUnwindInfo", []),
    ([1, 70, 80], 1, "outermost", [COMPLETE]),
    ([1, 5], 1, "corrupt", [NO_CALL]),
    ([1, 5], 9, "outermost", [UNMARKED, NO_CALL, COMPLETE]),
])
def test_faults(pcs, first_guess, end, faults):
    stack = Stack([Frame(pc, "cfi", depth >= first_guess) for depth, pc in enumerate(pcs)], end)
    assert damaged.faults_of([1, 2, 3], stack, lambda pc: pc >= 70) == faults


@pytest.mark.parametrize("fault, most", [(UNMARKED, 50), (NO_CALL, 2), (COMPLETE, 5)])
def test_caps(fault, most):
    def shortfalls(count):
        score = DamageScore(failures=[Failure([fault], *[None] * 5)] * count)
        score.kinds["zeros"] = 1000
        return score.shortfalls()

    assert not shortfalls(most) and shortfalls(most + 1)


@pytest.mark.parametrize("build", [SLICE[0], ("mips16", "frames", "gcc", "Os", "nofp")],
                         ids="-".join)
def test_objdump_tells_what_follows_a_call(stubs, build):
    case = make_case(stubs, *build)
    modules = case.load_modules()
    returns = {moment.callers[0] for moment in case.trace.moments if moment.callers}
    others = case.trace.own - returns - case.trace.entries
    for addresses, answer in ((returns, True), (others, False)):
        for address in random.Random(0).sample(sorted(addresses), 10):
            assert damaged.follows_call(modules, address) == answer, case.trace.places[address]


def test_farstack_reads_the_damage_and_the_guest_stays_whole(stubs, server):
    case, screen = make_case(stubs, *SLICE[2]), Screen()
    with Tour(case, ["tables"], server, lambda stub: stubs.relay(stub, screen)) as tour:
        vandal = Vandal(tour, [0x1234], random.Random(0))
        for moment in tour.visit(sampling.plan(case.trace, 5, seed=0, shortest_chain=3)):
            whole = tour.machine()
            for _, address, words in vandal.damages(whole, flatten(moment.callers)):
                assert FEWEST_WORDS <= len(words) <= MOST_WORDS
                screen.show(address, tour.bytes_of(words))
                tour.ask_all("step")
                start = (address - whole.sp) // tour.word_size
                expected = whole.words[:start] + words + whole.words[start + len(words):]
                assert tour.machine() == whole._replace(words=expected[:len(whole.words)])
            screen.show(0, b"")


def test_only_a_return_address_that_is_gone_is_lost(stubs, server):
    """clang lets a function that never returns overwrite its link."""
    case = make_case(stubs, "armel", "exits", "clang", "O2", "nofp")
    lost = set()
    with Tour(case, ["tables"], server) as tour:
        for moment in tour.visit(sampling.plan(case.trace, 60, seed=0)):
            machine, pcs = tour.machine(), [moment.pc, *flatten(moment.callers)]
            lost |= {pc for pc, back in zip(pcs[1:], pcs[2:])
                     if replay.is_gone(case.trace, machine, pc, back)}
    assert lost
    for pc in lost:
        name = case.trace.functions[pc - 1].name
        code = case.guest.tool("objdump", f"--disassemble={name}")
        assert "\tbl\t" in code and not re.search(r"\t(push|st|mov).*\blr\b", code)
