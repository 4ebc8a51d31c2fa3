"""SFrame as assemblers write it. Debian's write version 1; tests/fixtures has the later ones."""

import struct

import pytest

from harness import PROCESSORS, ROOT, Guest, build, chain, functions, to_main
from harness.rows import our_rows, rules_of
from harness.sections import overwrite, sections

PT_LOAD, PF_W = 1, 2
CHAIN = ["leaf", "varying", "large", "huge", "main"]


@pytest.fixture(params=["x86_64-v1", "x86_64-v2", "x86_64-v2-pcrel", "x86_64-v3", "aarch64-v1",
                        "aarch64-v2-pcrel"])
def guest(request):
    arch, version, *_ = request.param.split("-")
    processor = PROCESSORS["aarch64-pac" if arch == "aarch64" else arch]
    if version == "v1":
        guest = build(["sframe/frames.c", "sframe/corners.S"], processor, "-g0", "-nostartfiles",
                      "-Wa,--gsframe", "-Wl,--section-start=.far=0x100000,--no-warn-rwx-segments")
    else:
        guest = Guest(ROOT / "tests/fixtures/sframe" / request.param, processor, ())
    assert f"v{guest.path.read_bytes()[sections(guest)['.sframe'].offset + 2]}" == version
    return guest


def loadable(guest):
    """QEMU 10 refuses a segment that has no bytes in the file, as that of .far, unless it can be
    written."""
    data = guest.path.read_bytes()
    start, count = struct.unpack_from("<Q16xH", data, 32)
    for at in range(start, start + 56 * count, 56):
        kind, flags, held = struct.unpack_from("<II24xQ", data, at)
        if (kind, held) == (PT_LOAD, 0):
            overwrite(guest, at + 4, bytes([flags | PF_W]))
    return guest


def only_sframe(guest, folder):
    copy = guest.copy(folder)
    copy.tool("objcopy", "-R", ".eh_frame", "-R", ".eh_frame_hdr")
    return loadable(copy)


def what_sframe_can_say(row):
    return {name: rule for name, rule in rules_of(row).items()
            if name in ("cfa", "rbp", "rip", "x29", "x30", "return") and rule != "same"}


def test_rows_agree_with_eh_frame_at_every_address(guest):
    places = sections(guest)
    assert places[".text"].address < places[".sframe"].address < places[".far"].address
    # Before version 3, the start of a program is described wrongly or not at all.
    addresses = [*range(places[".text"].address, guest.symbol("_start")), *places[".far"].addresses]
    pairs = set(zip(our_rows(".sframe", guest, addresses)[1],
                    our_rows(".eh_frame", guest, addresses)[1]))
    assert len(pairs) >= 10
    for ours, theirs in pairs:
        theirs = theirs.replace("{7600}", "rbp+0").replace("{767006}", "[rbp-16]")
        assert what_sframe_can_say(ours) == what_sframe_can_say(theirs)


@pytest.mark.parametrize("guest", ["x86_64-v1", "x86_64-v2", "x86_64-v2-pcrel", "x86_64-v3"],
                         indirect=True)
def test_plt_rows_repeat(guest):
    plt = sections(guest)[".plt"].addresses
    assert len(plt) == 3 * 16
    # Each entry pushes a word in the instruction that ends at 11.
    assert [rules_of(row)["cfa"] for row in our_rows(".sframe", guest, plt)[1]] == [
        "rsp+16"] * 6 + ["rsp+24"] * 10 + (["rsp+8"] * 11 + ["rsp+16"] * 5) * 2


def test_a_program_with_only_sframe(crash, folder, guest):
    thread = crash(only_sframe(guest, folder), options=["--registers"])
    assert functions(thread, "_start") == [*CHAIN, "_start"]
    assert {frame["method"] for frame in thread["frames"][1:]} == {"sframe"}
    # The code of the stopped leaf shows that it keeps them. SFrame tells nothing of them.
    kept = [[frame["registers"].get(name) for name in ("rbx", "x19")] for frame in thread["frames"]]
    assert kept[1] == kept[0] and kept[2] == [None, None]
    assert thread["end"]["reason"] == "outermost"


def test_sframe_is_found_by_its_segment(crash, folder, guest):
    expected = [frame["fileAddress"] for frame in to_main(crash(loadable(guest.copy(folder))))]
    bare = only_sframe(guest, folder)
    overwrite(bare, 0x28, bytes(8))  # e_shoff
    overwrite(bare, 0x3c, bytes(4))  # e_shnum, e_shstrndx
    frames = crash(bare)["frames"][:len(CHAIN)]
    assert [frame["fileAddress"] for frame in frames] == expected
    assert {frame["method"] for frame in frames[1:]} == {"sframe"}


def test_an_unknown_version_is_reported_once_and_passed_over(farstack, stubs, folder):
    guest = only_sframe(build("crash.c", "x86_64", "-O0", "-Wa,--gsframe"), folder)
    overwrite(guest, sections(guest)[".sframe"].offset + 2, b"\x09")
    result = farstack.bt(stubs.qemu_user(guest, "deep"), guest, "--continue")
    [warning] = result["warnings"]
    assert f"{guest}: .sframe cannot be used at offset 0x2: unknown version" in warning["message"]
    [thread] = result["threads"]
    assert chain(thread) == guest.chain("third", "second", "first", "main.deep")
    assert "sframe" not in {frame["method"] for frame in thread["frames"]}


def test_sframe_stands_in_for_a_damaged_eh_frame(farstack, stubs, folder):
    guest = build("crash.c", "x86_64", "-Wa,--gsframe").copy(folder)
    frames = sections(guest)[".eh_frame"]
    overwrite(guest, frames.offset, b"\x7f" * frames.size)
    result = farstack.bt(stubs.qemu_user(guest, "deep"), guest, "--continue")
    [warning] = result["warnings"]
    assert f"{guest}: .eh_frame cannot be used at offset 0x" in warning["message"]
    [thread] = result["threads"]
    assert chain(thread) == guest.chain("third", "second", "first", "main.deep")
    assert {frame["method"] for frame in to_main(thread)[1:]} == {"sframe"}
