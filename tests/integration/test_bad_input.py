"""Each bad input gives an error that names its cause, and harms nothing else."""

import os
import socket

import pytest

from harness import HangUp, RpcError, build, build_bare, chain, encode, functions, wait_for
from harness.scenes import check_deep


@pytest.fixture
def guest():
    return build("crash.c", "ppc")


@pytest.fixture
def refused(cleanup):
    """An endpoint whose port is ours, and on which nothing listens."""
    holder = cleanup.enter_context(socket.socket())
    holder.bind(("127.0.0.1", 0))
    return "%s:%d" % holder.getsockname()


@pytest.fixture
def busy_client(client, stubs, guest):
    """A client of a server with one crashed target, which must be as good after the test."""
    target = client.attach(stubs.qemu_user(guest, "deep"), guest)
    client.call("resume", target=target, wait=True)
    yield client
    check_deep(client.call("backtrace", target=target)["threads"][0], guest)


def dying_at(prefix):
    """For a relay: the stub dies half-way through its reply to the first such request."""
    asked = []

    def disturb(packet):
        if packet.is_request and packet.text.startswith(prefix):
            asked.append(packet)
        return HangUp(packet.data[:len(packet.data) // 2]) if asked and not packet.is_request \
            else None
    return disturb


def failure(farstack, *arguments):
    """The message of a `bt` that must fail."""
    result = farstack.run("bt", *arguments, status=1)
    assert result.stdout == ""
    return result.stderr


def test_refused_endpoint(farstack, guest, refused):
    message = failure(farstack, refused, guest)
    assert refused in message and "refused" in message.lower()


def test_missing_socket(farstack, guest, folder):
    assert f"{folder}/absent" in failure(farstack, f"unix:{folder}/absent", guest)


def test_ordinary_file_as_endpoint_is_not_written_to(farstack, guest, folder):
    path = folder / "notes.txt"
    path.write_text("precious")
    assert str(path) in failure(farstack, path, guest)
    assert path.read_text() == "precious"


def test_unreachable_stubs_leave_the_server_working(busy_client, stubs, guest, refused):
    silent = stubs.scripted({".*": None})
    waiting = {kind: busy_client.send("attach", endpoint=endpoint, elf=[guest])
               for kind, endpoint in [("timeout", silent.endpoint), ("connectFailed", refused)]}
    assert busy_client.call("hello")["name"] == "farstack"
    assert waiting["timeout"] not in busy_client.replies
    for kind, request in waiting.items():
        with pytest.raises(RpcError) as raised:
            busy_client.result(request)
        assert raised.value.kind == kind
    assert len(busy_client.call("targets")["targets"]) == 1


@pytest.mark.parametrize("reply", [
    HangUp(),
    HangUp(b"HTTP/1.1 400 Bad Request\r\n\r\n"),
    HangUp(encode("PacketSize=1000")[:8]),
    b"$PacketSize=1000#00" * 100,
], ids=["closes", "http", "cut", "checksums"])
def test_peer_that_is_no_stub(busy_client, stubs, guest, reply):
    error = busy_client.error("attach", endpoint=stubs.scripted({".*": reply}).endpoint,
                              elf=[guest])
    assert error.kind in ("disconnected", "protocol")


@pytest.mark.parametrize("prefix", ["qXfer:features", "?", ("c", "vCont;c"), "g"], ids=str)
def test_stub_dies_mid_reply(farstack, stubs, guest, prefix):
    relay = stubs.relay(stubs.qemu_user(guest, "deep"), dying_at(prefix))
    result = farstack.run("bt", relay.endpoint, guest, "--continue", status=1)
    assert "closed" in result.stderr


def test_stub_dies_under_the_server(busy_client, stubs, guest):
    stub = stubs.qemu_user(guest, "deep")
    target = busy_client.attach(stub, guest)
    busy_client.call("resume", target=target, wait=True)
    stub.process.end()
    assert busy_client.error("backtrace", target=target).kind == "disconnected"
    states = {each["target"]: each["state"] for each in busy_client.call("targets")["targets"]}
    assert states[target] == "disconnected"


def test_guest_exits_first(farstack, stubs, guest):
    stub = stubs.qemu_user(guest, "exit", 7)
    result = farstack.run("bt", stub.endpoint, guest, "--continue", "--json", status=1)
    assert (result.json["threads"], result.json["exitCode"]) == ([], 7)


def test_guest_exits_under_the_server(busy_client, stubs, guest):
    target = busy_client.attach(stubs.qemu_user(guest, "exit", 7), guest)
    stop = busy_client.call("resume", target=target, wait=True)
    assert (stop["state"], stop["exitCode"]) == ("exited", 7)
    assert busy_client.error("step", target=target).kind == "exited"


@pytest.mark.parametrize("make, cause", [
    (lambda path, elf: None, "no such file"),
    (lambda path, elf: path.write_text("#!/bin/sh\n" * 20), "elf"),
    (lambda path, elf: path.touch(), "elf"),
    (lambda path, elf: path.write_bytes(elf[:40]), "elf"),
    (lambda path, elf: path.mkdir(), "file"),
    (lambda path, elf: os.mkfifo(path), "file"),
], ids=["missing", "text", "empty", "truncated", "folder", "fifo"])
def test_bad_file_does_not_use_up_the_stub(busy_client, stubs, guest, folder, make, cause):
    path = folder / "program"
    make(path, guest.path.read_bytes())
    stub = stubs.qemu_user(guest, "deep")
    error = busy_client.error("attach", endpoint=stub.endpoint, elf=[path])
    assert error.kind == "badFile"
    assert str(path) in error.message and cause in error.message.lower()
    # qemu-user takes one connection in its life.
    assert busy_client.attach(stub, guest)


@pytest.mark.parametrize("running, given", [
    ("thumb", "ppc"), ("aarch64", "thumb"), ("ppc64", "ppc"), ("x86_64", "aarch64"),
    ("ppc64le", "ppc64"),
])
def test_file_for_another_processor(client, stubs, running, given):
    guest, wrong = build("crash.c", running), build("crash.c", given)
    error = client.error("attach", endpoint=stubs.qemu_user(guest).endpoint, elf=[wrong])
    assert error.kind == "archMismatch"
    assert wrong.processor.arch in error.message and guest.processor.arch in error.message


def test_board_runs_on_after_a_file_for_another_processor(farstack, stubs, guest):
    machine = stubs.qemu_system(build_bare("bare.c", "arm-virt"), "arm-virt")
    assert "ppc" in failure(farstack, machine.endpoint, guest)
    wait_for(machine.is_running, "the machine to run")


def test_missing_library_gives_a_warning(farstack, stubs, guest, folder):
    stub = stubs.qemu_user(guest, "qsort")
    result = farstack.run("bt", stub.endpoint, guest, "--continue", "--json",
                          "--sysroot", folder).json
    assert [warning for warning in result["warnings"]
            if "libc.so.6" in warning["message"] and "--sysroot" in warning["message"]]
    [thread] = result["threads"]
    assert chain(thread)[0] == guest.chain("compare")[0]
    assert thread["frames"][1]["module"] == "libc.so.6"
    assert functions(thread)[-2:] == ["sort", "main"]


def test_until_a_function_that_does_not_exist(farstack, stubs):
    guest = build("crash.c", "ppc", "-static")
    stub = stubs.qemu_user(guest, "deep")
    assert "no_such_thing" in failure(farstack, stub.endpoint, guest, "--until", "no_such_thing")


def test_malformed_json(busy_client):
    busy_client.write(b'{"jsonrpc": "2.0", "id": 1, "method": \n')
    while None not in busy_client.replies:
        busy_client.receive()
    assert busy_client.replies[None]["error"]["code"] == -32700


def test_unknown_method(busy_client):
    error = busy_client.error("backtrack")
    assert error.code == -32601 and "backtrack" in error.message


def test_unknown_parameter(busy_client):
    error = busy_client.error("backtrace", maxFrame=3)
    assert (error.code, error.kind) == (-32602, "invalidParams") and "maxFrame" in error.message
