"""A file with no build id that is nearly what the target runs, and code that has been patched."""

import re

import pytest

from harness import build, build_bare, functions, wait_for
from harness.names import code_ranges

NO_ID = "-Wl,--build-id=none"
SOME = ["thumb", "aarch64", "ppc", "x86_64", "riscv64", "mips"]
CHAIN = ["fault", "heat", "main"]


def edition(processor, *flags):
    return build("names/edition.c", processor, NO_ID, "-fno-toplevel-reorder", *flags)


def kinds(result):
    return [warning["kind"] for warning in result["warnings"]]


def own_frames(result):
    return [frame for frame in result["threads"][0]["frames"] if frame.get("module") == "edition"]


def crash_with(farstack, stubs, running, given):
    return farstack.bt(stubs.qemu_user(running), given, "--continue")


@pytest.mark.parametrize("name", SOME)
def test_functions_that_changed_places_get_no_names(farstack, stubs, name):
    result = crash_with(farstack, stubs, edition(name, "-DREORDERED"), edition(name))
    assert kinds(result) == ["mismatch"] and len(own_frames(result)) >= len(CHAIN)
    assert not any("line" in frame for frame in own_frames(result))


@pytest.mark.parametrize("name", SOME)
def test_a_changed_constant_makes_the_names_guesses(farstack, stubs, name):
    result = crash_with(farstack, stubs, edition(name, "-DRETUNED"), edition(name))
    assert kinds(result) == ["mismatch"] and functions(result["threads"][0]) == CHAIN
    assert all(frame.get("guess") for frame in own_frames(result))


def test_a_library_that_proves_wrong_makes_way_for_the_next(farstack, stubs, folder):
    right, wrong = (edition("aarch64", "-shared", "-fPIC", flag)
                    for flag in ("-USAME", "-DREORDERED"))
    guest = build([], "aarch64", right, name="host")
    result = farstack.bt(stubs.qemu_user(guest), guest, wrong.copy(folder), "--continue")
    assert result["warnings"] == [] and functions(result["threads"][0]) == CHAIN


def test_a_profile_of_another_build_has_no_false_names(farstack, stubs):
    image, other = firmware("-DRETUNED"), firmware()
    machine = stubs.qemu_system(image, "cortex-m4")
    wait_for(lambda: machine.word_at(image.symbol("count")) > 10, "the firmware to count")
    result = farstack.run("profile", machine.endpoint, other, "--duration", "0.2")
    assert "is not what the target holds near" in result.stderr


def patched(guest, folder, patch):
    """A copy in which `patch` replaces what follows the call in heat(), which never returns."""
    listing = guest.tool("objdump", "-dF", "--no-show-raw-insn", "--disassemble=heat")
    start, offset = re.search(r"^(\w+) <heat> \(File Offset: (\w+)\)", listing, re.M).groups()
    lines = re.findall(r"^ +(\w+):\t(\S+)", listing, re.M)
    call = next(i for i, (_, name) in enumerate(lines) if name in ("call", "bl", "jal", "bal"))
    place = int(lines[call + 2][0], 16) - int(start, 16) + int(offset, 16)
    copy = guest.copy(folder)
    with open(copy.path, "r+b") as file:
        file.seek(place)
        file.write(bytes.fromhex(patch))
    return copy


@pytest.mark.parametrize("name, patch", [
    ("thumb", "00be"), ("thumb", "01de01de01de"), ("thumb", "00bf00bf"), ("aarch64", "000020d4"),
    ("aarch64", "1f2003d5"), ("aarch64", "00100014"), ("ppc", "7d821008"), ("x86_64", "cc"),
    ("x86_64", "e900100000"), ("riscv64", "0290"), ("mips", "0005000d")])
def test_breakpoints_no_ops_and_hooks_are_no_other_build(farstack, stubs, folder, name, patch):
    guest = edition(name)
    result = crash_with(farstack, stubs, patched(guest, folder, patch), guest)
    assert result["warnings"] == [] and functions(result["threads"][0]) == CHAIN
    assert not any(frame.get("guess") for frame in own_frames(result)[:len(CHAIN)])


def test_code_that_the_dynamic_linker_relocates_is_no_other_build(farstack, stubs):
    guest = build("crash.c", "i386", NO_ID, "-fno-pic", "-Wl,-z,notext")
    assert "TEXTREL" in guest.tool("readelf", "-d")
    result = farstack.bt(stubs.qemu_user(guest, "deep"), guest, "--continue")
    assert result["warnings"] == []
    assert functions(result["threads"][0]) == ["third", "second", "first", "main"]


@pytest.mark.parametrize("identity, expected", [(NO_ID, [1, 0]), ("-Wl,--build-id", [0, 0])])
def test_a_function_is_read_once_and_never_with_a_build_id(client, stubs, identity, expected):
    guest = edition("aarch64", identity)
    relay = stubs.relay(stubs.qemu_user(guest))
    client.attach(relay, guest)
    client.call("resume", until="fault", wait=True)
    counts = []
    for _ in expected:
        earlier = len(relay.reads)
        [thread] = client.call("backtrace")["threads"]
        assert functions(thread) == CHAIN
        counts.append(sum(0 <= int(thread["frames"][1]["pc"], 16) - start < size
                          for start, size in relay.reads[earlier:]))
        client.call("step")
    assert counts == expected


def firmware(*flags):
    return build_bare("names/board.c", "cortex-m4", "-DBALLAST", "-O1", *flags)


@pytest.mark.parametrize("running, given", [(["-DGROWN"], []), ([], ["-DGROWN"])])
def test_firmware_that_matches_only_in_part_has_not_moved(farstack, stubs, running, given):
    image, other = firmware(*running), firmware(*given)
    assert code_ranges(image)["rest"].start != code_ranges(other)["rest"].start
    machine = stubs.qemu_system(image, "cortex-m4")
    wait_for(lambda: machine.word_at(image.symbol("count")) > 10, "the firmware to count")
    result = farstack.run("bt", machine.endpoint, other, "--json").json
    assert kinds(result) == ["mismatch"] and str(other) in result["warnings"][0]["message"]
    frames = result["threads"][0]["frames"]
    assert len(frames) >= 4 and not any("function" in frame for frame in frames)
    assert result["threads"][0]["end"]["reason"] != "corrupt"


@pytest.mark.parametrize("change", ["-DPREFIXED", "-DDEEPER"])
def test_small_firmware_has_neither_moved_nor_been_damaged(farstack, stubs, change):
    image, other = (build_bare("names/small.c", "cortex-m4", "-O0", *flags)
                    for flags in ([change], []))
    machine = stubs.qemu_system(image, "cortex-m4")
    wait_for(lambda: machine.word_at(image.symbol("count")) > 0, "the firmware to count")
    result = farstack.run("bt", machine.endpoint, other, "--json").json
    [thread] = result["threads"]
    assert kinds(result) == ["mismatch"] and thread["end"]["reason"] != "corrupt"
    assert all(frame.get("guess") for frame in thread["frames"] if "function" in frame)
