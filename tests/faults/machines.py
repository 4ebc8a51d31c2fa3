"""Commands on machines, and on their snapshots."""

import json
from xml.etree import ElementTree

from harness import build_bare, chain, wait_for
from harness.linux import ARM, Guest, mode_of_stub
from harness.rtos import build_freertos, by_task, is_whole, tell
from harness.saved import save_rtos

from .judge import check_complaint, check_part
from .scenario import Costly, Scenario, check_runs_on, idle_machine, judge_bt


class Firmware(Scenario):
    """`bt` on a Cortex-M that rests in its fault handler."""

    def prepare(self, rig):
        self.image = build_bare("firmware/cortex_m.c", "cortex-m4")

    def run(self, rig, fault, truth):
        machine = rig.stubs.qemu_system(self.image, "cortex-m4")
        wait_for(lambda: machine.word_at(self.image.symbol("parked")), "the fault")
        result = rig.farstack.run("bt", fault.link(rig, machine).endpoint, self.image, "--json",
                                  "--registers", status=None, env=fault.environment(rig))
        check_runs_on(machine, fault)
        if truth:
            return judge_bt(result, truth, fault)
        assert chain(result.json["threads"][0])[3:6] == self.image.chain("third", "second", "first")
        return result.json


class Profiling(Scenario):
    """`profile` draws a few samples of a machine."""

    def prepare(self, rig):
        self.image = build_bare("bare.c", "arm-virt", "-DIDLE")

    def run(self, rig, fault, truth):
        machine, output = idle_machine(rig, self.image), rig.folder / "flame.svg"
        result = rig.farstack.run("profile", fault.link(rig, machine).endpoint, self.image, "-o",
                                  output, "--duration", 0.1, "--rate", 30, status=None,
                                  env=fault.environment(rig))
        check_runs_on(machine, fault)
        if truth and result.status != 0:
            return check_complaint(result, fault)
        titles = ElementTree.parse(output).iterfind(".//{*}g/{*}title")
        names = {title.text.split()[0] for title in titles}
        assert names >= {"main", "first", "second", "third"} or (truth and result.stderr), names
        return names


def blur(result, function):
    """A machine may be anywhere in the loop of this function."""
    for thread in result["threads"]:
        if thread["frames"] and thread["frames"][0].get("function") == function:
            thread["frames"][0].update(fileAddress=None, line=None)
    return result


class Watching(Costly):
    """`watch` logs a place and a fault of firmware that keeps resetting, and saves each."""

    awaits_stops = True

    def prepare(self, rig):
        self.image = build_bare("firmware/faulter.c", "cortex-m4")

    def run(self, rig, fault, truth):
        machine = rig.stubs.qemu_system(self.image, "cortex-m4", "-S")
        result = rig.farstack.run("watch", fault.link(rig, machine).endpoint, self.image, "--json",
                                  "--until", "first", "--count", 2, "--save", rig.folder / "kept",
                                  status=None, env=fault.environment(rig))
        events = [blur(json.loads(line), "on_fault") for line in result.stdout.splitlines()]
        if not truth:
            assert [event["reason"] for event in events] == ["breakpoint", "fault"]
            assert chain(events[1]["threads"][0])[2:5] == self.image.chain("second", "first",
                                                                           "start")
            return {event["reason"]: event for event in events}
        for event in events:
            if "place" in event or event["reason"] == "fault":
                check_part(event, truth[event["reason"]])
            else:
                assert event["warnings"], event
        if result.status != 0:
            return check_complaint(result, fault)
        assert len(events) == 2
        assert events[0]["reason"] != events[1]["reason"] or result.stderr or any(
            event["warnings"] for event in events), "one was missed"
        check_runs_on(machine, fault)


def check_deadlock(result, guest):
    tasks = by_task(result)
    assert all(map(is_whole, tasks.values())) and result["warnings"] == []
    assert [sorted(circle) for circle in result["deadlocks"]] == [
        sorted([tasks["left"]["id"], tasks["right"]["id"]])]
    assert guest.chain("sleeper")[0] in chain(tasks["sleeper"])


class FreeRtos(Costly):
    """`bt --tasks` on a deadlock. Ticks count instructions, so that each boot ends the same."""

    def prepare(self, rig):
        self.image = build_freertos("m3")

    def run(self, rig, fault, truth):
        machine = tell(rig.stubs, self.image, "m3", "still", "-icount", "shift=0,sleep=off")
        result = rig.farstack.run("bt", fault.link(rig, machine).endpoint, self.image, "--json",
                                  "--tasks", status=None, env=fault.environment(rig))
        check_runs_on(machine, fault)
        result.stdout = result.stdout and json.dumps(blur(result.json, "park"))
        if truth:
            return judge_bt(result, truth, fault)
        check_deadlock(result.json, self.image)
        return result.json


class Zephyr(Costly):
    """`bt --tasks` on a snapshot."""

    SYSTEM, PORT = "zephyr", "rv64"

    def prepare(self, rig):
        self.saved = rig.folder / "saved"
        self.image = save_rtos(rig, self.SYSTEM, self.PORT, self.saved)

    def run(self, rig, fault, truth):
        result = rig.farstack.run("bt", self.saved, "--json", "--tasks", status=None,
                                  env=fault.environment(rig))
        if truth:
            return judge_bt(result, truth, fault)
        check_deadlock(result.json, self.image)
        return result.json


class ThreadX(Zephyr):
    SYSTEM, PORT = "threadx", "m4-floating"


class Linux(Costly):
    """`bt --tasks` on a paused guest, from the kernel into each process."""

    allocations, packets = 3, 4

    def prepare(self, rig):
        self.guest = Guest(ARM)

    def run(self, rig, fault, truth):
        machine = self.guest.start(rig.stubs)
        result = rig.farstack.run("bt", fault.link(rig, machine).endpoint, "--json", "--tasks",
                                  "--stay", "--sysroot", self.guest.root, status=None,
                                  env=fault.environment(rig))
        assert not (result.stdout and machine.qemu.is_running())
        assert fault.ends_link or mode_of_stub(machine.endpoint) == "0"
        if truth:
            return judge_bt(result, truth, fault)
        assert result.json["warnings"] == [] and len(result.json["deadlocks"]) == 2
        [thread] = (each for each in result.json["threads"] if each.get("name") == "deadlock")
        assert chain(thread)[-2:] == ARM.program.chain("deadlock", "main.deadlock")
        return result.json
