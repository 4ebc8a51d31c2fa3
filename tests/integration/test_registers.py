"""Registers in any frame, and stacks that start from a saved context."""

import re

import pytest

from harness import build, chain, functions, to_main
from harness.guests import BARE_FLAGS


@pytest.mark.parametrize("name, register, scratch", [
    ("x86_64", "r12", "rax"),
    ("ppc", "r31", "r3"),
])
def test_register_saved_where_only_an_expression_tells(crash, name, register, scratch):
    thread = crash(build("saved_register.S", name, *BARE_FLAGS), options=["--registers"])
    assert functions(thread) == ["stop", "hider", "keeper", "_start"]
    registers = [frame["registers"] for frame in thread["frames"]]
    assert [int(frame[register], 16) for frame in registers[:3]] == [7, 0, 111222333]
    assert [scratch in frame for frame in registers] == [True, False, False, False]


@pytest.mark.parametrize("name", ["x86_64", "aarch64", "thumb", "s390x"])
def test_suspended_coroutine(client, stubs, name):
    guest = build("coroutine.c", name)
    stub = stubs.qemu_user(guest)
    client.attach(stub, guest)
    client.call("resume", wait=True)
    context = dict(re.findall(r"(\w+)=(\w+)", stub.process.output()))
    [thread] = client.call("backtrace", **{"from": context})["threads"]
    assert chain(thread, "body") == guest.chain("yield", "produce", "body")
    assert not any(frame.get("guess") for frame in to_main(thread, "body"))
    # Nothing tells where a function starts in Debian's C library for ARM.
    assert thread["end"]["reason"] == "outermost" or name == "thumb"
    assert functions(client.call("backtrace")["threads"][0]) == ["main"]
