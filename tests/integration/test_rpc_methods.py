"""Each method, against real stubs."""

import pytest

from harness import HOST, build, chain, functions, wait_for
from harness.scenes import DEEP


@pytest.fixture
def guest():
    """Not position-independent, so that nm gives its run-time addresses."""
    return build("crash.c", "aarch64", "-fno-pie", "-no-pie")


@pytest.fixture
def stub(stubs, guest):
    return stubs.relay(stubs.qemu_user(guest, "deep"))


@pytest.fixture
def attached(client, stub, guest):
    client.attach(stub, guest)
    return client


@pytest.fixture
def crashed(attached):
    attached.call("resume", wait=True)
    return attached


def top_frame(client):
    return client.call("backtrace", maxFrames=1)["threads"][0]["frames"][0]


def test_attach_lists_a_stopped_target_until_detach(server, client, stub, guest):
    result = client.call("attach", endpoint=stub.endpoint, elf=[{"path": guest, "bias": None}],
                         sysroot=guest.processor.sysroot, debugDirs=[], arch="aarch64")
    assert (result["arch"], result["state"]) == ("aarch64", "stopped")
    client.close()
    other = server.connect()
    assert other.call("targets")["targets"] == [
        {"target": result["target"], "endpoint": stub.endpoint, "arch": "aarch64",
         "state": "stopped", "cannotInterrupt": True}]
    other.call("detach")
    assert other.call("targets") == {"targets": []}
    assert other.error("threads", target=result["target"]).kind == "noTarget"


def test_detach_lets_the_guest_finish(client, stubs, guest):
    stub = stubs.qemu_user(guest, "exit", 0)
    client.attach(stub, guest)
    client.call("detach", stay=False)
    stub.process.wait_for_output("finished")


def test_attach_failures(client, stubs, guest, folder):
    def kind(**params):
        return client.error("attach", endpoint=stubs.qemu_user(guest).endpoint, **params).kind

    (folder / "text").write_text("no ELF file")
    assert kind(elf=[folder / "missing"]) == "badFile"
    assert kind(elf=[folder / "text"]) == "badFile"
    assert kind(elf=[build("crash.c", "thumb")]) == "archMismatch"
    error = client.error("attach", endpoint=f"unix:{folder}/nobody")
    assert error.kind == "connectFailed" and "nobody" in error.message
    assert client.call("targets") == {"targets": []}


def test_resume_waits_for_the_crash(attached, guest):
    stop = attached.call("resume", wait=True)
    assert (stop["state"], stop["reason"], stop["signal"]) == ("stopped", "signal", "SIGSEGV")
    result = attached.call("backtrace")
    assert (result["signal"], result["stop"]) == ("SIGSEGV", stop["stop"])
    [thread] = result["threads"]
    assert chain(thread) == guest.chain(*DEEP)
    assert thread["end"]["reason"] == "outermost"
    assert [each["id"] for each in attached.call("threads")["threads"]] == [stop["thread"]]


def test_resume_reports_an_exit(client, stubs, guest):
    client.attach(stubs.qemu_user(guest, "exit", 7), guest)
    stop = client.call("resume", wait=True)
    assert (stop["state"], stop["reason"], stop["exitCode"]) == ("exited", "exit", 7)
    result = client.call("backtrace")
    assert (result["threads"], result["exitCode"]) == ([], 7)
    assert client.error("step").kind == "exited"


def test_resume_until_a_function_or_an_address(attached, guest):
    assert attached.error("resume", until="absent", wait=True, timeoutMs=None).kind == "noSymbol"
    for name, spell in [("first", None), ("second", "0X{:X}".format), ("third", int)]:
        address = guest.symbol(name)
        stop = attached.call("resume", until=spell(address) if spell else name, wait=True)
        assert stop["reason"] == "breakpoint"
        assert top_frame(attached)["pc"] == hex(address)


def test_step_runs_one_instruction(attached, guest):
    before = attached.call("resume", until="third", wait=True)
    for count, params in enumerate([{}, {"thread": before["thread"]}], 1):
        stop = attached.call("step", **params)
        assert (stop["reason"], stop["stop"]) == ("step", before["stop"] + count)
        assert top_frame(attached)["pc"] == hex(guest.symbol("third") + 4 * count)
    assert attached.error("step", thread=2**30).kind == "noThread"


def test_backtrace_pages_through_one_stack(crashed):
    [whole] = crashed.call("backtrace")["threads"]
    [page] = crashed.call("backtrace", thread=whole["id"], start=1, maxFrames=2.0)["threads"]
    assert page["frames"] == whole["frames"][1:3]
    assert page["end"]["reason"] == "limit"
    assert crashed.call("backtrace", start=100)["threads"][0]["frames"] == []
    assert crashed.error("backtrace", thread=2**30).kind == "noThread"


def test_a_second_backtrace_at_the_same_stop_costs_no_packets(server, crashed, stub):
    first = crashed.call("backtrace")
    packets, before = stub.packets, crashed.call("stats")
    assert server.connect().call("backtrace") == first
    after = crashed.call("stats")
    assert stub.packets == packets == before["packets"] == after["packets"]
    assert set(after) >= {"roundTrips", "bytes", "cacheHits", "cacheMisses", "haltedMs"}


def test_modules(crashed, guest):
    program, *libraries = crashed.call("modules")["modules"]
    assert (program["name"], program["path"], program["bias"]) == ("crash", str(guest), "0x0")
    assert int(program["start"], 16) <= guest.symbol("main") < int(program["end"], 16)
    assert program["buildId"] in guest.tool("readelf", "-n")
    assert "libc.so.6" in [library["name"] for library in libraries]


def test_read_memory(crashed, guest):
    start = crashed.call("modules")["modules"][0]["start"]
    expected = {"data": guest.path.read_bytes()[:300].hex()}
    for address in (start, start.upper(), int(start, 16)):
        assert crashed.call("readMemory", address=address, length=300) == expected
    assert crashed.call("readMemory", address=start, length=0) == {"data": ""}
    assert crashed.error("readMemory", address=0, length=4).kind == "unreadable"


def test_interrupt_and_time_out(client, stubs):
    guest = build("crash.c", HOST)
    stub = stubs.gdbserver(guest, "spin")
    client.attach(stub, guest)
    assert client.call("resume")["state"] == "running"
    stub.process.wait_for_output("spinning")
    wait_for(lambda: functions(client.call("backtrace")["threads"][0]) == ["spin", "main"])
    assert client.state() == "running"
    assert client.error("step").kind == "running"
    stop = client.call("interrupt")
    assert (stop["state"], stop["reason"]) == ("stopped", "interrupt") and "signal" not in stop
    assert client.call("resume", wait=True, timeoutMs=20)["reason"] == "timeout"


def test_a_qemu_user_that_we_did_not_start_cannot_be_interrupted(client, stubs, guest):
    client.attach(stubs.qemu_user(guest, "spin"), guest)
    client.call("resume")
    assert client.error("interrupt").kind == "cannotInterrupt"
