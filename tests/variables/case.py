"""One build of one program: what it records, and what farstack and GDB say at its instructions."""

import collections
import json
import os
import re
import subprocess
from pathlib import Path

from accuracy.client import BatchClient
from harness import TIMEOUT, build
from harness.settings import GUEST_CACHE, qemu

from .program import Program

NAMED = {"false": 0, "true": 1, "IDLE": 0, "BUSY": 1, "DONE": 2, "LOST": 3}
CHARACTER = re.compile(r" '(\\.|[^\\'])+'")
STEP_LIMIT = 20000

Verdict = collections.namedtuple("Verdict", "is_right shown")


def scalar(text):
    """A number; None for what is not shown; or else the text, which is never right."""
    if text.startswith("<") and "incomplete" not in text:
        return None
    if place := re.fullmatch(r"0x\w+ <table(?:\+(\d+))?>", text):
        return int(place[1] or 0)
    try:
        return int(text)
    except ValueError:
        try:
            return NAMED[text] if text in NAMED else float(text.partition("(")[0])
        except ValueError:
            return text


def scalars(text, variable):
    """Those of a value as either tool spells it."""
    types = [type_ for _, type_ in variable.parts()]
    parts = re.sub(r"<(?!table)[^>]*>", "<>", CHARACTER.sub("", text or "<>")).strip("{}")
    parts = [scalar(part.rpartition(" = ")[2]) for part in parts.split(", ")]
    if len(parts) != len(types):
        return [None if parts == [None] else text] * len(types)
    # The fewest digits that tell a float from its neighbours may not be all of its value.
    return [round(part * 4) / 4 if type_ == "float" and isinstance(part, float) and
            abs(part) < 1e6 and abs(part * 4 - round(part * 4)) < 0.01 else part
            for part, type_ in zip(parts, types)]


class Case:
    def __init__(self, processor, compiler, level, seed=0, flags=(), size=16):
        self.name = f"{processor} {compiler} {level}"
        self.level = level
        self.program = Program(f"{self.name} {seed}", size)
        folder = GUEST_CACHE / "variables" / f"{processor}-{compiler}{level}-{seed}-{size}"
        folder.mkdir(parents=True, exist_ok=True)
        for name, records in ("plain.c", False), ("recorder.c", True):
            own = folder / f"{name}.{os.getpid()}"
            own.write_text(self.program.source(records))
            own.rename(folder / name)
        self.guest = build(folder / "plain.c", processor, "-static", "-w", "-Wno-psabi", level,
                           *flags, compiler=compiler)
        recorder = build(folder / "recorder.c", processor, "-static", "-w", "-Wno-psabi", "-O0",
                         "-g0")
        printed = subprocess.run([qemu(f"qemu-{recorder.processor.arch}"), recorder], text=True,
                                 stdout=subprocess.PIPE, timeout=TIMEOUT).stdout
        self.truth = {(function, int(depth), name): list(map(scalar, parts))
                      for function, depth, name, *parts in map(str.split, printed.splitlines())}

    def judge(self, frames):
        """{(function, depth, variable, part): a Verdict} for all that is shown and set.

        `frames` are (function, line, {variable: text}), innermost first.
        """
        verdicts, depths = {}, collections.Counter()
        for number, (function, line, values) in reversed(list(enumerate(frames))):
            known = self.program.functions.get(function)
            depth = depths[function]
            depths[function] += 1
            for name, text in values.items() if known else ():
                variable, truth = known.variables[name], self.truth.get((function, depth, name))
                may_be_unset = variable.line and (
                    not line or line <= variable.line or
                    (variable.escapes and self.level != "-O0"))
                for index, part in enumerate(scalars(text, variable)):
                    is_right = bool(truth) and part == truth[index]
                    if part is not None and (is_right or not may_be_unset):
                        verdicts[function, depth, name, index] = Verdict(is_right, part)
        return verdicts

    def ours(self, stubs, server):
        """(pc, frames) at each instruction from run() to its return."""
        stops = []
        with BatchClient(server) as client:
            def call(method, **params):
                return client.call_each(method, [params])[0]
            call("attach", endpoint=stubs.qemu_user(self.guest).endpoint, elf=[self.guest],
                 allowWrites=self.guest.processor.needs_writes)
            call("resume", until="run", wait=True)
            while len(stops) < STEP_LIMIT:
                frames = call("backtrace", locals=True)["threads"][0]["frames"]
                if frames[0].get("function") == "main":
                    break
                stops.append((int(frames[0]["pc"], 16), [
                    (frame["function"], frame.get("line"),
                     {value["name"]: value.get("value")
                      for value in frame["arguments"] + frame["locals"]})
                    for frame in frames if "locals" in frame and not frame.get("guess")]))
                call("step")
            call("detach")
        return stops

    def gdbs(self, stubs, start, steps):
        """{step: (pc, frames)} for at least these. The answers are kept beside the guest."""
        kept, answers = self.guest.path.with_name("gdb.json"), stubs.folder / "answers"
        known = json.loads(kept.read_text()) if kept.exists() else {}
        if steps := [step for step in steps if str(step) not in known]:
            route = stubs.folder / "route"
            route.write_text(json.dumps({
                "file": str(self.guest), "start": start, "steps": steps,
                "answers": str(answers),
                "socket": stubs.qemu_user(self.guest).endpoint.removeprefix("unix:")}))
            done = subprocess.run(
                ["gdb-multiarch", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-x",
                 Path(__file__).with_name("in_gdb.py")], env={**os.environ, "ROUTE": str(route)},
                capture_output=True, text=True)
            assert answers.exists(), done.stdout + done.stderr
            known.update(json.loads(answers.read_text()))
            kept.write_text(json.dumps(known))
        return {int(step): stop for step, stop in known.items()}
