"""Bringing a guest to each sample, and judging the stack that a debugger finds there."""

import json
import os
import re
import subprocess
from pathlib import Path

from harness import TIMEOUT

from .tour import Tour, expected_pcs, holds
from .verdicts import (DOUBTED, FALSE_END, LOST, RIGHT, SHORT, Frame, Miss, Score, Stack,
                       is_wrongly_complete, judge_marks)

USES_LINK = re.compile(r"\b(ra|lr|x30)\b|mflr|%r14")


def is_gone(trace, machine, pc, return_address):
    """Whether the machine no longer holds the return address of the frame at `pc`.

    After a call that ends its function, the address also points to the next function, and a copy
    may be such a pointer. Then the frame's function must have run without ever using its link.
    """
    if not holds(machine, return_address):
        return True
    function = trace.functions.get(pc - 1)
    users = [address for address, text in trace.instructions.items()
             if USES_LINK.search(text) and not text.startswith(("jal", "bal"))]
    return bool(function and users and return_address in trace.entries and
                not any(function.start <= address < function.end for address in users))


def ask_farstack(case, variants, samples, server):
    """Yields a Stack for each variant at each sample."""
    def with_excuse(stack, expected):
        verdict, depth = judge_marks(expected, stack.frames)
        return stack._replace(is_lost=verdict in (SHORT, DOUBTED) and
                              is_gone(case.trace, tour.machine(), *expected[depth - 1:depth + 1]))

    with Tour(case, variants, server) as tour:
        for moment in tour.visit(samples):
            yield [with_excuse(stack, expected_pcs(moment)) for stack in tour.stacks(moment)]


def ask_gdb(case, variant, samples):
    """A Stack for each sample."""
    route, answers = case.stubs.folder / "route.json", case.stubs.folder / "answers.json"
    with case.running() as stub:
        route.write_text(json.dumps({
            "file": str(case.file(variant)), "sysroot": str(case.sysroot(variant)),
            "socket": stub.endpoint.removeprefix("unix:"), "answers": str(answers),
            "samples": [(moves, len(expected_pcs(moment))) for moment, moves in samples]}))
        answers.unlink(missing_ok=True)
        result = subprocess.run(
            ["gdb-multiarch", "-batch", "-nx", "-x", Path(__file__).with_name("in_gdb.py")],
            env={**os.environ, "ROUTE": route}, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
            text=True, timeout=TIMEOUT + len(samples))
    if not answers.exists():
        raise RuntimeError(f"GDB failed: {result.stderr[-500:]}")
    return [Stack([Frame(pc, "gdb", False) for pc in pcs], "")
            for pcs in json.loads(answers.read_text())]


def describe_miss(case, variant, expected, stack, verdict, depth):
    def place(pc):
        return case.trace.places.get(pc, hex(pc))

    # The fault lies with the last frame that was right.
    pc = expected[depth - 1]
    where = case.trace.instructions[pc] if depth == 1 else f"stopped at {place(expected[0])}"
    return Miss(case.file(variant), verdict, depth, place(pc).split()[-1].partition("+")[0],
                place(pc), where, place(expected[depth]),
                " < ".join(f"{place(frame.pc)} ({frame.method}{', guess' * frame.is_guess})"
                           for frame in stack.frames[depth:depth + 2]), stack.end)


def score(case, variant, samples, stacks):
    result = Score()
    for (moment, _), stack in zip(samples, stacks, strict=True):
        expected = expected_pcs(moment)
        verdict, depth = judge_marks(expected, stack.frames)
        if stack.frames[0].pc != expected[0]:
            raise RuntimeError(f"the guest left its trace before {case.trace.places[moment.pc]}")
        has_false_end = is_wrongly_complete(expected, stack) or (
            stack.end == "corrupt" and verdict not in (RIGHT, DOUBTED))
        result.note(verdict, stack, has_false_end)
        if verdict != RIGHT:
            verdict = FALSE_END if has_false_end else LOST if stack.is_lost else verdict
            result.misses.append(describe_miss(case, variant, expected, stack, verdict, depth))
    return result


def score_farstack(case, variants, samples, server):
    """{variant: Score}"""
    answers = list(ask_farstack(case, variants, samples, server))
    return {variant: score(case, variant, samples, [stacks[column] for stacks in answers])
            for column, variant in enumerate(variants)}


def score_gdb(case, variants, samples):
    return {variant: score(case, variant, samples, ask_gdb(case, variant, samples))
            for variant in variants}
