"""Whenever a command is ended, its breakpoints are removed and what it halted runs on."""

import contextlib
import re
import signal
import socket
import threading
import time

import pytest

from harness import TIMEOUT, RpcError, build, build_bare, wait_for
from harness.dap import Editor
from harness.linux import ARM, Guest, mode_of_stub
from harness.sweep import new_rig, sample, sweep

ENDINGS = ["SIGINT", "SIGTERM"]
DELAYED = [(step * step / 1000, ending) for ending in ENDINGS for step in range(16)]


class Visit:
    """A command's visit to a running machine, which ends as the given packet passes."""

    def __init__(self, rig, moment, ending):
        self.farstack = rig.farstack
        self.image = build_bare("bare.c", "arm-virt", "-DIDLE")
        self.machine = rig.stubs.qemu_system(self.image, "arm-virt")
        wait_for(lambda: self.machine.word_at(self.image.symbol("ticks")), "the firmware to start")
        self.relay = rig.stubs.relay(self.machine, self.watch)
        self.moment, self.ending = moment, ending
        self.process = self.link = None
        self.once = threading.Lock()

    def watch(self, packet):
        if len(self.relay.log) > self.moment:
            self.end()

    def end(self):
        process = wait_for(lambda: self.process)
        if not self.once.acquire(blocking=False):
            return
        if self.ending == "closed pipe":
            self.link.shutdown(socket.SHUT_RDWR)
        else:
            process.send_signal(signal.Signals[self.ending])

    def wait_until_resumed(self):
        wait_for(lambda: self.once.locked() or "c" in self.relay.requests, "a resume")

    def check(self):
        assert self.process.status() in (0, 1, -signal.SIGINT, -signal.SIGTERM)
        wait_for(self.machine.is_running, "the machine to run on")
        log = "\n".join(self.relay.requests)
        inserted, removed = (re.findall(rf"^{letter}\d,(\w+)", log, re.M) for letter in "Zz")
        assert sorted(inserted) == sorted(removed), log


# The machine is long past the start of main, so a breakpoint there is never hit.
def bt(visit):
    visit.process = visit.farstack.start("bt", visit.relay.endpoint, visit.image, "--until", "main")
    visit.wait_until_resumed()


def profile(visit):
    visit.process = visit.farstack.start("profile", visit.relay.endpoint, visit.image)
    wait_for(lambda: visit.once.locked() or visit.relay.requests.count("c") > 2, "some samples")


def watch(visit):
    visit.process = visit.farstack.start("watch", visit.relay.endpoint, visit.image, "--until",
                                         f"bare.c:{visit.image.line('main')}")
    visit.wait_until_resumed()


@contextlib.contextmanager
def served(visit):
    server = visit.farstack.serve()
    visit.process = server.process
    client = server.connect()
    with contextlib.suppress(ConnectionError, RpcError):
        yield client


def serve(visit):
    with served(visit) as client:
        client.call("attach", endpoint=visit.relay.endpoint, elf=[visit.image])
        client.call("resume", until="main")
        client.call("backtrace", locals=True, print=["ticks"])


# Nor does the function that it is in ever return.
def step(visit):
    with served(visit) as client:
        client.call("attach", endpoint=visit.relay.endpoint, elf=[visit.image])
        client.send("step", by="out")
    visit.wait_until_resumed()


def dap(visit, last="continue"):
    editor = Editor(visit.farstack)
    visit.process, visit.link = editor.process, editor.socket
    with contextlib.suppress(ConnectionError):
        for command, arguments in [
                ("attach", {"endpoint": visit.relay.endpoint, "elf": [visit.image]}),
                ("setFunctionBreakpoints", {"breakpoints": [{"name": "main"}]}),
                ("setBreakpoints", {"source": {"path": visit.image.sources[0]},
                                    "breakpoints": [{"line": visit.image.line("first")}]}),
                ("configurationDone", {}), (last, {"threadId": 1})]:
            editor.response(editor.send(command, **arguments))
    visit.wait_until_resumed()


def dap_step(visit):
    dap(visit, "stepOut")


@pytest.mark.parametrize("command", [bt, profile, watch, serve, step, dap, dap_step])
def test_ended_at_each_packet(command):
    def run(rig, case):
        visit = Visit(rig, *case)
        command(visit)
        moments = len(visit.relay.log)
        visit.end()
        visit.check()
        return moments

    endings = ENDINGS + ["closed pipe"] * (command in (dap, dap_step))
    with new_rig() as rig:
        moments = run(rig, (float("inf"), endings[0]))
    assert moments > 10
    cases = [(moment, ending) for ending in endings for moment in range(moments)]
    sweep(run, sample(cases, 7), overlap=2)


def test_a_look_at_linux_ends_in_the_mode_that_it_found():
    guest = Guest(ARM)

    def run(rig, case):
        moment, ending = case
        machine, started = guest.start(rig.stubs), []

        def end(packet):
            if packet.is_request and packet.number == moment:
                wait_for(lambda: started, "the command")[0].send_signal(signal.Signals[ending])

        relay = rig.stubs.relay(machine, end)
        started.append(rig.farstack.start("bt", relay.endpoint, "--tasks", "--stay"))
        assert started[0].status() in (0, 1, -signal.SIGINT, -signal.SIGTERM)
        assert mode_of_stub(machine.endpoint) == "0" and not machine.qemu.is_running()
        return relay.packets

    with new_rig() as rig:
        moments = run(rig, (None, None))
    sweep(run, sample([(moment, ENDINGS[moment % 2]) for moment in range(moments)], 3), overlap=2)


@pytest.mark.parametrize("options", [[], ["--profile", "-", "--rate", 5000]],
                         ids=["held", "sampled"])
def test_run_ends_with_its_program_and_leaves_nothing(options):
    guest = build("crash.c", "thumb")

    def run(rig, case):
        delay, ending = case
        process = rig.farstack.start("run", *options, guest, "spin")
        time.sleep(delay)
        process.send_signal(signal.Signals[ending])
        assert process.status() == -signal.Signals[ending]
        wait_for(lambda: not process.living(), "QEMU to end")

    sweep(run, sample(DELAYED, 3))


def test_dap_ends_the_program_that_it_launched():
    guest = build("crash.c", "thumb")

    def run(rig, case):
        delay, ending = case
        editor = Editor(rig.farstack)
        editor.send("launch", program=guest, args=["spin"])
        editor.send("configurationDone")
        time.sleep(delay)
        editor.process.send_signal(signal.Signals[ending])
        editor.process.wait(TIMEOUT)
        wait_for(lambda: not editor.process.session(), "QEMU to end")

    sweep(run, sample(DELAYED, 5))
