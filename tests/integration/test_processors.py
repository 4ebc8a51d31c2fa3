"""What only some processors have: register windows, delay slots, and several ABIs."""

import functools
import operator
import re

import pytest

from harness import build, functions, to_main
from harness.guests import BARE_FLAGS


def stop_at_depth(client, stubs, depth, *arguments, disturb=None, **params):
    guest = build("windows.c", "sparc64", "-no-pie")
    relay = stubs.relay(stubs.qemu_user(guest, depth, *arguments), disturb)
    client.attach(relay, guest, **params)
    client.call("resume", until=hex(guest.symbol("ready")), wait=True)
    return relay, client.call("backtrace")["threads"][0]


def check_runs_on(client, depth):
    expected = 100 + functools.reduce(operator.xor, range(depth + 1))
    assert client.call("resume", wait=True)["exitCode"] == expected


@pytest.mark.parametrize("depth, beyond", [(1, 0), (20, 0), (20, 2), (20, 4), (3, 30)])
def test_windows_are_read_and_put_back(client, stubs, depth, beyond):
    _, thread = stop_at_depth(client, stubs, depth, beyond)
    assert functions(thread) == ["bottom", *["descend"] * depth, "main"]
    assert not any(frame.get("guess") for frame in thread["frames"])
    assert thread["end"]["reason"] == "outermost"
    check_runs_on(client, depth)


@pytest.mark.parametrize("victim", [1, 3, 7])
def test_a_garbled_reply_to_a_write_does_no_harm(client, stubs, victim):
    replies = []

    def garble(packet):
        if packet.is_request and packet.text.startswith("G"):
            replies.append(None)
        elif not packet.is_request and len(replies) == victim and not replies[-1]:
            replies[-1] = packet
            return packet.data.replace(b"OK", b"OX")

    _, thread = stop_at_depth(client, stubs, 20, 0, disturb=garble)
    assert replies[victim - 1].text == "OK"
    assert functions(thread) == ["bottom", *["descend"] * 20, "main"]
    check_runs_on(client, 20)


def test_windows_are_not_touched_without_permission(client, stubs):
    relay, thread = stop_at_depth(client, stubs, 20, 0, allowWrites=False)
    assert functions(thread) == ["bottom", "descend"]
    assert thread["end"]["reason"] == "missingRegister"
    assert "--allow-writes" in thread["end"]["message"]
    assert not [request for request in relay.requests if request.startswith(tuple("MXGP"))]


def test_windows_that_the_program_flushed_need_no_writes(client, stubs):
    _, thread = stop_at_depth(client, stubs, 20, 0, "flush", allowWrites=False)
    assert functions(thread) == ["bottom", *["descend"] * 20, "main"]
    assert [frame.get("guess", False) for frame in to_main(thread)] == [False] * 2 + [True] * 20


@pytest.mark.parametrize("name, branch", [("sparc64", "b|call|ret|jmp"), ("mips", "b|j")])
def test_step_includes_a_delay_slot(client, stubs, name, branch):
    guest = build("crash.c", name, "-no-pie")
    listing = guest.tool("objdump", "--disassemble", "--no-show-raw-insn")
    slots = {int(address, 16) + 4
             for address in re.findall(rf"^ *(\w+):\t(?:{branch})", listing, re.M)}
    client.attach(stubs.qemu_user(guest, "recurse", 3), guest)
    client.call("resume", until="recurse", wait=True)
    visited = []
    while client.call("step")["reason"] == "step":
        [thread] = client.call("backtrace", maxFrames=1)["threads"]
        visited.append(int(thread["frames"][0]["pc"], 16))
    assert len([pc for pc in visited if pc + 4 in slots]) >= 6
    assert not slots & set(visited)


@pytest.mark.parametrize("name, flag, words", [
    ("x86_64", "-mx32", "x32"),
    ("mips", "-mabi=n32", "n32"),
    ("mipsel", "-mabi=64", "64-bit MIPS"),
    ("sparc64", "-m32", "32-bit SPARC"),
])
def test_unknown_abi_is_refused_by_name(farstack, folder, name, flag, words):
    guest = build("bare.c", name, *BARE_FLAGS, flag, "-Wl,--entry=main")
    assert words in farstack.run("run", guest, status=125).stderr
    assert words in farstack.run("bt", folder / "no-stub", guest, status=1).stderr


def test_back_chain_of_s390x(crash):
    guest = build("crash.c", "s390x", "-O0", "-g0", "-mbackchain",
                  "-fno-asynchronous-unwind-tables")
    assert functions(crash(guest, "framed", 3)) == ["framed"] * 4 + ["main"]
