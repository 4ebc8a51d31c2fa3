"""Exceptions in AArch64 firmware under qemu-system."""

import pytest

from harness import build_bare, wait_for

CALLS = ["third", "second", "first"]
MAIN = ["main", "_start"]
NOWHERE = "0xbad00000"


def build(*flags):
    return build_bare("firmware/aarch64.c", "aarch64-virt",
                      *(flag if flag.startswith("-") else f"-D{flag}" for flag in flags))


def names(thread):
    return [frame.get("function") or "cause" in frame and f"<{frame['cause']['name']}>" or None
            for frame in thread["frames"]]


def check(image, thread, *marks):
    """The thread holds these marks, bare function names and <boundaries>, and truly ends."""
    assert names(thread) == [mark and mark.partition(".")[0] for mark in marks]
    for frame, mark in zip(thread["frames"], marks):
        assert not frame.get("guess")
        if f"/* at {mark} */" in image.sources[0].read_text():
            assert frame["line"] == image.line(mark)
    assert thread["end"]["reason"] == "outermost"


def cause_of(thread):
    return next(frame["cause"] for frame in thread["frames"] if "cause" in frame)


@pytest.fixture
def fault(farstack, stubs):
    """fault(image) gives the stack of its handler."""
    def run(image, *options, files=None):
        machine = stubs.qemu_system(image, "aarch64-virt", *options)
        parked = image.symbol("parked")
        wait_for(lambda: machine.word_at(parked), "the handler to come to rest")
        files = [image] if files is None else files
        return farstack.run("bt", machine.endpoint, *files, "--json").json["threads"][0]
    return run


@pytest.mark.parametrize("level, machine",
                         [(1, "virt"), (2, "virtualization=on"), (3, "secure=on")])
def test_a_fault_at_each_level(fault, level, machine):
    image = build(f"LEVEL={level}")
    thread = fault(image, "-M", machine)
    check(image, thread, "handler", "synchronous", "<data abort>", *CALLS, *MAIN)
    assert cause_of(thread)["address"] == NOWHERE
    assert "external abort on a write" in cause_of(thread)["message"]


def test_vectors_that_save_nothing(fault):
    image = build("BARE")
    check(image, fault(image), "handler", "table", "<data abort>", *CALLS, *MAIN)


def test_shared_vectors_leave_the_cause_open(fault):
    image = build("SHARED")
    thread = fault(image)
    check(image, thread, "handler", "synchronous", "<exception>", *CALLS, *MAIN)
    assert "data abort" in cause_of(thread)["message"]


def test_only_the_inner_exception_has_a_syndrome(fault):
    image = build("NESTED")
    check(image, fault(image), "handler", "synchronous", "<data abort>", *CALLS, "handler.outer",
          "synchronous", "<synchronous exception>", "main.call", "_start")


def test_an_outer_exception_that_was_not_saved_is_lost(fault):
    thread = fault(build("NESTED", "BARE"))
    assert names(thread) == ["handler", "table", "<data abort>", *CALLS, "handler", "table",
                             "<synchronous exception>"]
    assert thread["end"]["reason"] == "missingRegister"


def test_a_fault_at_el0(fault):
    image = build("USER")
    check(image, fault(image), "handler", "synchronous", "<data abort>", *CALLS, "main")


@pytest.mark.parametrize("flags, last", [((), MAIN), (("USER",), ["main"])])
def test_a_wild_call(fault, flags, last):
    image = build("WILD", *flags)
    thread = fault(image)
    assert names(thread) == ["handler", "synchronous", "<instruction abort>", None, *CALLS, *last]
    assert cause_of(thread)["address"] == thread["frames"][3]["pc"] == NOWHERE


def test_with_no_file(fault):
    image = build()
    expected, found = ([(frame["pc"], frame["kind"]) for frame in thread["frames"][1:]]
                       for thread in (fault(image), fault(image, files=[])))
    assert found[:len(expected)] == expected


def test_user_space_that_no_file_covers(fault):
    thread = fault(build("USER"), files=[])
    assert [frame["kind"] for frame in thread["frames"]] == ["call", "call", "exception", "call"]
    assert "entered from user space" in thread["end"]["message"]


def test_every_instruction_of_entry(client, stubs):
    image = build("NESTED")
    machine = stubs.qemu_system(image, "aarch64-virt", "-S")
    client.call("attach", endpoint=machine.endpoint, elf=[image])
    client.call("resume", until=hex(image.symbol("table") + 0x200), wait=True)
    steps = 0
    while names(thread := client.call("backtrace")["threads"][0])[0] != "handler":
        check(image, thread, "synchronous" if steps else "table", "<supervisor call>",
              "main.call", "_start")
        assert "number 7" in cause_of(thread)["message"]
        client.call("step")
        steps += 1
    assert steps > 32
