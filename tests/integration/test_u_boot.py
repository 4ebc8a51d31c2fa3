"""Faults in Debian's U-Boot, whose files have no symbols. The truth is what it prints."""

import re
import subprocess
from pathlib import Path

from harness import PROCESSORS, wait_for
from harness.processors import Board

FOLDER = Path("/usr/lib/u-boot")


class UBoot:
    """One that has come to its prompt. A reset halts the machine."""

    def __init__(self, stubs, processor, machine, name, image):
        self.elf = FOLDER / name / "uboot.elf"
        options = ("-M", machine, "-no-reboot", "-no-shutdown")
        board = Board(name, PROCESSORS[processor], options, ())
        self.machine = stubs.qemu_system(FOLDER / name / image, board, load="-bios",
                                         stdin=subprocess.PIPE)
        wait_for(lambda: "autoboot" in self.machine.process.output(), "U-Boot to start")
        self.type("", "=> ")

    def type(self, command, last_words):
        process = self.machine.process
        process.stdin.write(f"{command}\n".encode())
        process.stdin.flush()
        wait_for(lambda: last_words in process.output(), f"U-Boot to say {last_words}")
        return process.output()

    def thread(self, farstack):
        return farstack.run("bt", self.machine.endpoint, self.elf, "--json").json["threads"][0]

    def frames(self, farstack):
        return self.thread(farstack)["frames"]

    def interrupted(self, farstack):
        """The outermost boundary's cause, and the frames beyond it."""
        frames = self.frames(farstack)
        assert not any(frame.get("guess") for frame in frames)
        last = max(index for index, frame in enumerate(frames) if "cause" in frame)
        return frames[last]["cause"], frames[last + 1:]


def number(text, pattern):
    return int(re.search(pattern, text)[1], 16)


def pcs(frames):
    return [int(frame["pc"], 16) for frame in frames]


def test_powerpc(farstack, stubs):
    u_boot = UBoot(stubs, "ppc", "ppce500", "qemu-ppce500", "uboot.elf")
    at_prompt = [(frame["pc"], frame["sp"]) for frame in u_boot.frames(farstack)
                 if frame["kind"] == "call"]
    assert len(set(at_prompt)) == len(at_prompt)

    text = u_boot.type("md 0x70000000", "Please RESET")
    cause, frames = u_boot.interrupted(farstack)
    assert cause == {"name": "data TLB error", "address": "0x70000000"}
    # Its first entry is what an earlier call has left where the next would save its link.
    _, *callers = re.search(r"Call backtrace:([\s0-9A-F]+\s)", text)[1].split()
    assert pcs(frames) == [number(text, r"NIP: (\w+)"), *(int(pc, 16) for pc in callers)]
    assert [pc for pc, _ in at_prompt[-5:]] == [frame["pc"] for frame in frames[-5:]]
    assert u_boot.thread(farstack)["end"]["reason"] == "outermost"


def test_arm(farstack, stubs):
    """Its entries change modes by a return from the exception, and never come back."""
    u_boot = UBoot(stubs, "arm", "virt", "qemu_arm", "u-boot.bin")
    text = u_boot.type("md 0xf0000000", "resetting")
    cause, frames = u_boot.interrupted(farstack)
    assert cause == {"name": "data abort", "address": "0xf0000000"}
    assert pcs(frames)[0] == number(text, r"\npc : \[<(\w+)>")
    assert int(frames[0]["sp"], 16) == number(text, r"sp : (\w+)")
    assert len(frames) > 8


def test_callers_in_the_rom_that_it_has_moved_from(farstack, stubs):
    frames = UBoot(stubs, "i386", "pc", "qemu-x86", "u-boot.rom").frames(farstack)
    in_rom = [frame for frame in frames if int(frame["pc"], 16) >= 0xfff00000]
    assert len(in_rom) >= 2 and in_rom == frames[-len(in_rom):] != frames
    assert all(frame["fileAddress"] == frame["pc"] for frame in in_rom)
