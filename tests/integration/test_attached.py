"""A process that gdbserver has attached to, and that leads no group, as when a script starts it."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import HOST, build, functions, wait_for
from harness.debuggers import Gdb, RawDebugger
from harness.scripted import HangUp


class Member:
    def __init__(self, processes, guest, number):
        self.shell = processes.start(["sh", "-c", '"$@"; exit $?', "sh", guest, int(number)],
                                     stdin=subprocess.PIPE, bufsize=0)
        self.pid = int(wait_for(lambda: re.search(r"process (\d+);", self.shell.output()))[1])
        assert os.getpgid(self.pid) != self.pid

    def tell(self, command):
        self.shell.stdin.write(command.encode())

    def states(self):
        """A letter for each thread, as ps shows it."""
        return [task.read_text().rpartition(") ")[2][0]
                for task in sorted(Path(f"/proc/{self.pid}/task").glob("*/stat"))]

    def assert_unharmed(self):
        self.tell("r")
        self.shell.stdin.close()
        assert self.shell.status() == 0 and "rare" in self.shell.output()


@pytest.fixture
def guest():
    return build("crowd.c", HOST, "-pthread")


@pytest.fixture
def attach(stubs, processes, guest):
    """Once told "s", its threads keep raising the signal, all at once."""
    def start(number=0):
        member = Member(processes, guest, number)
        return member, stubs.gdbserver_attached(member)
    return start


def wait_for_run(relay):
    wait_for(lambda: "vCont;c" in relay.requests, "the resume")


def test_timeout_halts_every_thread(farstack, attach, guest):
    member, stub = attach()
    result = farstack.bt(stub, guest, "--until", "rare", "--timeout", 0.1)
    assert "signal" not in result and not result["warnings"]
    assert sum("work" in functions(thread) for thread in result["threads"]) == 6
    member.assert_unharmed()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_to_us_removes_the_breakpoint(farstack, stubs, attach, guest, number):
    member, stub = attach()
    relay = stubs.relay(stub)
    command = farstack.start("bt", relay.endpoint, guest, "--until", "rare")
    wait_for_run(relay)
    command.send_signal(number)
    command.status()
    assert "warning" not in command.output()
    member.assert_unharmed()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGUSR1, signal.SIGRTMIN + 4])
def test_profile_neither_loses_nor_doubles_signals(farstack, stubs, attach, guest, number):
    member, stub = attach(number)
    relay = stubs.relay(stub)
    command = farstack.start("profile", relay.endpoint, guest, "--duration", 0.5, "--rate", 500)
    wait_for_run(relay)
    member.tell("s")
    assert command.status() == 0 and "work" in command.output()
    member.assert_unharmed()


@pytest.mark.parametrize("options", [[], ["--continue", "--timeout", 0.02]])
def test_signals_that_meet_the_attach_do_no_harm(farstack, attach, guest, options):
    member, stub = attach(signal.SIGUSR1)
    member.tell("s")
    for _ in range(10):
        assert "signal" not in farstack.bt(stub, guest, *options)
        stub.process.status()
    member.assert_unharmed()


def test_crashes_at_the_same_time_are_each_reported_and_delivered(client, attach, guest):
    member, stub = attach(signal.SIGFPE)
    client.attach(stub, guest)
    member.tell("s")
    stops = [client.call("resume", wait=True) for _ in range(60)]
    assert {stop["signal"] for stop in stops} == {"SIGFPE"}
    assert len({stop["thread"] for stop in stops}) == 6
    client.call("detach")
    member.assert_unharmed()


def test_breakpoints_and_steps_among_signals(client, attach, guest):
    member, stub = attach(signal.SIGINT)
    client.attach(stub, guest)
    member.tell("s")
    for _ in range(30):
        stop = client.call("resume", until="often", wait=True)
        [thread] = client.call("backtrace", thread=stop["thread"])["threads"]
        assert stop["reason"] == "breakpoint" and functions(thread)[:2] == ["often", "work"]
        step = client.call("step")
        assert (step["reason"], step["thread"]) == ("step", stop["thread"])
    client.call("detach")
    member.assert_unharmed()


def test_trap_of_a_removed_breakpoint_is_no_crash(client, attach, guest):
    member, stub = attach()
    client.attach(stub, guest)
    for _ in range(100):
        assert client.call("resume", until="often", wait=True)["reason"] == "breakpoint"
        member.tell("r")
        assert client.call("resume", until="rare", wait=True)["reason"] == "breakpoint"
    client.call("detach")
    member.assert_unharmed()


def test_programs_own_trap_is_a_crash_after_a_breakpoint(client, attach, guest):
    member, stub = attach()
    client.attach(stub, guest)
    client.call("resume", until="often", wait=True)
    member.tell("t")
    stop = client.call("resume", wait=True)
    assert (stop["signal"], stop["thread"]) == ("SIGTRAP", member.pid)
    client.call("detach")
    assert member.shell.status() == 128 + signal.SIGTRAP


def test_step_that_is_interrupted_in_a_system_call_leaves_no_trap(client, attach, guest):
    member, stub = attach()
    wait_for(lambda: ") S " in Path(f"/proc/{member.pid}/stat").read_text(), "the read")
    client.attach(stub, guest)
    client.send("step", thread=member.pid)
    wait_for(lambda: client.state() == "running")
    client.call("interrupt")
    member.tell("r")
    assert client.call("resume", until="rare", wait=True)["reason"] == "breakpoint"
    client.call("detach")
    member.assert_unharmed()


def test_no_thread_runs_during_a_stop(client, attach, guest):
    member, stub = attach()
    client.attach(stub, guest)
    client.call("resume", until="often", wait=True)
    for thread in os.listdir(f"/proc/{member.pid}/task"):
        with open(f"/proc/{member.pid}/task/{thread}/status") as status:
            assert "tracing stop" in status.read()


def test_exec_is_followed_and_exit_is_seen(client, attach, guest):
    member, stub = attach()
    client.attach(stub, guest)
    member.tell("xr")
    assert client.call("resume", until="rare", wait=True)["reason"] == "breakpoint"
    assert member.shell.output().count("process") == 2
    member.shell.stdin.close()
    assert client.call("resume", wait=True)["exitCode"] == 0


def test_exec_that_meets_a_halt_leaves_it_running(farstack, stubs, attach, guest):
    member, stub = attach()
    relay = stubs.relay(stub)
    command = farstack.start("profile", relay.endpoint, "--rate", 2000)
    wait_for_run(relay)
    member.tell("xxxxr")
    member.shell.wait_for_output("rare")
    command.terminate()
    command.status()
    member.assert_unharmed()


def test_exec_that_meets_the_last_halt_is_followed(farstack, stubs, attach, guest):
    member, stub = attach()

    def start_exec(packet):
        if packet.text == "?" and relay.requests.count("vCont;c") == 1:
            member.tell("x")
            wait_for(lambda: "Z" in member.states(), "the exec to end the other threads")

    relay = stubs.relay(stub, start_exec)
    [thread] = farstack.bt(relay, guest, "--continue", "--timeout", 0.01)["threads"]
    assert thread["end"]["reason"] == "outermost"
    member.assert_unharmed()


def test_crash_is_delivered_at_detach(farstack, attach, guest):
    member, stub = attach()
    command = farstack.start("bt", stub.endpoint, guest, "--continue")
    stub.process.wait_for_output("Remote debugging")
    member.tell("c")
    assert command.status() == 0 and "SIGSEGV" in command.output()
    assert member.shell.status() == 128 + signal.SIGSEGV


def test_damaged_notification_still_ends_the_run(farstack, stubs, attach, guest):
    member, stub = attach()
    relay = stubs.relay(stub)
    treat, damaged = relay.treat, []

    def damage_the_first(token, way):
        if token[:1] != b"%" or len(damaged) == 3:
            return treat(token, way)
        damaged.append(token)
        return b"%Stop:#00"

    relay.treat = damage_the_first
    result = farstack.bt(relay, guest, "--until", "often")
    assert damaged
    assert functions(result["threads"][0])[0] == "often"
    member.assert_unharmed()


def test_hang_up_during_a_run_is_survived(farstack, stubs, attach, guest):
    member, stub = attach()
    relay = stubs.relay(stub)
    command = farstack.start("bt", relay.endpoint, guest, "--continue")
    wait_for_run(relay)
    command.kill()
    stub.process.status()
    member.assert_unharmed()


def test_debugger_sees_an_all_stop_stub(client, attach, guest, processes, door):
    member, stub = attach(signal.SIGINT)
    client.attach(stub, guest, share=door)
    member.tell("s")
    gdb = Gdb(processes, guest)
    gdb.connect(door)
    gdb.do("handle SIGINT nostop print pass")
    gdb.do("break often")
    for _ in range(20):
        assert "breakpoint-hit" in gdb.run("continue")
    gdb.do("delete")
    member.shell.stdin.close()
    assert "exited-normally" in gdb.run("continue")


def test_step_ends_ahead_of_traps_that_were_held_back(client, stubs, attach, guest):
    member, stub = attach(signal.SIGTRAP)

    def await_all(packet):
        if packet.text == "QNonStop:0" and relay.requests.count("vCont;c") == 1:
            wait_for(lambda: member.states().count("t") >= 6, "every thread's trap")

    relay = stubs.relay(stub, await_all)
    client.attach(relay, guest)
    member.tell("s")
    trapped = client.call("resume", wait=True)["thread"]
    step = client.call("step")
    assert (step["reason"], step["thread"]) == ("step", trapped)


@pytest.mark.parametrize("resumes", [False, True])
def test_debuggers_call_leaves_no_fault_behind(client, attach, guest, processes, door, resumes):
    member, stub = attach()
    client.attach(stub, guest, share=door)
    gdb = Gdb(processes, guest)
    gdb.connect(door)
    gdb.do("tbreak often")
    gdb.run("continue")
    gdb.do("call often()")
    gdb.do("detach")
    if resumes:
        client.call("resume", until="often", wait=True)
    client.call("detach")
    member.assert_unharmed()


def test_debugger_can_interrupt(client, attach, guest, door):
    member, stub = attach()
    client.attach(stub, guest, share=door)
    debugger = RawDebugger(f"unix:{door}")
    debugger.send("vCont;c")
    wait_for(lambda: client.state() == "running")
    assert len(client.call("backtrace")["threads"]) == 7
    debugger.interrupt()
    assert debugger.receive().startswith("T02")
    assert debugger.ask("D") == "OK"
    client.call("detach")
    member.assert_unharmed()


@pytest.mark.parametrize("last_request", ["QNonStop:0", "z0"])
def test_breakpoint_that_is_left_is_admitted(farstack, stubs, attach, guest, last_request):
    member, stub = attach()

    def hang_up(packet):
        if packet.text.startswith(last_request) and "vCont;c" in relay.requests:
            stub.process.kill()
            return b""

    relay = stubs.relay(stub, hang_up)
    command = farstack.start("bt", relay.endpoint, guest, "--until", "rare")
    wait_for_run(relay)
    command.terminate()
    command.status()
    assert command.output().count("a breakpoint may be left") == 1


def test_server_that_cannot_resume_says_so_as_it_ends(farstack, stubs, attach, guest):
    member, stub = attach()
    relay = stubs.relay(stub, lambda packet: HangUp() if packet.text.startswith("D;") else None)
    server = farstack.serve()
    server.connect().attach(relay, guest)
    server.stop()
    assert "was lost while the target was halted" in server.process.output()
