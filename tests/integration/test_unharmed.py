"""Programs end as they do alone, however they have been looked at."""

import contextlib
import ctypes
import os
import re
import signal
from pathlib import Path

import pytest

from harness import HOST, build, functions, wait_for
from harness.debuggers import Gdb, RawDebugger
from harness.settings import RUNS

ROUNDS = 25


@pytest.fixture
def flag(folder):
    return folder / "end"


@pytest.fixture
def verdict(folder):
    path = folder / "verdict"
    path.touch()
    return path


def assert_unharmed(flag, verdict):
    flag.touch()
    wait_for(lambda: "ended" in verdict.read_text(), "the program to end")
    assert "unharmed" in verdict.read_text()


@contextlib.contextmanager
def no_signal_under_way(process, sender):
    """lldb-server drops one that meets its attach, before any client has come."""
    counted = 1 << signal.SIGINT - 1 | 1 << signal.SIGUSR1 - 1
    os.kill(sender, signal.SIGSTOP)
    wait_for(lambda: process.figure("State", sender) == "T", "the sender to pause")
    wait_for(lambda: not int(process.figure("ShdPnd"), 16) & counted, "its signal to arrive")
    yield
    os.kill(sender, signal.SIGCONT)


def look_by_commands(farstack, stub, guest, *options):
    for number in range(ROUNDS):
        farstack.bt(stub(), guest, *options)
        result = farstack.bt(stub(), guest, "--until", "visited", *options)
        assert functions(result["threads"][0])[0] == "visited"
        if number % 5 == 0:
            farstack.run("profile", stub().endpoint, guest, "--rate", 1000, "--duration", 0.05,
                         *options)


def look_through_server(farstack, stub, guest):
    server = farstack.serve(stub.endpoint, guest)
    client = server.connect()
    for number in range(ROUNDS):
        for _ in range(4):
            assert "signal" not in client.call("backtrace")
        assert client.call("resume", until="visited", wait=True)["reason"] == "breakpoint"
        client.call("resume", until="main")
        client.call("profile", durationMs=20, rate=500)
        if number % 5 == 0:
            farstack.run("bt", "--socket", server.path, "--until", "visited")
    server.stop()


@pytest.mark.parametrize("is_launched", [True, False], ids=["launched", "attached"])
@pytest.mark.parametrize("kind", ["gdbserver", "lldb-server"])
def test_hundreds_of_looks_leave_no_trace(farstack, stubs, processes, flag, verdict, kind,
                                          is_launched):
    guest = build("vigilant.c", HOST, "-pthread")
    if not is_launched:
        process = processes.start([guest, flag, verdict])
        wait_for(verdict.read_text, "the program to start")
        sender = int(verdict.read_text().split()[1])

        def attach():
            wait_for(lambda: process.figure("TracerPid") == "0", "the last stub to let go")
            if kind == "gdbserver":
                return stubs.gdbserver_attached(process)
            with no_signal_under_way(process, sender):
                return stubs.lldb_server_attached(process)

        look_by_commands(farstack, attach, guest)
        stub = attach()
    elif kind == "gdbserver":
        stub = stubs.lasting_gdbserver(guest, flag, verdict)
        look_by_commands(farstack, lambda: stub, guest, "--stay")
    else:  # it serves one connection
        stub = stubs.lldb_server(guest, flag, verdict)
    look_through_server(farstack, stub, guest)
    assert_unharmed(flag, verdict)


def test_vector_registers_outlast_a_profile(farstack, stubs, flag, verdict):
    guest = build("vigilant.c", HOST, "-pthread")
    stub = stubs.gdbserver(guest, flag, verdict)
    relay = stubs.relay(stub)
    farstack.run("profile", relay.endpoint, "--rate", 2000, "--duration", 0.5)
    assert_unharmed(flag, verdict)
    # The damage shows only on some processors.
    assert not any("xmlRegisters" in request for request in relay.requests)


@pytest.mark.parametrize("kind, number", [
    ("gdbserver", 0), ("gdbserver", signal.SIGSEGV), ("lldb-server", signal.SIGSEGV)])
def test_handled_crash_signals_come_once(farstack, stubs, processes, flag, kind, number):
    guest = build("trapper.c", HOST, "-pthread")
    late = ["late"] * (kind == "lldb-server" or not number)  # these are lost as a stub attaches
    process = processes.start([guest, int(number), flag, *late])
    wait_for(process.output, "the program to start")
    stub = (stubs.gdbserver_attached(process) if kind == "gdbserver"
            else stubs.lldb_server_attached(process))
    farstack.run("profile", stub.endpoint, guest, "--duration", 0.3, status=None)
    flag.touch()
    assert process.status() == 0, process.output()


@pytest.mark.parametrize("stays", [1, 2, 4])
def test_signals_that_came_together_outlast_a_stay(farstack, stubs, stays):
    guest = build("sleepers.c", HOST, "-pthread")
    stub = stubs.lasting_gdbserver(guest)
    while "...." not in stub.process.output():
        farstack.bt(stub, guest, "--continue", "--timeout", 0.1, "--stay")
    threads = farstack.bt(stub, guest, "--stay")["threads"]
    process = min(set(stub.process.session()) - {stub.process.pid})
    for thread in threads:
        assert ctypes.CDLL(None).tgkill(process, thread["id"], signal.SIGFPE) == 0
    for _ in range(stays):
        assert farstack.bt(stub, guest, "--continue", "--stay")["signal"] == "SIGFPE"
    farstack.bt(stub, guest)
    wait_for(lambda: stub.process.output().count("+") == 4, "each signal to be handled")


class Obedient:
    def __init__(self, folder, processor=HOST):
        self.guest = build("obedient.c", processor, "-pthread")
        self.fifo = folder / "commands"
        os.mkfifo(self.fifo)
        self.pipe = os.open(self.fifo, os.O_RDWR)
        self.printer = None

    @property
    def pid(self):
        return int(wait_for(lambda: re.search(r"process (\d+);", self.printer.output()))[1])

    def tell(self, commands):
        os.write(self.pipe, commands.encode())

    def do(self, commands):
        """Each must succeed."""
        for command in commands:
            done = self.printer.output().count(f"[{command} ")
            self.tell(command)
            wait_for(lambda: self.printer.output().count(f"[{command} ") > done, command)
            assert self.printer.output().count(f"[{command} 0]") == done + 1


@pytest.fixture
def program(folder, cleanup):
    program = Obedient(folder)
    cleanup.callback(os.close, program.pipe)
    return program


@pytest.fixture(params=["launched", "attached"])
def lasting(request, stubs, processes, program):
    """A gdbserver that outlasts its clients."""
    if request.param == "launched":
        stub = stubs.lasting_gdbserver(program.guest, program.fifo)
        program.printer = stub.process
        return stub
    program.printer = processes.start([program.guest, program.fifo])
    return stubs.lasting_gdbserver("--attach", program.pid)


def start_waiting(farstack, stubs, stub, program, *options):
    """A `bt` whose program runs."""
    relay = stubs.relay(stub)
    command = farstack.start("bt", relay.endpoint, program.guest, *options)
    wait_for(lambda: "vCont;c" in relay.requests, "the resume")
    program.do("u")
    return command


@pytest.mark.parametrize("place, children", [("rare", "fff"), ("execve", "sss")])
def test_children_get_no_breakpoint(farstack, stubs, lasting, program, place, children):
    command = start_waiting(farstack, stubs, lasting, program, "--until", place)
    program.do(children)
    command.terminate()
    command.status()
    program.do("frsq")


def test_breakpoint_is_back_after_a_vfork(farstack, stubs, lasting, program):
    command = start_waiting(farstack, stubs, lasting, program, "--until", "rare")
    program.do("sfsr")
    assert command.status() == 0 and "in rare" in command.output()
    program.do("q")


def test_children_get_no_breakpoint_of_a_debugger(client, lasting, program, processes, door):
    client.attach(lasting, program.guest, share=door)
    gdb = Gdb(processes, program.guest)
    gdb.connect(door)
    gdb.do("break rare")
    program.tell("fsfr")
    assert "breakpoint-hit" in gdb.run("continue")
    assert re.findall(r"\[. \d+\]", program.printer.output()) == ["[f 0]", "[s 0]", "[f 0]"]


def test_only_a_debugger_that_asks_gets_all_x86_registers(client, stubs, lasting, program, door):
    def offer():
        return [text for text in relay.requests if text.startswith("qSupported")][-1]

    relay = stubs.relay(lasting)
    client.attach(relay, program.guest, share=door)
    before = client.call("backtrace")
    debugger = RawDebugger(f"unix:{door}")
    debugger.ask("qSupported:xmlRegisters=arm,i386")
    assert "<reg" in debugger.ask("qXfer:features:read:target.xml:0,1000")
    assert ("xmlRegisters" in offer()) == (HOST.arch == "x86_64")
    debugger.ask("D")
    assert "xmlRegisters" not in offer()
    assert client.call("backtrace")["threads"] == before["threads"]


def test_next_visit_removes_what_a_killed_one_left(farstack, stubs, lasting, program):
    command = start_waiting(farstack, stubs, lasting, program, "--until", "rare")
    command.kill()
    lasting.process.wait_for_output("reopen")
    program.tell("f")  # gdbserver holds this child, breakpoint and all
    wait_for(Path(f"/proc/{program.pid}/task/{program.pid}/children").read_text, "the fork")
    farstack.bt(lasting, program.guest)
    program.printer.wait_for_output("[f 0]")
    program.do("rfq")


def test_next_visit_ends_a_vfork_that_waits(farstack, stubs, lasting, program):
    command = start_waiting(farstack, stubs, lasting, program, "--until", "execve")
    command.kill()
    lasting.process.wait_for_output("reopen")
    program.tell("s")
    wait_for(lambda: ") D " in Path(f"/proc/{program.pid}/stat").read_text(), "the vfork")
    farstack.bt(lasting, program.guest)
    program.printer.wait_for_output("[s 0]")
    program.do("rfsq")


def test_next_visit_removes_the_breakpoint_that_it_stands_on(farstack, lasting, program):
    program.tell("r")
    result = farstack.bt(lasting, program.guest, "--until", "rare", "--stay")
    pc = int(result["threads"][0]["frames"][0]["pc"], 16)
    other = RawDebugger(lasting.endpoint, "qSupported:multiprocess+;swbreak+")
    assert other.ask("QTNotes:notes:;") == other.ask(f"Z0,{pc:x},1") == "OK"
    assert "swbreak" in other.ask("vCont;c")
    other.close()
    farstack.bt(lasting, program.guest)
    program.printer.wait_for_output("[r 0]")
    program.do("rq")


@pytest.mark.parametrize("options", [["--continue"], ["--until", "rare"]])
def test_leaving_after_the_first_thread_has_ended(farstack, stubs, lasting, program, options):
    command = start_waiting(farstack, stubs, lasting, program, *options)
    program.do("lu")
    command.terminate()
    command.status()
    assert "warning" not in command.output()
    program.do("rfu")
    assert "obey" in functions(farstack.run("bt", lasting.endpoint, "--json").json["threads"][0])
    program.do("rsq")
    assert lasting.process.status() == 0


def test_leaving_a_gdbserver_that_serves_once_with_no_first_thread(farstack, stubs, program):
    stub = stubs.gdbserver(program.guest, program.fifo)
    program.tell("lr")
    result = farstack.run("bt", stub.endpoint, program.guest, "--until", "rare")
    assert "in rare" in result.stdout and not result.stderr
    program.printer = stub.process
    program.do("fuq")


@pytest.mark.parametrize("is_debuggers", [True, False])
def test_sigint_that_it_is_found_with(farstack, stubs, program, is_debuggers):
    stub = stubs.lasting_gdbserver(program.guest, program.fifo)
    program.printer = stub.process
    other = RawDebugger(stub.endpoint)
    other.send("vCont;c")
    pid = program.pid
    other.interrupt() if is_debuggers else os.kill(pid, signal.SIGINT)
    assert other.receive().startswith("T02")
    other.close()
    farstack.bt(stub, program.guest)
    if is_debuggers:
        program.do("rq")
    stub.process.status()
    assert ("[q 0]" in stub.process.output()) == is_debuggers


@pytest.mark.parametrize("options", [[], ["--until", "rare"]])
def test_the_sigstop_of_lldb_servers_attach_is_not_passed_on(farstack, stubs, processes, program,
                                                             options):
    """It stays pending if another signal comes first, which only a race brings about."""
    program.printer = process = processes.start([program.guest, program.fifo])
    pid = program.pid
    stub = stubs.lldb_server_attached(process)
    assert ctypes.CDLL(None).tgkill(pid, pid, signal.SIGSTOP) == 0
    program.tell("r" * bool(options))
    farstack.bt(stub, program.guest, *options)
    program.do("hq")
    assert process.status() == 0


def test_stopped_process_stays_stopped(farstack, stubs, processes, program):
    program.printer = process = processes.start([program.guest, program.fifo])
    os.kill(program.pid, signal.SIGSTOP)
    wait_for(lambda: process.figure("State") == "T")
    stub = stubs.gdbserver_attached(process)
    farstack.bt(stub, program.guest)
    stub.process.status()
    wait_for(lambda: process.figure("State") == "T", "it to be stopped again")
    process.send_signal(signal.SIGCONT)
    program.do("rq")


@pytest.mark.parametrize("options, first", [([], ""), (["--until", "rare"], "r"),
                                            (["--continue"], "h")])
def test_qemu_user_takes_signals_once_we_are_gone(farstack, stubs, folder, cleanup, options, first):
    program = Obedient(folder, "aarch64")
    cleanup.callback(os.close, program.pipe)
    stub = stubs.qemu_user(program.guest, program.fifo)
    program.printer = stub.process
    program.tell(first)
    farstack.bt(stub, program.guest, *options)
    stub.process.wait_for_output(f"[{first} 0]" if first else "process")
    program.do("uhrq")
    assert stub.process.status() == 0


# QEMU's stub has no lock, and QEMU itself crashes in about one such run in a hundred.
if RUNS > 1:
    @pytest.mark.parametrize("attempt", range(RUNS))
    def test_qemu_user_threads_that_meet_one_breakpoint_live(farstack, stubs, flag, attempt):
        guest = build("stampede.c", "aarch64", "-pthread")
        stub = stubs.qemu_user(guest, flag)
        result = farstack.bt(stub, guest, "--until", "trodden")
        assert functions(result["threads"][0])[0] == "trodden"
        flag.touch()
        assert stub.process.status() == 0


def test_qemu_user_warns_before_a_breakpoint_that_may_have_to_stay(farstack, stubs):
    guest = build("crash.c", "aarch64")
    stub = stubs.qemu_user(guest, "spin")
    log = farstack.run("bt", stub.endpoint, guest, "--until", "main", "--verbose").stderr
    assert log.index("cannot be interrupted") < log.index("-> Z0")
