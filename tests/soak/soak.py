"""`make soak`: many clients ask one server about real targets that are killed and restarted.

Every answer must be right or a clear error, and the server's memory and descriptors stay level.
"""

import asyncio
import collections
import contextlib
import itertools
import json
import os
import random
import statistics
import threading
import time
import traceback

from harness import TIMEOUT
from harness.sweep import new_rig
from slots import make_slots

SECONDS = float(os.environ.get("SOAK_SECONDS", 600))
CLIENTS = 200
PAUSE_SECONDS = 2  # between a client's errands, on average
KILL_SECONDS = 1.5  # between the deaths of targets
WARM_SECONDS = 120  # in a shorter run, memory is still filling in the second quarter
# What a client may hear of a target that was killed, and of no other.
LOSS = {"disconnected", "noTarget"}


class Lost(Exception):
    """A reply has told that the target is gone."""


class Left(Exception):
    """The client leaves with its request under way."""


def tells_of_loss(reply):
    if "error" in reply:
        return reply["error"]["data"]["kind"] in LOSS and reply["error"]["message"]
    return (reply["result"].get("state") in ("disconnected", "exited")
            or any(warning["kind"] in LOSS for warning in reply["result"].get("warnings", [])))


class Visit:
    """A connection's life."""

    def __init__(self, soak, reader, writer):
        self.soak, self.reader, self.writer = soak, reader, writer
        self.ids = itertools.count()
        self.target, self.is_leaving = None, False

    async def ask(self, method, **params):
        number, start, reply = next(self.ids), time.monotonic(), {}
        params.update({"target": self.target} if self.target else {})
        self.writer.write(json.dumps({"jsonrpc": "2.0", "id": number, "method": method,
                                      "params": params}).encode() + b"\n")
        # A run that nobody waits for would spoil the next client's steps.
        if self.is_leaving and method != "resume":
            raise Left
        while reply.get("id") != number:
            reply = json.loads(await asyncio.wait_for(self.reader.readline(), TIMEOUT))
        self.soak.waits.append(time.monotonic() - start)
        if self.target in self.soak.killed and tells_of_loss(reply):
            raise Lost
        assert "result" in reply and not reply["result"].get("warnings"), reply
        self.soak.answers[method] += 1
        return reply["result"]

    async def run_errand(self, dice):
        slot = dice.choice(self.soak.slots)
        self.target = slot.target
        try:
            await dice.choice(slot.errands())(self.ask)
        except Lost:
            self.soak.losses += 1
        except (AssertionError, LookupError):
            self.soak.wrong.append(f"{type(slot).__name__}: {traceback.format_exc()}")


class Soak:
    def __init__(self, server, slots):
        self.server, self.slots = server, slots
        self.killed = set()
        self.answers, self.losses, self.connections = collections.Counter(), 0, 0
        self.waits, self.wrong, self.samples = [], [], []
        self.over = threading.Event()

    async def be_client(self, number):
        dice = random.Random(number)
        while not self.over.is_set():
            self.connections += 1
            visit = Visit(self, *await asyncio.open_unix_connection(self.server.path,
                                                                    limit=1 << 22))
            with contextlib.closing(visit.writer), contextlib.suppress(Left):
                for left in reversed(range(dice.randrange(2, 40))):
                    await asyncio.sleep(dice.uniform(0, 2 * PAUSE_SECONDS))
                    visit.is_leaving = not left or self.over.is_set()
                    await visit.run_errand(dice)

    def kill_and_restart(self, client):
        dice, end = random.Random(0), time.monotonic() + SECONDS
        try:
            while time.monotonic() < end:
                time.sleep(KILL_SECONDS)
                self.samples.append((self.server.process.memory(),
                                     len(os.listdir(f"/proc/{self.server.process.pid}/fd"))))
                slot = dice.choice([slot for slot in self.slots if slot.target])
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


def test_soak(server, client, cleanup):
    slots = make_slots(cleanup.enter_context(new_rig()))
    for slot in slots:
        slot.start(client)
    soak = Soak(server, slots)
    asyncio.run(soak.run(client))

    memory, descriptors = soak.levels(0), soak.levels(1)
    centiles = statistics.quantiles(soak.waits, n=100)
    print(f"\n{SECONDS:.0f} s, {CLIENTS} clients on {soak.connections} connections, "
          f"{sum(slot.target is not None for slot in slots)} targets, {len(soak.killed)} kills",
          f"answers: {soak.answers.total()} ({dict(soak.answers)}), of which {len(soak.wrong)} "
          f"wrong; {soak.losses} more about killed targets",
          f"wait: median {centiles[49] * 1e3:.1f} ms, 99th centile {centiles[98] * 1e3:.1f} ms",
          "memory, second and last quarter: %.1f and %.1f MiB" % tuple(n / 2**20 for n in memory),
          "descriptors, second and last quarter: %.0f and %.0f" % descriptors, sep="\n")
    assert not soak.wrong, "\n".join(soak.wrong[:3])
    assert SECONDS < WARM_SECONDS or memory[1] <= memory[0] * 1.1 + (1 << 20)
    assert descriptors[1] <= descriptors[0] + 4
