"""Registers in any frame, and stacks that start from a saved context."""

import re

import pytest

from harness import build, build_bare, chain, functions, to_main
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


def test_given_register_that_nobody_knows_is_pointed_out(farstack, stubs):
    guest = build("crash.c", "thumb")
    given = [word for name in ("R4", "fpscr", "r44", "psp") for word in ("--reg", f"{name}=0")]
    result = farstack.bt(stubs.qemu_user(guest, "deep"), guest, "--continue", *given)
    assert [re.search(r"'(\w+)'", warning["message"])[1] for warning in result["warnings"]
            if warning["kind"] == "unknownRegister"] == ["r44", "psp"]


def test_cortex_m_has_its_stack_registers_whatever_the_stub_shows(farstack, stubs):
    image = build_bare("firmware/cortex_m.c", "cortex-m4")
    given = [word for name in ("psp", "msp", "control", "pps") for word in ("--reg", f"{name}=0")]
    stub = stubs.qemu_system(image, "cortex-m4")
    [warning] = farstack.run("bt", stub.endpoint, image, "--json", *given).json["warnings"]
    assert "'pps'" in warning["message"]
