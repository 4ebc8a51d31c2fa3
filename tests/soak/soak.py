"""`make soak`: many clients ask one server about real QEMU targets that are killed and restarted.

Every answer must be right or a clear error, and the server's memory and descriptors stay level.
"""

import asyncio
import collections
import contextlib
import json
import os
import random
import statistics
import threading
import time

from harness import PROCESSORS, TIMEOUT, build, build_bare, chain, wait_for
from harness.processes import Processes
from harness.scenes import DEEP
from harness.stubs import Stubs

SECONDS = float(os.environ.get("SOAK_SECONDS", 600))
CLIENTS, TARGETS = 200, 16
PAUSE_SECONDS = 2  # between a client's requests, on average
KILL_SECONDS = 1.5  # between the deaths of targets
WARM_SECONDS = 120  # in a shorter run, memory is still filling in the second quarter
# What a client may hear of a target that was killed, and of no other.
LOSS = {"disconnected", "noTarget"}


class Slot:
    """A target that is started again and again. Every other one is a running machine."""

    def __init__(self, number, folder):
        self.folder = folder
        self.is_machine = number % 2 == 0
        if self.is_machine:
            self.guest = build_bare("bare.c", "arm-virt", "-DIDLE")
            self.chain = self.guest.chain("third.idle", "second", "first", "main")
        else:
            self.guest = build("crash.c", list(PROCESSORS)[number // 2])
            self.chain = self.guest.chain(*DEEP)
        self.target = None
        self.cleanup = contextlib.ExitStack()

    def start(self, client):
        processes = self.cleanup.enter_context(Processes(self.folder, quiet=True))
        stubs = Stubs(self.folder, processes, self.cleanup)
        if self.is_machine:
            stub = stubs.qemu_system(self.guest, "arm-virt")
            wait_for(lambda: stub.word_at(self.guest.symbol("ticks")), "the firmware to start")
        else:
            stub = stubs.qemu_user(self.guest, "deep")
        target = client.attach(stub, self.guest)
        client.call("resume", target=target, wait=not self.is_machine)
        self.target = target


def is_cut_off(result, slot):
    """Whether it has the beginning of the stack, and says that the link was lost."""
    [thread] = result["threads"]
    return (chain(thread) == slot.chain[:len(chain(thread))]
            and thread["end"]["reason"] == "unreadable"
            and any(warning["kind"] in LOSS for warning in result["warnings"]))


class Soak:
    def __init__(self, server, slots):
        self.server, self.slots = server, slots
        self.killed = set()
        self.counts = collections.Counter()
        self.waits, self.wrong, self.samples = [], [], []
        self.over = threading.Event()

    def judge(self, slot, target, request, reply):
        kind = reply.get("error", {}).get("data", {}).get("kind")
        if "error" in reply:
            is_right = kind in LOSS and target in self.killed and reply["error"]["message"]
        elif request == "backtrace" and target in self.killed and is_cut_off(reply["result"], slot):
            kind, is_right = "disconnected", True
        elif request == "backtrace":
            is_right = [chain(thread) for thread in reply["result"]["threads"]] == [slot.chain]
        elif request == "threads":
            is_right = len(reply["result"]["threads"]) == 1
        else:
            is_right = reply["result"]["modules"][0]["path"] == str(slot.guest)
        self.counts[kind or "right"] += bool(is_right)
        if not is_right:
            self.wrong.append((request, target, reply))

    async def visit(self, dice):
        """A connection's life. It may end with a request under way."""
        reader, writer = await asyncio.open_unix_connection(self.server.path, limit=1 << 20)
        for left in reversed(range(dice.randrange(2, 40))):
            await asyncio.sleep(dice.uniform(0, 2 * PAUSE_SECONDS))
            slot = dice.choice(self.slots)
            target, request = slot.target, dice.choice(["backtrace"] * 6 + ["threads", "modules"])
            writer.write(json.dumps({"jsonrpc": "2.0", "id": left, "method": request,
                                     "params": {"target": target}}).encode() + b"\n")
            if not left or self.over.is_set():
                break
            start, reply = time.monotonic(), {}
            while reply.get("id") != left:
                reply = json.loads(await asyncio.wait_for(reader.readline(), TIMEOUT))
            self.waits.append(time.monotonic() - start)
            self.judge(slot, target, request, reply)
        writer.close()

    async def be_client(self, number):
        dice = random.Random(number)
        while not self.over.is_set():
            self.counts["connections"] += 1
            await self.visit(dice)

    def kill_and_restart(self, client):
        dice, end = random.Random(0), time.monotonic() + SECONDS
        try:
            while time.monotonic() < end:
                time.sleep(KILL_SECONDS)
                self.samples.append((self.server.process.memory(),
                                     len(os.listdir(f"/proc/{self.server.process.pid}/fd"))))
                slot = dice.choice(self.slots)
                dead = slot.target
                self.killed.add(dead)
                slot.cleanup.close()
                slot.start(client)
                client.call("detach", target=dead)
                client.notifications.clear()
        finally:
            self.over.set()

    async def run(self, client):
        await asyncio.gather(asyncio.to_thread(self.kill_and_restart, client),
                             *map(self.be_client, range(CLIENTS)))

    def levels(self, column):
        """The medians of the second quarter, by when all is warm, and of the last."""
        values, quarter = [sample[column] for sample in self.samples], len(self.samples) // 4
        return statistics.median(values[quarter:2 * quarter]), statistics.median(values[-quarter:])


def test_soak(server, client, folder, cleanup):
    slots = [Slot(number, folder) for number in range(TARGETS)]
    for slot in slots:
        cleanup.callback(slot.cleanup.close)
        slot.start(client)
    soak = Soak(server, slots)
    asyncio.run(soak.run(client))

    memory, descriptors = soak.levels(0), soak.levels(1)
    centiles = statistics.quantiles(soak.waits, n=100)
    print(f"\n{SECONDS:.0f} s, {CLIENTS} clients on {soak.counts['connections']} connections, "
          f"{TARGETS} targets, {len(soak.killed)} kills",
          f"answers: {soak.counts['right']} right, {sum(soak.counts[kind] for kind in LOSS)} "
          f"errors about killed targets, {len(soak.wrong)} wrong",
          f"wait: median {centiles[49] * 1e3:.1f} ms, 99th centile {centiles[98] * 1e3:.1f} ms",
          "memory, second and last quarter: %.1f and %.1f MiB" % tuple(n / 2**20 for n in memory),
          "descriptors, second and last quarter: %.0f and %.0f" % descriptors, sep="\n")
    assert soak.wrong[:3] == []
    assert SECONDS < WARM_SECONDS or memory[1] <= memory[0] * 1.1 + (1 << 20)
    assert descriptors[1] <= descriptors[0] + 4
