"""Images that have moved, and files that are not what the target runs."""

import re
import subprocess
from pathlib import Path

import pytest

from harness import BOARDS, PROCESSORS, build, build_bare, chain, functions, wait_for
from harness.processors import Board

CHAIN = ("third", "second", "first", "main")
WITH_ID, WITHOUT_ID = "-Wl,--build-id", "-Wl,--build-id=none"


def mover(moved_by, *flags):
    return build_bare("mover.c", "arm-virt", "-fpie", f"-DMOVED_BY={moved_by:#x}", *flags)


def settled(stubs, image, moved_by):
    """A machine that has reached its loop, by the word of QEMU's monitor."""
    machine = stubs.qemu_system(image, BOARDS["arm-virt"])
    loop = image.symbol("third") + moved_by

    def in_loop():
        pc = int(re.search(r"R15=(\w+)", machine.monitor("info registers"))[1], 16)
        return 0 <= pc - loop < 32
    wait_for(in_loop, "the firmware to reach its loop")
    return machine


def kinds(result):
    return [warning["kind"] for warning in result["warnings"]]


@pytest.mark.parametrize("moved_by", [0x100000, 0x23450])
@pytest.mark.parametrize("identity", [WITH_ID, WITHOUT_ID])
def test_moved_image_is_found_and_reported(client, stubs, moved_by, identity):
    image = mover(moved_by, identity)
    client.call("attach", endpoint=settled(stubs, image, moved_by).endpoint, elf=[image])
    result = client.call("backtrace")
    assert chain(result["threads"][0]) == image.chain(*CHAIN)
    assert kinds(result) == ["relocated"] and hex(moved_by) in result["warnings"][0]["message"]
    [module] = client.call("modules")["modules"]
    assert (module["bias"], module["matches"]) == (hex(moved_by), True)


def test_image_is_followed_when_it_moves_between_stops(client, stubs):
    image = mover(0x100000)
    machine = stubs.qemu_system(image, "arm-virt", "-S")
    client.call("attach", endpoint=machine.endpoint, elf=[image])
    assert [module["bias"] for module in client.call("modules")["modules"]] == ["0x0"]
    client.call("resume", until=hex(image.symbol("third") + 0x100000), wait=True)
    assert functions(client.call("backtrace")["threads"][0]) == list(CHAIN)
    client.call("step")
    assert [module["bias"] for module in client.call("modules")["modules"]] == ["0x100000"]


def test_given_bias_overrides_the_search(farstack, stubs):
    image = mover(0x100000)
    machine = settled(stubs, image, 0x100000)
    right = farstack.run("bt", machine.endpoint, f"{image}@0x100000", "--json").json
    assert chain(right["threads"][0]) == image.chain(*CHAIN) and right["warnings"] == []
    wrong = farstack.run("bt", machine.endpoint, f"{image}@0x100010", "--json").json
    assert kinds(wrong) == ["mismatch"] and "bias" in wrong["warnings"][0]["message"]
    assert not any("function" in frame for frame in wrong["threads"][0]["frames"])


def test_a_process_with_a_wrong_bias_is_told_the_right_one(farstack, stubs):
    guest = build("crash.c", "thumb")

    def ask(bias):
        return farstack.run("bt", stubs.qemu_user(guest, "deep").endpoint, f"{guest}@{bias}",
                            "--continue", "--json", "--sysroot", guest.processor.sysroot).json
    wrong = ask("0x1000")
    assert kinds(wrong) == ["mismatch"]
    right = ask(re.search(r"with the bias (\w+), not 0x1000", wrong["warnings"][0]["message"])[1])
    assert functions(right["threads"][0]) == list(CHAIN) and right["warnings"] == []


def test_a_file_that_lies_in_blank_memory_is_named(farstack, stubs):
    image = mover(0)
    result = farstack.run("bt", settled(stubs, image, 0).endpoint, f"{image}@0x200000", "--json")
    assert kinds(result.json) == ["mismatch"]


@pytest.mark.parametrize("moved_by", [0, 0x100000])
@pytest.mark.parametrize("identity", [WITH_ID, WITHOUT_ID])
def test_firmware_of_another_build_gives_addresses_and_no_names(client, stubs, moved_by, identity):
    image, other = mover(moved_by, identity), mover(moved_by, identity, "-DANOTHER_BUILD")
    client.call("attach", endpoint=settled(stubs, image, moved_by).endpoint, elf=[other])
    result = client.call("backtrace")
    assert kinds(result) == ["mismatch"] and str(other) in result["warnings"][0]["message"]
    assert [module["matches"] for module in client.call("modules")["modules"]] == [False]
    frames = result["threads"][0]["frames"]
    assert not any("function" in frame or "line" in frame for frame in frames)
    pcs = [hex(int(frame["pc"], 16) - moved_by - 1) for frame in frames[1:4]]
    assert image.tool("addr2line", "-f", "-e", after=pcs).split()[::2] == list(CHAIN[1:])


@pytest.mark.parametrize("flags", [[WITH_ID], [WITHOUT_ID], ["-static"]])
def test_program_of_another_build_gives_no_wrong_names(client, stubs, flags):
    guest, other = build("crash.c", "aarch64", *flags), build("crash.c", "aarch64", "-O1", *flags)
    client.attach(stubs.qemu_user(guest, "deep"), other)
    client.call("resume", wait=True)
    result = client.call("backtrace")
    assert kinds(result) == ["mismatch"]
    assert client.call("modules")["modules"][0]["matches"] is False
    frames = result["threads"][0]["frames"]
    assert len(frames) > 4 and not any("line" in frame for frame in frames)


U_BOOTS = {
    "arm": ("qemu_arm", "u-boot.bin", ("-M", "virt"), {"bl", "blx"}),
    "ppc": ("qemu-ppce500", "uboot.elf", ("-M", "ppce500"), {"bl", "bctrl", "blrl"}),
}


def mnemonic_before(processor, elf, address):
    listing = subprocess.run(
        [processor.tool("objdump"), "-d", "--no-show-raw-insn", f"--start-address={address - 4}",
         f"--stop-address={address}", elf], check=True, capture_output=True, text=True).stdout
    return listing.splitlines()[-1].split()[1]


@pytest.mark.parametrize("name", U_BOOTS)
def test_u_boot_at_its_prompt(farstack, stubs, name):
    board, bios, machine_options, calls = U_BOOTS[name]
    folder = Path("/usr/lib/u-boot", board)
    machine = stubs.qemu_system(folder / bios, Board(name, PROCESSORS[name], machine_options, ()),
                                load="-bios", stdin=subprocess.PIPE)

    def at_prompt():
        machine.process.stdin.write(b"\n")
        machine.process.stdin.flush()
        return "=> " in machine.process.output()
    wait_for(at_prompt, "U-Boot's prompt")

    # It polls its console, so how deep it is depends on the moment.
    def deep_stack():
        result = farstack.run("bt", machine.endpoint, folder / "uboot.elf", "--json").json
        frames = result["threads"][0]["frames"]
        certain = [frame for frame in frames if frame["kind"] == "call" and not frame.get("guess")]
        for callee, frame in zip(frames, frames[1:]):
            if callee["kind"] == frame["kind"] == "call" and "module" in frame:
                address = int(frame["fileAddress"], 16)
                assert frame["pc"] != callee["pc"], "nothing here is recursive"
                assert mnemonic_before(PROCESSORS[name], folder / "uboot.elf", address) in calls
        assert kinds(result) == ["relocated"]
        return len(certain) >= 10
    wait_for(deep_stack, "a stack of ten frames")
    assert machine.is_running()
