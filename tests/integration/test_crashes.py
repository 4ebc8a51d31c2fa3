"""Everyday crashes of a PIE against Debian's stripped C library, much of which has no tables."""

import functools
import re
import subprocess

import pytest

from harness import build, to_main

# The guest's own frames, and the library's exported functions that must lie between, in order.
SCENES = {
    "assert": (["fail_assertion", "main.assert"], ["raise", "abort", "assert_fail"]),
    "free": (["free_twice", "main.free"], ["raise", "abort", "free"]),
    "qsort": (["compare", "sort", "main.qsort"], ["qsort"]),
    "null": (["call_null", "main.null"], []),
    "handler": (["on_signal", "send", "main"], ["raise"]),
    "altstack": (["on_signal", "send", "main"], ["raise"]),
}

CALL = re.compile(r":\t(call|bl|blx|blr|bctrl|bal|jal|jalr|brasl|basr|bras)\b")
CALL_SIZES = {"x86_64": (5, 2, 3, 4, 6, 7), "i386": (5, 2, 3, 4, 6, 7), "s390x": (6, 2, 4),
              "sparc64": (8,), "mips": (8,), "mipsel": (8,)}


@functools.cache
def follows_call(processor, path, address):
    """Asks objdump, from each place where a call that returns to `address` could begin."""
    is_thumb = processor.triplet == "arm-linux-gnueabihf"
    for size in CALL_SIZES.get(processor.arch, (4, 2)):
        listing = subprocess.check_output(
            [processor.tool("objdump"), "--disassemble", "--no-show-raw-insn",
             *(["-Mforce-thumb"] if is_thumb else []), f"--start-address={address - size}",
             f"--stop-address={address}", path], text=True)
        if re.search(rf"{address - size:x}{CALL.pattern}", listing):
            return True
    return False


@pytest.mark.parametrize("scene", SCENES)
def test_chain_reaches_main(client, stubs, processor, scene):
    guest = build("mishaps.c", processor)
    own, landmarks = SCENES[scene]
    client.attach(stubs.qemu_user(guest, scene), guest)
    client.call("resume", wait=True)
    frames = to_main(client.call("backtrace")["threads"][0])
    assert [(frame.get("function"), frame.get("line")) for frame in frames
            if frame.get("module") == "mishaps"] == guest.chain(*own)
    assert not [frame for frame in frames if frame.get("guess")]
    assert [frame["kind"] for frame in frames].count("signal") == ("send" in own)

    library = [frame for frame in frames
               if frame.get("module") == "libc.so.6" and frame["kind"] == "call"]
    names = " ".join(frame.get("function", "?") for frame in library)
    assert re.search(".*".join(landmarks), names), names
    paths = {module["name"]: module.get("path") for module in client.call("modules")["modules"]}
    for frame in library:
        assert frame["method"] in ("registers", "signal") or follows_call(
            processor, paths["libc.so.6"], int(frame["fileAddress"], 16)), frame
