"""A slice of `make accuracy`, and checks that its judge can be trusted."""

import subprocess

import pytest

from accuracy import replay, sampling
from accuracy.case import make_case
from accuracy.elf import PT_LOAD, Elf
from accuracy.variants import TABLES
from accuracy.verdicts import (DOUBTED, FALSE, GUESSED, RIGHT, SHORT, Frame, Score, Stack, judge,
                               shortfalls)
from harness import FARSTACK, ROOT, TIMEOUT

# Each is one build, and between them they use both compilers, every level, and libc.
SLICE = [
    ("thumb", "heap", "gcc", "O2", "nofp"),
    ("arm", "frames", "clang", "Os", "fp"),
    ("aarch64-pac", "escapes", "gcc", "O2", "fp"),
    ("ppc", "exits", "gcc", "Os", "nofp"),
    ("ppc64le", "linked", "gcc", "O2", "nofp"),
    ("x86_64", "probes", "clang", "O2", "nofp"),
    ("i386", "frames", "gcc", "O2", "nofp"),
    ("riscv64", "heap", "gcc", "Os", "nofp"),
    ("s390x", "dispatch", "gcc", "O0", "fp"),
    ("mips", "exits", "gcc", "O2", "nofp"),
]


def run_judge(*options):
    return subprocess.run([ROOT / "tests" / "accuracy" / "run", "--jobs=1", *options],
                          capture_output=True, text=True, timeout=5 * TIMEOUT)


@pytest.mark.parametrize("build", SLICE, ids="-".join)
def test_slice_meets_the_figures(build):
    # A sanitized farstack gives the same stacks, so there a few are enough to look for faults.
    steps = 20 if b"__asan_init" in FARSTACK.read_bytes() else 200
    options = [word for pair in zip(("-p", "-g", "-c", "-l", "-f"), build) for word in pair]
    result = run_judge(*options, f"--steps={steps}", "--variant=tables,symbols,stripped")
    assert "Not judged" not in result.stderr, result.stderr
    assert result.stdout.count(f" {steps} ") == 3, result.stdout + result.stderr
    assert result.returncode == 0 or steps < 200, result.stdout


@pytest.mark.parametrize("pcs, first_guess, verdict", [
    ([1, 2, 3], 9, RIGHT),
    ([1, 2, 3, 7], 9, RIGHT),
    ([1, 2, 3], 1, RIGHT),
    ([1, 2], 9, SHORT),
    ([1, 3], 9, FALSE),
    ([1, 7, 2, 3], 9, FALSE),
    ([1, 7, 3], 2, FALSE),
    ([1, 7, 3], 1, GUESSED),
    ([1, 3], 1, GUESSED),
])
def test_verdicts(pcs, first_guess, verdict):
    frames = [Frame(pc, "cfi", depth >= first_guess) for depth, pc in enumerate(pcs)]
    assert judge([1, 2, 3], frames)[0] == verdict


@pytest.mark.parametrize("processor, variant, short, false, passes", [
    ("ppc", "tables", 3, 2, True), ("ppc", "tables", 6, 0, False), ("ppc", "tables", 0, 3, False),
    ("i386", "tables", 15, 0, True), ("i386", "tables", 16, 0, False),
    ("ppc", "symbols", 10, 0, True), ("ppc", "symbols", 11, 0, False),
    ("ppc", "stripped", 40, 10, True), ("ppc", "stripped", 51, 0, False),
    ("ppc", "stripped", 0, 11, False),
])
def test_figures(processor, variant, short, false, passes):
    score = Score()
    score.verdicts.update({RIGHT: 1000 - short - false, SHORT: short, GUESSED: false})
    assert (shortfalls(score, processor, variant) == []) == passes


@pytest.mark.parametrize("variant, verdict, is_lost, most", [
    ("stripped", FALSE, False, 2), ("tables", DOUBTED, False, 50), ("tables", DOUBTED, True, 500),
    ("tables", SHORT, True, 500),
])
def test_caps(variant, verdict, is_lost, most):
    def failures(count):
        score = Score()
        score.verdicts[RIGHT] = 10000 - count
        for _ in range(count):
            score.note(verdict, Stack([], "", is_lost), has_false_end=False)
        return shortfalls(score, "ppc", variant)

    assert not failures(most) and failures(most + 1)


def test_spoilt_stacks_are_counted_as_wrong(stubs, server):
    case = make_case(stubs, *SLICE[5])
    samples = sampling.plan(case.trace, 50, seed=0)
    stacks = [stack for [stack] in replay.ask_farstack(case, ["tables"], samples, server)]

    def count(spoil):
        spoilt = [stack._replace(frames=spoil(*stack.frames)) for stack in stacks]
        return replay.score(case, "tables", samples, spoilt).verdicts

    assert count(lambda *frames: frames) == {RIGHT: 50}
    assert count(lambda top, *rest: [top]) == {SHORT: 50}
    assert count(lambda top, caller, *rest: [top, caller._replace(pc=caller.pc + 1), *rest]) == {
        FALSE: 50}
    assert count(lambda top, *rest: [top, Frame(1, "scan", True), *rest]) == {GUESSED: 50}


@pytest.mark.parametrize("build", [SLICE[0], SLICE[4], SLICE[9]], ids="-".join)
def test_no_table_is_left_in_a_variant(stubs, build):
    case = make_case(stubs, *build)
    files = [(case.guest.path, case.file(variant)) for variant in ("symbols", "stripped")]
    if case.build.program.is_dynamic:
        files.append([case.sysroot(name) / "lib/libc.so.6" for name in ("tables", "stripped")])
    for whole, reduced in (map(Elf, pair) for pair in files):
        tables = [section for section in whole.sections
                  if TABLES.fullmatch(section.name) and section.size > 32]
        assert tables
        for table in tables:
            assert whole.data[table.offset:table.offset + table.size] not in reduced.data
            assert not any(segment.type != PT_LOAD and segment.size and
                           segment.address == table.address for segment in reduced.segments)
        listed = subprocess.run(["readelf", "-SlW", reduced.path], capture_output=True, text=True)
        assert ".text" in listed.stdout
        for word in ("eh_frame", "EH_FRAME", "EXIDX", ".ARM.ex", ".pdr", ".debug_"):
            assert word not in listed.stdout
        assert (".symtab" in listed.stdout) == (reduced.path == case.file("symbols"))
