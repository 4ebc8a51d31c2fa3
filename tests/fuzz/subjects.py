"""Seeds for the fuzzers that work on real targets, which these also leave in FOLDER."""

import json
import os
import random
import shutil
import struct

from accuracy.elf import PT_LOAD, Elf
from harness import ROOT, build
from harness.cores import qemu_core
from harness.linux import ARM, Guest
from harness.rtos import PORTS, without_dwarf
from harness.saved import SWITCHERS, save_rtos, unwind_calls
from harness.sweep import new_rig

FOLDER = ROOT / "build" / "subjects"
CHANGE_SIZE, CHANGE_FIRMWARE = 9, 6
# With or without DWARF.
SYSTEMS = [("freertos", "m3", True), ("freertos", "rv64", False), ("freertos", "a15", True),
           ("threadx", "m4-floating", True), ("threadx", "m4-floating", False),
           ("zephyr", "m4-floating", False), ("zephyr", "rv64", True)]


def paths(fuzzer, number):
    FOLDER.mkdir(parents=True, exist_ok=True)
    os.environ["FUZZ_SUBJECTS"] = str(FOLDER)
    return FOLDER / f"{fuzzer}-{number}.core", FOLDER / f"{fuzzer}-{number}.elf"


def changes(count):
    return random.Random(count).randbytes(CHANGE_SIZE * count)


def guest():
    with new_rig() as rig:
        machine, (core, _) = Guest(ARM).start(rig.stubs), paths("guest", 0)
        rig.farstack.run("bt", machine.endpoint, "--stay", "--tasks", "--save", core)
    return [changes(count) for count in (1, 10, 30, 100, 200, 400)]


def offset_in_file(path, address):
    return next(segment.offset + address - segment.address for segment in Elf(path).segments
                if segment.type == PT_LOAD and 0 <= address - segment.address < segment.file_size)


def rtos():
    for number, (system, port, has_dwarf) in enumerate(SYSTEMS):
        core, elf = paths("rtos", number)
        with new_rig() as rig:
            image = save_rtos(rig, system, port, core)
            shutil.copy(image if has_dwarf else without_dwarf(image, rig.folder), elf)
        yield from (bytes([number, count == 3]) + changes(count) for count in (1, 3, 20))
        switcher = PORTS[port].handler if system == "freertos" else SWITCHERS.get((system, port))
        if switcher:
            start = offset_in_file(elf, image.symbol(switcher) & ~1)
            yield bytes([number, 0]) + b"".join(struct.pack("<BII", CHANGE_FIRMWARE, start + at, 0)
                                                for at in range(0, 48, 5))


def client_sessions(expression):
    yield [("hello", {}), ("attach", {"sourceMap": {"/a": "/b"}, "registers": {"r4": "0x10"}}),
           ("threads", {"tasks": True}), ("modules", {}), ("stats", {}), ("targets", {}),
           ("backtrace", {"start": 1, "maxFrames": 9, "locals": True, "print": [expression]}),
           ("evaluate", {"expression": expression, "frame": 2})]
    yield [("attach", {"ram": [{"start": "0x1000", "end": 8192}]}),
           ("backtrace", {"registers": True, "snapshot": True, "followOverflow": True}),
           ("backtrace", {"from": {"pc": "0x10450", "sp": 536875008}, "thread": 1, "tasks": True}),
           ("readMemory", {"address": "0x10000", "length": 64, "device": False}),
           ("$/cancelRequest", {"id": 2}), ("threads", {"process": "init"})]
    yield [("attach", {"arch": "arm"}), ("step", {"by": "over"}), ("interrupt", {}),
           ("resume", {"until": ["main", "kinds.c:68", 16], "faults": True, "timeoutMs": 1}),
           ("profile", {"durationMs": 1, "rate": 5}), ("detach", {"stay": True})]


def editor_sessions(expression, thread):
    start = [("initialize", {"linesStartAt1": False, "pathFormat": "path"}),
             ("attach", {"tasks": True, "stopOnEntry": True}), ("configurationDone", {}),
             ("threads", {})]
    yield [*start, ("stackTrace", {"threadId": thread, "startFrame": 0, "levels": 3}),
           ("scopes", {"frameId": 1}), ("scopes", {"frameId": 3}),
           *(("variables", {"variablesReference": number, "start": 0, "count": 9})
             for number in range(4, 12)),
           ("evaluate", {"expression": expression, "frameId": 2}),
           ("exceptionInfo", {"threadId": thread}), ("disconnect", {"suspendDebuggee": True})]
    yield [("setBreakpoints", {"source": {"path": "kinds.c"},
                               "breakpoints": [{"line": 68, "condition": ""}, {"line": 75}]}),
           *start, ("setFunctionBreakpoints", {"breakpoints": [{"name": "main"}]}),
           ("setInstructionBreakpoints", {"breakpoints": [{"instructionReference": "0x10",
                                                           "offset": -4}]}),
           ("setExceptionBreakpoints", {"filters": ["faults"]}),
           ("next", {"threadId": thread, "granularity": "instruction"}), ("stepIn", {}),
           ("stepOut", {}), ("continue", {}), ("pause", {}), ("source", {})]
    yield [*start, ("evaluate", {"expression": expression}),
           ("variables", {"variablesReference": 1, "filter": "indexed", "start": 1, "count": 2}),
           ("modules", {"startModule": 0, "moduleCount": 2}),
           ("readMemory", {"memoryReference": "0x10000", "offset": -8, "count": 5000})]


def session(head, requests):
    return bytes([head]) + "".join(f"{method} {json.dumps(params)}\n"
                                   for method, params in requests).encode()


def requests():
    programs = [build("values/kinds.c", "thumb", "-static"),
                build("values/objects.cpp", "aarch64", "-static-pie"), None]
    for number, (program, expression) in enumerate(zip(
            programs, ["grid[1]", "storage::shelf.sizes", "pxCurrentTCB"])):
        core, elf = paths("requests", number)
        with new_rig() as rig:
            if program:
                shutil.copy(qemu_core(rig.folder, program), core)
            shutil.copy(program or save_rtos(rig, "freertos", "m3", core), elf)
            thread = rig.farstack.run("bt", core, elf, "--json").json["threads"][0]["id"]
            calls = unwind_calls(rig.farstack.serve().connect(), elf, core)
        for extra in {"maxFrames": 9, "machine": not program}, {"auxv": {"6": 4096, "33": 28672}}:
            yield session(2 * number, [("unwind", {**calls[-1], **extra})])
        yield from (session(2 * number, each) for each in client_sessions(expression))
        yield from (session(2 * number + 1, each) for each in editor_sessions(expression, thread))
