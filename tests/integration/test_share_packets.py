"""The shared stub at the level of packets: debuggers that vanish or misbehave, and races."""

import random
import socket
import stat

import pytest

from harness import HOST, build, build_bare, encode, functions, wait_for
from harness.debuggers import RawDebugger
from harness.scripted_probe import CODE, RESUME, STACK, Probe


@pytest.fixture
def join(door, cleanup):
    def connect(*arguments, endpoint=f"unix:{door}", **options):
        debugger = RawDebugger(endpoint, *arguments, **options)
        cleanup.callback(debugger.close)
        return debugger
    return connect


@pytest.fixture
def probe(stubs, client, door):
    probe = Probe(stubs)
    client.call("attach", endpoint=probe.stub.endpoint, arch="arm", share=door)
    client.notifications.clear()
    probe.requests.clear()
    return probe


def changes(client):
    client.call("targets")
    return [(each["params"]["state"], each["params"].get("reason"))
            for each in client.notifications]


def await_freedom(client):
    """A step of no thread always fails, but with `busy` only while the debugger has control."""
    wait_for(lambda: client.error("step", thread=1 << 30).kind != "busy", "the debugger to go")


def address_of(client, guest, name):
    return int(client.call("modules")["modules"][0]["bias"], 16) + guest.symbol(name)


def test_only_what_works_is_offered_and_nothing_else_reaches_the_stub(probe, join):
    debugger = join("hwbreak+")
    assert debugger.features == ["PacketSize=200", "QStartNoAckMode+"]
    for packet in ["QNonStop:1", "!", "R00", "vRun;", "vAttach;2", "vCtrlC", "QTStart", "qTStatus",
                   "Qqemu.PhyMemMode:1", "x0,0", "vMustReplyEmpty", ""]:
        assert debugger.ask(packet) == "", packet
    for packet in ["m", "m1000", "mzz,4", "m" + "f" * 17 + ",1", "Z0", "z0,1", "vCont;t",
                   "vCont;C", "F0", "Hg" + "1" * 60, "X0,200:" + "a" * 0x200]:
        assert debugger.ask(packet) == "E01", packet
    assert debugger.ask("?") == "T05thread:1;"
    assert debugger.ask("k") == "X09"
    assert debugger.receive() is None
    assert join().ask("D") == "OK"
    assert probe.requests == []


def test_a_long_read_is_cut_to_what_the_stub_can_take(probe, join):
    assert join().ask("m1000,ffffff") == "11" * 0x100


def test_binary_data_is_relayed_unchanged(probe, join):
    packet = "X1000,5:\0\x03}\x03+\xff"
    assert join().ask(packet) == "OK"
    assert probe.requests[-1] == packet


def test_acks_resends_and_their_end(probe, join):
    debugger = join()
    debugger.socket.sendall(b"+$?#00")
    assert debugger.token() == b"-"
    for byte in encode("?"):
        debugger.socket.sendall(bytes([byte]))
    assert [debugger.token(), debugger.token()] == [b"+", encode("T05thread:1;")]
    debugger.socket.sendall(b"-")
    assert debugger.token() == encode("T05thread:1;")
    assert debugger.ask("QStartNoAckMode") == "OK"
    debugger.socket.sendall(b"+-" + encode("qC"))
    assert debugger.token() == encode("QC1")


def test_an_endless_packet_costs_only_the_connection(probe, join, client):
    debugger = join()
    assert debugger.ask("Z0,1000,4") == "OK"
    with pytest.raises(ConnectionError):
        debugger.socket.sendall(b"$" + b"a" * (8 << 20))
    assert join().ask("?") == "T05thread:1;"
    assert probe.breakpoints == set()


def test_a_browser_or_a_silent_caller_is_no_debugger(probe, join, client):
    join(None)
    browser = join(None)
    browser.socket.sendall(b"POST / HTTP/1.1\r\n\r\n" + encode("X1000,1:a"))
    assert browser.token() is None
    assert probe.requests == []
    assert client.call("resume")["state"] == "running"


def test_clients_see_the_code_under_a_breakpoint(probe, join, client):
    debugger = join()
    assert debugger.ask("Z0,1000,4") == debugger.ask("Z0,1000,4") == "OK"
    assert debugger.ask("m1000,6") == "bebebebe1111"
    assert client.call("readMemory", address=hex(CODE - 2), length=8)["data"] == "11" * 8
    probe.script[r"([Zz])0,(\w+),4"] = "OK"
    assert debugger.ask("D") == "OK"
    assert probe.requests.count("z0,1000,4") == 2


def test_a_thread_list_survives_a_client_in_between(probe, join, client):
    probe.script["qfThreadInfo"] = "m" + ",".join(f"{id:x}" for id in range(1, 41))
    debugger = join()
    assert debugger.ask("X0,0:") == "OK"
    listed, reply = [], debugger.ask("qfThreadInfo")
    while reply != "l":
        listed += [int(id, 16) for id in reply[1:].split(",")]
        assert len(client.call("threads")["threads"]) == 40
        reply = debugger.ask("qsThreadInfo")
    assert listed == list(range(1, 41))


@pytest.mark.parametrize("command, again", [
    ("vCont;C0e:2;c", "vCont;c:2;c"), ("C0e;2000", "c"), ("vCont;S0e:2", "vCont;s:2")])
def test_a_run_is_taken_up_again_without_its_signal(command, again, probe, join, client):
    debugger = join()
    debugger.send(command)
    probe.await_request(command)
    client.call("threads")
    probe.await_request(again)
    probe.say("O6869")
    probe.say("T0bthread:2;")
    assert [debugger.receive(), debugger.receive()] == ["O6869", "T0bthread:2;"]
    assert changes(client) == [("running", None), ("stopped", "signal")]


def test_a_breakpoint_that_races_our_halt_is_forwarded(probe, join, client):
    debugger = join("")
    assert debugger.ask("Z0,1000,4") == "OK"
    probe.script["\x03"] = "T05swbreak:;thread:2;"
    debugger.send("c")
    probe.await_request("c")
    assert client.call("backtrace")["threads"][0]["id"] == 2
    assert debugger.receive() == "T05thread:2;"
    assert changes(client) == [("running", None), ("stopped", "breakpoint")]
    assert probe.requests.count("c") == 1


def test_a_refused_resume_is_told_to_both(probe, join, client):
    probe.script[RESUME] = "E22"
    assert join().ask("c") == "E01"
    assert client.state() == "stopped"


@pytest.mark.parametrize("answers", [True, False])
def test_file_requests_go_to_the_debugger(answers, probe, join, client):
    debugger = join()
    debugger.send("c")
    probe.await_request("c")
    probe.say("Fwrite,1,1000,2")
    assert debugger.receive() == "Fwrite,1,1000,2"
    assert client.call("backtrace")["threads"][0]["frames"][0]["sp"] == hex(STACK)
    assert debugger.ask("m1000,2") == "1111"
    if answers:
        debugger.send("F2")
    else:
        debugger.close()
    probe.await_request("F2" if answers else "F-1,2")
    assert changes(client) == [("running", None)]
    assert probe.requests.count("c") == 1 and "\x03" not in probe.requests


def test_a_question_about_a_symbol_is_not_left_open(probe, join, client):
    probe.script.update({"qSymbol::": "qSymbol:6162", "qSymbol::6162": "OK"})
    debugger = join()
    assert debugger.ask("qSymbol::") == "qSymbol:6162"
    request = client.send("threads")
    assert debugger.ask("m1000,1") == "11"
    debugger.close()
    client.result(request)
    closed = probe.requests.index("qSymbol::6162")
    assert probe.requests[closed - 2:closed] == ["qSymbol::", "m1000,1"]
    assert "qfThreadInfo" in probe.requests[closed:]


def test_the_debugger_is_hung_up_on_when_the_stub_goes(probe, join, client, door):
    debugger = join()
    probe.stub.hang_up()
    assert debugger.receive() is None
    assert client.state() == "disconnected" and not door.exists()


@pytest.mark.parametrize("kind", ["aarch64", "gdbserver"])
@pytest.mark.parametrize("running", [False, True])
def test_a_debugger_that_vanishes_leaves_no_breakpoint(kind, running, stubs, client, door, join,
                                                       folder):
    guest = build("shared.c", HOST if kind == "gdbserver" else kind, "-O0")
    start = stubs.gdbserver if kind == "gdbserver" else stubs.qemu_user
    client.attach(start(guest, "await", folder / "go"), guest, share=door)
    debugger = join()
    size = 1 if guest.processor.arch == "x86_64" else 4
    assert debugger.ask(f"Z0,{address_of(client, guest, 'leaf'):x},{size}") == "OK"
    if kind == "gdbserver":
        debugger.ask(f"Z2,{address_of(client, guest, 'count'):x},8")
        assert debugger.ask("QCatchSyscalls:1;e7") == "OK"
    if running:
        debugger.send("vCont;c")
        wait_for(lambda: client.state() == "running", "the resume")
    debugger.close()
    await_freedom(client)
    assert client.state() == ("running" if running else "stopped")
    request = client.send("resume", wait=True)
    client.call("targets")
    (folder / "go").touch()
    assert client.result(request)["exitCode"] == 0


def test_a_running_qemu_user_explains_itself(stubs, client, door, join):
    guest = build("shared.c", "aarch64", "-O0")
    client.attach(stubs.qemu_user(guest, "spin"), guest, share=door)
    debugger = join()
    debugger.send("c")
    debugger.interrupt()
    assert b"cannot be interrupted" in bytes.fromhex(debugger.receive()[1:])
    assert client.error("interrupt").kind == "cannotInterrupt"
    debugger.close()
    assert "--stay" in join(None).ask("qSupported")


def test_a_debugger_without_processes_gets_plain_ids(stubs, client, door, join):
    guest = build("shared.c", HOST, "-O0")
    client.attach(stubs.gdbserver(guest), guest, share=door)
    thread = f"{client.call('threads')['threads'][0]['id']:x}"
    debugger = join("")
    assert not {"multiprocess+", "qXfer:threads:read+", "swbreak+"} & set(debugger.features)
    assert debugger.ask("qC") == f"QC{thread}"
    assert debugger.ask("qfThreadInfo") == f"m{thread}"
    assert f"thread:{thread};" in debugger.ask(f"vCont;s:{thread}")
    assert debugger.ask("c") == "W0"


def test_passing_sigint_does_not_let_our_halts_kill_the_program(stubs, client, door, join):
    guest = build("shared.c", HOST, "-O0")
    client.attach(stubs.gdbserver(guest, "spin"), guest, share=door)
    debugger = join()
    assert debugger.ask("QPassSignals:2;e") == "OK"
    debugger.send("c")
    wait_for(lambda: "main" in functions(client.call("backtrace")["threads"][0]), "the loop")
    debugger.interrupt()
    assert debugger.receive().startswith("T02")


def test_the_end_of_the_server_leaves_no_breakpoint(stubs, server, client, door, join):
    image = build_bare("bare.c", "arm-virt")
    machine = stubs.qemu_system(image, "arm-virt", "-S")
    client.attach(machine, image, share=door)
    debugger = join()
    assert debugger.ask(f"Z2,{image.symbol('ticks'):x},4") == "OK"
    server.stop()
    assert debugger.receive() is None and not door.exists()
    wait_for(lambda: machine.word_at(image.symbol("ticks")) > 1, "the firmware to count")


def test_a_path_is_private_and_no_file_is_replaced(stubs, client, door, folder):
    probe = Probe(stubs)
    attach = {"endpoint": probe.stub.endpoint, "arch": "arm", "share": door}
    door.write_text("precious")
    assert "not a socket" in client.error("attach", **attach).message
    assert door.read_text() == "precious"
    door.rename(folder / "file")
    door.symlink_to(folder / "file")
    assert "not a socket" in client.error("attach", **attach).message
    assert probe.requests == []
    door.unlink()
    for _ in range(2):
        client.call("attach", **attach)
        assert stat.S_IMODE(door.stat().st_mode) == 0o600
        client.call("detach")
        assert not door.exists()


def test_a_port_is_on_loopback(stubs, client, join):
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))  # keeps the port from others, without listening
        port = holder.getsockname()[1]
        client.call("attach", endpoint=Probe(stubs).stub.endpoint, arch="arm", share=f":{port}")
    with open("/proc/net/tcp") as table:
        listening = [row[1] for row in map(str.split, table) if row[3] == "0A"]
    assert [each for each in listening if each.endswith(f":{port:04X}")] == [f"0100007F:{port:04X}"]
    assert join(endpoint=f"127.0.0.1:{port}").ask("?") == "T05thread:1;"


def test_jumbled_packets_leave_the_target_as_it_was(probe, join, client):
    probe.script.update({RESUME: "T05thread:2;", r"([Zz])0,(\w+),4": "OK", "[Zz].*": "OK"})
    parts = ("? vCont; vCont? c C s S b F Z z Hg Hc qC qfThreadInfo qsThreadInfo qSupported: m X G "
             "QPassSignals: qSymbol: qRcmd, 0 1 2 -1 0e ffffffffffffffff p1. , ; : } \0").split(" ")
    chance = random.Random(1)
    debugger = join()
    for _ in range(2000):
        packet = "".join(chance.choices(parts, k=chance.randint(1, 6)))
        assert debugger.ask(packet) is not None, packet
    assert debugger.ask("D") == "OK"
    assert client.state() == "stopped"
    assert client.call("backtrace")["threads"][0]["frames"][0]["pc"] == hex(CODE)
