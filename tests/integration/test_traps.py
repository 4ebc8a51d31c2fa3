"""Exceptions on ARM's A profile, RISC-V and PowerPC, under qemu-system."""

import subprocess
from pathlib import Path

import pytest

from harness import PROCESSORS, build_bare, functions, wait_for
from harness.processors import Board

FAULT = ("third", "second", "first", "main")
CAUSES = {"arm-virt": {"name": "data abort", "address": "0xf0000000"},
          "riscv-virt": {"name": "load access fault", "address": "0x10"},
          "ppc-e500": {"name": "data TLB error", "address": "0x70000010"}}


def build(board, *flags):
    return build_bare("firmware/traps.c", board, *flags)


def come_to_rest(stubs, image, board):
    machine = stubs.qemu_system(image, board)
    parked = image.symbol("parked")
    wait_for(lambda: machine.word_at(parked), "the handler to come to rest")
    return machine


def split(thread):
    """The handler's frames, the cause, and the interrupted frames. None may be a guess."""
    frames = thread["frames"]
    assert not [frame for frame in frames if frame.get("guess")], frames[0]["pc"]
    [index] = [index for index, frame in enumerate(frames) if frame["kind"] == "exception"]
    return frames[:index], frames[index]["cause"], frames[index + 1:]


def places(frames):
    return [(frame.get("function"), frame.get("line")) for frame in frames[:len(FAULT)]]


def bt(farstack, machine, image, *options):
    return farstack.run("bt", machine.endpoint, image, "--json", *options).json["threads"][0]


@pytest.mark.parametrize("board, flags, handler", [
    *((board, (), ["serve", "handler"]) for board in CAUSES),
    ("riscv-virt", ("-DENDLESS",), ["park"]), ("ppc-e500", ("-DENDLESS",), ["park"]),
    ("riscv-virt", ("-DCOMPILED",), ["serve", "compiled_handler"])])
def test_fault_leads_to_the_true_chain(farstack, stubs, board, flags, handler):
    image = build(board, *flags)
    thread = bt(farstack, come_to_rest(stubs, image, board), image)
    inner, cause, outer = split(thread)
    assert [frame["function"] for frame in inner] == handler
    assert places(outer) == image.chain(*FAULT)
    assert thread["end"]["reason"] == "outermost"
    assert cause == CAUSES[board]


@pytest.mark.parametrize("flag", ["-DBANKED", "-DENDLESS"])
def test_arm_mode_whose_registers_the_stub_hides(farstack, stubs, flag):
    image = build("arm-virt", flag)
    machine = come_to_rest(stubs, image, "arm-virt")
    thread = bt(farstack, machine, image)
    [cause] = [frame["cause"] for frame in thread["frames"] if "cause" in frame]
    guessed = [frame for frame in thread["frames"] if frame.get("guess")]
    assert places(guessed)[:3] == image.chain(*FAULT[1:])
    assert "sp_svc" in cause.pop("message")
    assert cause == CAUSES["arm-virt"]

    sp, lr = (machine.word_at(image.symbol("interrupted") + offset) for offset in (0, 4))
    thread = bt(farstack, machine, image, "--reg", f"sp_svc={sp:#x}", "--reg", f"lr_svc={lr:#x}")
    assert places(split(thread)[2]) == image.chain(*FAULT)


def test_start_up_code_that_ends_in_mret_is_no_handler(farstack, stubs):
    image = build("riscv-virt", "-DLEAVES")
    thread = bt(farstack, come_to_rest(stubs, image, "riscv-virt"), image)
    assert functions(thread) == ["serve", *FAULT]


def step_through_handler(client, is_over):
    """The interrupted frames as seen from each instruction."""
    seen = []
    while not is_over(thread := client.call("backtrace")["threads"][0]):
        seen.append([(frame["pc"], frame.get("sp")) for frame in split(thread)[2]])
        client.call("step")
    return seen


@pytest.mark.parametrize("board", ["riscv-virt", "ppc-e500"])
def test_every_instruction_of_a_handler(client, stubs, board):
    image = build(board, "-DRETURNS")
    machine = stubs.qemu_system(image, board, "-S")
    client.call("attach", endpoint=machine.endpoint, elf=[image])
    client.call("resume", until="handler", wait=True)
    assert places(split(client.call("backtrace")["threads"][0])[2]) == image.chain(*FAULT)
    steps = iter(range(18))
    seen = step_through_handler(client, lambda thread: thread["frames"][0]["function"] == "third"
                                or next(steps, None) is None)
    assert len(seen) > 12 and seen == seen[:1] * len(seen)


def test_every_instruction_of_u_boots_timer_interrupt(client, stubs):
    """Where it returns to is the truth."""
    elf = Path("/usr/lib/u-boot/qemu-ppce500/uboot.elf")
    machine = stubs.qemu_system(elf, Board("ppc", PROCESSORS["ppc"], ("-M", "ppce500"), ()),
                                load="-bios", stdin=subprocess.PIPE)
    wait_for(lambda: "autoboot" in machine.process.output(), "U-Boot to start")
    client.call("attach", endpoint=machine.endpoint, elf=[elf])
    words = machine.monitor("info registers").split()
    client.call("resume", until=f"{int(words[words.index('IVPR') + 1], 16) + 0x9c0:#x}", wait=True)
    assert split(client.call("backtrace")["threads"][0])[1] == {"name": "decrementer"}
    seen = step_through_handler(
        client, lambda thread: all(frame["kind"] == "call" for frame in thread["frames"]))
    [thread] = client.call("backtrace")["threads"]
    after = [(frame["pc"], frame["sp"]) for frame in thread["frames"]]
    assert len(seen) > 100 and len(after) >= 4
    assert seen == [after] * len(seen)
