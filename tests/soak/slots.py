"""The soak's targets, and what clients ask of each. The truth is in the guests' sources.

An errand is a coroutine that takes ask(method, **params), and asserts what comes back.
"""

import asyncio
import base64
import contextlib

from faults.judge import plain, variables
from faults.machines import check_deadlock
from harness import PROCESSORS, build, build_bare, chain, functions, wait_for
from harness.cores import qemu_core
from harness.linux import ARM, Guest
from harness.rtos import build_freertos, by_task, tell
from harness.saved import save_rtos, unwind_calls
from harness.scenes import DEEP
from harness.sweep import new_rig


class Slot:
    """A target that is ended and started again and again. prepare() runs once, and attach() each
    time."""

    def __init__(self, rig, *arguments):
        self.target = None
        self.cleanup = rig.cleanup.enter_context(contextlib.ExitStack())
        self.prepare(rig, *arguments)

    def start(self, client):
        self.target = self.attach(client, self.cleanup.enter_context(new_rig()).stubs)

    def errands(self):
        return [self.stacks] * 6 + [self.threads, self.modules]

    async def stacks(self, ask):
        assert [chain(thread) for thread in (await ask("backtrace"))["threads"]] == [self.chain]

    async def threads(self, ask):
        assert len((await ask("threads"))["threads"]) == 1

    async def modules(self, ask):
        assert (await ask("modules"))["modules"][0]["path"] == str(self.guest)


class Running(Slot):
    def prepare(self, rig):
        self.guest = build_bare("bare.c", "arm-virt", "-DIDLE")
        self.chain = self.guest.chain("third.idle", "second", "first", "main")

    def attach(self, client, stubs):
        machine = stubs.qemu_system(self.guest, "arm-virt")
        wait_for(lambda: machine.word_at(self.guest.symbol("ticks")), "the firmware to start")
        target = client.attach(machine, self.guest)
        client.call("resume", target=target)
        return target


class Crashed(Slot):
    def prepare(self, rig, processor):
        self.guest = build("crash.c", processor)
        self.chain = self.guest.chain(*DEEP)

    def attach(self, client, stubs):
        target = client.attach(stubs.qemu_user(self.guest, "deep"), self.guest)
        client.call("resume", target=target, wait=True)
        return target


class Values(Crashed):
    EXPRESSIONS = {"ring.next->key": "-2", "*corner": "{x = 7, y = 8}", "label": r'"tab\there"',
                   "moved": "{x = 0, y = 8}", "row": "{0, 1, 4, 9}", "calls": "617"}

    def prepare(self, rig, processor):
        self.guest = build("values/kinds.c", processor, "-O0")

    def errands(self):
        return [self.locals, self.expressions, self.snapshot, self.modules]

    async def locals(self, ask):
        [thread] = (await ask("backtrace", locals=True))["threads"]
        assert functions(thread) == ["string_at", "measure", "sum_row", "main"]
        assert variables(thread["frames"][2]).items() >= {
            ("count", "4"), ("name", '@ "row"'), ("origin", "{x = -1, y = 7}"), ("level", "2")}

    async def expressions(self, ask):
        values = [await ask("evaluate", expression=each, frame=2) for each in self.EXPRESSIONS]
        assert plain(values) == self.EXPRESSIONS

    async def snapshot(self, ask):
        result = await ask("backtrace", snapshot=True)
        saved = base64.b64decode(result["snapshot"])
        assert saved.startswith(b"\x7fELF") and str(self.guest).encode() in saved


class Core(Values):
    def prepare(self, rig, processor):
        super().prepare(rig, processor)
        self.path = qemu_core(rig.folder, self.guest)

    def attach(self, client, stubs):
        return attach_file(client, stubs, self.path, elf=[self.guest],
                           sysroot=self.guest.processor.sysroot)


def attach_file(client, stubs, path, **params):
    """Under a new name, since the last one is still attached."""
    (link := stubs.folder / path.name).hardlink_to(path)
    return client.call("attach", endpoint=link, **params)["target"]


class FreeRtos(Slot):
    def prepare(self, rig):
        self.guest = build_freertos("m3")

    def attach(self, client, stubs):
        return client.attach(tell(stubs, self.guest, "m3", "still"), self.guest)

    def errands(self):
        return [self.stacks, self.one_task, self.modules]

    async def stacks(self, ask):
        check_deadlock(await ask("backtrace", tasks=True), self.guest)

    async def one_task(self, ask):
        task = by_task(await ask("threads", tasks=True))["patient"]
        [thread] = (await ask("backtrace", thread=task["id"]))["threads"]
        assert chain(thread, "patient")[-1:] == self.guest.chain("patient")


class Snapshot(FreeRtos):
    def prepare(self, rig, system, port):
        self.path = rig.folder / f"{system}.snapshot"
        self.guest = save_rtos(rig, system, port, self.path)

    def attach(self, client, stubs):
        return attach_file(client, stubs, self.path)


class Linux(Slot):
    def prepare(self, rig):
        self.guest, self.chain = Guest(ARM), ARM.program.chain("deadlock", "main.deadlock")

    def attach(self, client, stubs):
        return client.call("attach", endpoint=self.guest.start(stubs).endpoint,
                           sysroot=self.guest.root)["target"]

    def errands(self):
        return [self.stacks, self.threads]

    async def stacks(self, ask):
        result = await ask("backtrace", process="deadlock")
        assert [thread["name"] for thread in result["threads"]] == ["deadlock", "left", "right"]
        assert chain(result["threads"][0])[-2:] == self.chain and len(result["deadlocks"]) == 1

    async def threads(self, ask):
        found = {thread["task"]["id"] for thread in (await ask("threads", tasks=True))["threads"]}
        assert found >= self.guest.before.tasks.keys() & self.guest.after.tasks.keys()


class Stepped(Slot):
    """One client at a time runs a lap, while others look on."""

    def prepare(self, rig):
        self.guest = build_bare("laps.c", "arm-virt", "-O0")
        self.turn = asyncio.Lock()

    def attach(self, client, stubs):
        target = client.attach(stubs.qemu_system(self.guest, "arm-virt", "-S"), self.guest)
        client.call("resume", target=target, until="lap", wait=True)
        return target

    def errands(self):
        return [self.lap, self.stacks, self.modules]

    async def stacks(self, ask):
        [thread] = (await ask("backtrace"))["threads"]
        assert functions(thread) in (["main"], ["lap", "main"], ["successor", "lap", "main"])

    async def lap(self, ask):
        async with self.turn:
            await ask("resume", until=f"laps.c:{self.guest.line('lap')}", wait=True)
            laps = int((await ask("evaluate", expression="tally.laps"))["value"])
            for by, marks in [("line", ["successor", "lap"]), ("out", ["lap"]),
                              ("over", ["lap.end"])]:
                assert (await ask("step", by=by))["reason"] == "step"
                assert chain((await ask("backtrace"))["threads"][0]) == self.guest.chain(*marks,
                                                                                         "main")
            assert int((await ask("evaluate", expression="next"))["value"]) == laps + 1


class OwnBytes(Slot):
    """It has no target."""

    def prepare(self, rig):
        self.guest = build("crash.c", "aarch64", "-static")
        self.calls = unwind_calls(rig.farstack.serve().connect(), self.guest,
                                  qemu_core(rig.folder, self.guest, "deep"))

    def attach(self, client, stubs):
        return None

    def errands(self):
        return [self.stacks]

    async def stacks(self, ask):
        *early, last = [await ask("unwind", **params) for params in self.calls]
        assert all(result["needs"] for result in early) and "needs" not in last
        assert chain(last["threads"][0]) == self.guest.chain(*DEEP)


def make_slots(rig):
    return [*(Running(rig) for _ in range(4)), *(Crashed(rig, row) for row in list(PROCESSORS)[:5]),
            Values(rig, "ppc"), Values(rig, "riscv64"), Core(rig, "thumb"), Core(rig, "ppc64"),
            FreeRtos(rig), Snapshot(rig, "zephyr", "rv64"), Snapshot(rig, "threadx", "m4-floating"),
            Linux(rig), Stepped(rig), Stepped(rig), OwnBytes(rig)]
