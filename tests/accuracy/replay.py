"""Bringing a guest to each sample, and judging the stack that a debugger finds there."""

import contextlib
import functools
import json
import os
import re
import subprocess
from pathlib import Path

from harness import TIMEOUT

from .client import BatchClient
from .shadow import flatten
from .verdicts import RIGHT, SHORT, Frame, Miss, Score, Stack, judge, physical

SAVES_LINK = re.compile(r"\t(s[wd]|push|st\w*|mov|mv)\b.*\b(ra|lr|x30)\b|mflr|stmg|jal\tt0")
SPARE_FRAMES = 64  # for inlined calls, and for what lies beyond main


def expected_pcs(moment):
    return [moment.pc, *flatten(moment.callers)]


def ask_farstack(case, variants, samples, server):
    """Yields a Stack for each variant at each sample. The variants' guests move together."""
    def ask_all(method, **params):
        return client.call_each(method, [{"target": target, **params} for target in targets])

    with BatchClient(server) as client, contextlib.ExitStack() as guests:
        targets = [result["target"] for result in client.call_each("attach", [
            {"endpoint": guests.enter_context(case.running()).endpoint,
             "elf": [case.file(variant)], "sysroot": case.sysroot(variant)}
            for variant in variants])]
        for moment, moves in samples:
            for move in moves:
                stops = (ask_all("step") if move is None
                         else ask_all("resume", until=hex(move), wait=True))
                if any(stop["state"] != "stopped" for stop in stops):
                    raise RuntimeError(f"the guest never came to {case.trace.places[moment.pc]}")
            results = ask_all("backtrace", maxFrames=2 * len(expected_pcs(moment)) + SPARE_FRAMES)
            yield [physical(result["threads"][0]) for result in results]
        ask_all("detach")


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


@functools.cache
def never_saves_link(guest, address):
    """Whether objdump shows a function of a static program there, which calls without doing so."""
    with_link = guest.processor.arch not in ("x86_64", "i386")
    symbols = map(str.split, guest.tool("nm", "--print-size", "--defined-only").splitlines())
    for start, size in ((int(row[0], 16) & ~1, int(row[1], 16)) for row in symbols if row[3:]):
        if with_link and start <= address < start + size:
            return not SAVES_LINK.search(guest.tool(
                "objdump", "-d", f"--start-address={start}", f"--stop-address={start + size}"))
    return False


def score(case, variant, samples, stacks):
    result = Score()
    for (moment, _), stack in zip(samples, stacks, strict=True):
        expected = expected_pcs(moment)
        verdict, depth = judge(expected, stack.frames)
        if depth == 0:
            raise RuntimeError(f"the guest left its trace before {case.trace.places[moment.pc]}")
        result.verdicts[verdict] += 1
        if verdict == RIGHT:
            result.doubted += any(frame.is_guess for frame in stack.frames[:depth])
        else:
            result.lost += verdict == SHORT and depth > 1 and never_saves_link(
                case.guest, expected[depth - 1] - 1)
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
