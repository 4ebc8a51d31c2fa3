"""FreeRTOS, stopped anywhere: no task may show a false frame unmarked.

FARSTACK_STOPS gives the number of random stops on each port.
"""

import os
import random
import re

import pytest

from harness.rtos import PORTS, build_freertos, by_task, tell

STOPS = int(os.environ.get("FARSTACK_STOPS", 12))
ROOTS = {"worker_0": "worker_0", "worker_1": "worker_1", "worker_2": "worker_2",
         "ticker": "ticker", "IDLE": "prvIdleTask"}
EXITS = {"prvTaskExitError", "task_has_returned"}
PLACES = [None, "produce", "consume"]


class Calls:
    """Which function can be whose caller, by objdump."""

    def __init__(self, guest):
        self.calls, self.jumps = {}, {}
        for line in guest.tool("objdump", "-d", "--no-show-raw-insn").splitlines():
            if label := re.fullmatch(r"\w+ <(.+)>:", line):
                function = label[1]
            elif branch := re.match(r" *\w+:\t([bjc]\S*)\t.*<([^+>]+)>$", line):
                is_call = branch[1] in ("bl", "blx", "jal", "jalr")
                (self.calls if is_call else self.jumps).setdefault(function, set()).add(branch[2])

    def callees(self, caller):
        found = set(self.calls.get(caller, ()))
        while (more := set().union(*(self.jumps.get(name, ()) for name in found))) - found:
            found |= more
        return found


def own_frames(thread):
    """The symbols of the task's own frames that are shown as certain, and whether that is all."""
    frames = [frame for frame in thread["frames"] if frame["kind"] in ("call", "exception")]
    while boundaries := [i for i, frame in enumerate(frames) if frame["kind"] == "exception"]:
        frames = frames[boundaries[-1] + 1:]
    sure = [frame["symbol"] for frame in frames if not frame.get("guess")]
    return sure, len(sure) == len(frames) and thread["end"]["reason"] == "outermost"


def check_task(name, thread, place, calls):
    """Gives whether its stack is whole."""
    symbols, is_whole = own_frames(thread)
    symbols = symbols[:-1] if symbols and symbols[-1] in EXITS else symbols
    assert not set(symbols) & (set(ROOTS.values()) - {ROOTS[name]}), thread
    assert not is_whole or symbols[-1] == ROOTS[name], thread
    for callee, caller in zip(symbols, symbols[1:]):
        assert callee in calls.callees(caller) or caller.endswith("_handler"), thread
    if place:
        assert not set(symbols) & (set(PLACES) - {place}), thread
        assert not is_whole or place in symbols, thread
    return is_whole


class Judge:
    def __init__(self, client, guest):
        self.client, self.calls, self.places = client, Calls(guest), guest.symbol("places")
        self.stacks = self.whole = 0

    def look(self):
        result = self.client.call("backtrace", tasks=True)
        memory = self.client.call("readMemory", address=self.places, length=12)
        places = bytes.fromhex(memory["data"])
        tasks = by_task(result)
        assert set(tasks) == set(ROOTS) or result["warnings"]
        assert len(tasks) == len(result["threads"]) >= len(ROOTS) - 1 and "deadlocks" not in result
        for name, thread in tasks.items():
            assert not thread["task"]["stack"].get("overflowed"), thread
            place = PLACES[places[4 * int(name[-1])]] if name.startswith("worker") else None
            self.stacks += 1
            self.whole += check_task(name, thread, place, self.calls)
        return result["threads"][0]


def start(client, stubs, port):
    guest = build_freertos(port)
    client.attach(tell(stubs, guest, port, "busy"), guest)
    return Judge(client, guest)


@pytest.mark.parametrize("port", PORTS)
def test_random_stops(client, stubs, port):
    """An emulator stops by itself only between blocks of code, so steps follow."""
    judge = start(client, stubs, port)
    choices = random.Random(port)
    for _ in range(STOPS):
        place = choices.choice([None, PORTS[port].handler, "xTaskIncrementTick", "uxListRemove",
                                "vListInsertEnd", "produce", "consume"])
        client.call("resume", wait=True, **({"until": place} if place else {"timeoutMs": 1}))
        for _ in range(choices.randrange(30)):
            client.call("step")
        judge.look()
    print(f"{port}: {judge.whole} of {judge.stacks} stacks are whole")
    assert judge.whole >= 0.75 * judge.stacks


@pytest.mark.parametrize("port", ["m3", "m4-mpu", "a15", "rv32"] if STOPS < 100 else PORTS)
def test_each_instruction_of_a_switch(client, stubs, port):
    judge = start(client, stubs, port)
    client.call("resume", until="produce", wait=True)
    client.call("resume", until=PORTS[port].handler, wait=True)
    while PORTS[port].handler in [frame.get("symbol") for frame in judge.look()["frames"]]:
        client.call("step")
    assert judge.stacks > 40 * len(ROOTS)
