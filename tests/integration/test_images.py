"""ELF files as users have them: stripped, split, damaged, rebuilt, or only in a target's memory."""

import os
import random
import re
import shutil
import subprocess

import pytest

from harness import HOST, build, wait_for
from harness.names import Names, code_ranges

INLINES = ["names/inlines.c", "names/helper.c"]
MAPPED_SIZE = 2 << 20  # a file this large is mapped rather than copied


def split(guest, folder, debug_file):
    """A stripped copy in `folder`, with a link to its debug information in `debug_file`."""
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run([guest.processor.tool("objcopy"), "--only-keep-debug", guest, debug_file],
                   check=True)
    stripped = guest.copy(folder)
    stripped.tool("objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}")
    return stripped


def build_id(guest):
    return re.search(r"Build ID: (\w+)", guest.tool("readelf", "-n"))[1]


def probe(guest):
    """An address in long_function."""
    return code_ranges(guest)["long_function"].start + 40


def full_answer(names, guest):
    names.open(guest)
    answer = names.ask("names", probe(guest)), names.ask("tables", probe(guest))
    assert answer[0]["places"][-1][0] == "long_function" and answer[0]["places"][-1][2]
    return answer


def pad(path):
    os.truncate(path, MAPPED_SIZE)


@pytest.mark.parametrize("name, linker_option, place", [
    ("thumb", "--build-id", "debug/.build-id/{id}.debug"),
    ("ppc64", "--build-id", "root/usr/lib/debug/.build-id/{id}.debug"),
    ("thumb", "--build-id", "debug/inlines.dbg"),
    ("ppc", "--build-id=none", "root/bin/inlines.dbg"),
    ("thumb", "--build-id=none", "root/bin/.debug/inlines.dbg"),
    ("thumb", "--build-id=none", "root/usr/lib/debug/bin/inlines.dbg"),
])
def test_a_separate_debug_file_gives_the_same_answers(processes, folder, name, linker_option,
                                                      place):
    guest = build(INLINES, name, f"-Wl,{linker_option}")
    if "{id}" in place:
        place = place.format(id=f"{build_id(guest)[:2]}/{build_id(guest)[2:]}")
    stripped = split(guest, folder / "root/bin", folder / place)
    names = Names(processes, "--sysroot", folder / "root", "--debug-dir", folder / "debug")
    expected = full_answer(names, guest)
    names.open(stripped)
    assert (names.ask("names", probe(guest)), names.ask("tables", probe(guest))) == expected
    assert names.ask("warnings") == []
    names.finish()


@pytest.mark.parametrize("linker_option", ["--build-id", "--build-id=none"])
def test_a_debug_file_from_another_build_is_refused(names, folder, linker_option):
    guest = build(INLINES, HOST, f"-Wl,{linker_option}")
    stripped = split(guest, folder, folder / "inlines.dbg")
    split(build(INLINES, HOST, f"-Wl,{linker_option}", "-O0"), folder / "other",
          folder / "inlines.dbg")
    names.open(stripped)
    assert names.chain(probe(guest)) == [(None, 0)]
    [warning] = names.ask("warnings")
    assert "inlines.dbg" in warning and "another build" in warning


def segments(guest):
    """[(offset, address, size in the file)] of the loaded segments."""
    rows = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", guest.tool("readelf", "-lW"))
    return [tuple(int(number, 16) for number in row) for row in rows]


def library(processor):
    return build(INLINES, processor, "-shared", "-fPIC", "-g0", "-funwind-tables")


def answers(names, guest):
    found = [(names.symbol(code.start + 4), names.ask("tables", code.start + 4))
             for name, code in code_ranges(guest).items()
             if name in ("helper", "long_function", "main")]
    assert len(found) == 3 and all(symbol and tables for symbol, tables in found)
    return found


def test_a_file_without_section_headers(names, folder, processor):
    guest = library(processor)
    described = names.open(guest)
    expected = answers(names, guest)
    contents = bytearray(guest.path.read_bytes())
    word = 4 * contents[4]
    contents[24 + 2 * word:24 + 3 * word] = bytes(word)  # e_shoff
    contents[36 + 3 * word:40 + 3 * word] = bytes(4)  # e_shnum and e_shstrndx
    (folder / "bare").write_bytes(contents)
    assert names.open(folder / "bare") == {**described, "image": 1}
    assert answers(names, guest) == expected


def test_an_image_from_memory(names, folder, processor):
    guest = library(processor)
    names.open(guest)
    expected = answers(names, guest)
    contents = guest.path.read_bytes()
    base = 0x7f000000
    with open(folder / "memory", "wb") as memory:
        for offset, address, size in segments(guest):
            memory.seek(address)
            memory.write(contents[offset:offset + size])
        if processor.name == "ppc64":  # the loader relocates function descriptors
            for address, addend in re.findall(r"^(\w+) +\w+ R_PPC64_RELATIVE +(\w+)",
                                              guest.tool("readelf", "-rW"), re.M):
                memory.seek(int(address, 16))
                memory.write((base + int(addend, 16)).to_bytes(8, "big"))
    loaded = names.ask("memory", base, folder / "memory")
    assert (loaded["bias"], loaded["buildId"]) == (base, build_id(guest))
    assert loaded["reads"] <= 12
    assert answers(names, guest) == expected


def test_files_that_cannot_be_used(names, folder):
    os.mkfifo(folder / "pipe")
    (folder / "empty").touch()
    (folder / "script").write_text("#!/bin/sh\n")
    (folder / "stump").write_bytes(build(INLINES, HOST).path.read_bytes()[:30])
    shutil.copy(build(INLINES[1], HOST, "-c"), folder / "object")
    for name, kind, cause in [
        ("missing", "absent", "No such file"), (".", "invalid", "a directory"),
        ("pipe", "invalid", "not a regular file"), ("empty", "invalid", "not an ELF file"),
        ("script", "invalid", "not an ELF file"), ("stump", "invalid", "truncated"),
        ("object", "invalid", "an object file"),
    ]:
        failure = names.ask("open", folder / name)
        assert failure["error"] == kind
        assert str(folder / name) in failure["message"] and cause in failure["message"]


def ask_everything(names, addresses):
    for address in addresses:
        assert names.places(address)
        assert names.ask("tables", address) is not None
    names.ask("functions", "main")
    return names.ask("warnings")


def test_a_truncated_file_is_refused_or_warned_of(names, folder):
    guest = build(INLINES, "thumb")
    contents, addresses = guest.path.read_bytes(), [probe(guest)]
    for size in range(1, len(contents), 211):
        (folder / str(size)).write_bytes(contents[:size])
        if "error" not in names.ask("open", folder / str(size)):
            assert "truncated" in ask_everything(names, addresses)[0]


@pytest.mark.parametrize("sources, name, flags", [
    (INLINES, "ppc64", "-gdwarf-4"), (INLINES, "thumb", "-gz"),
    ("names/scopes.cpp", "x86_64", "-flto")])
def test_random_damage_is_survived(names, folder, sources, name, flags):
    guest = build(sources, name, flags)
    contents = guest.path.read_bytes()
    addresses = [code[len(code) // 2] for code in code_ranges(guest).values()]
    offset, _, size = segments(guest)[-1]
    regions = [range(1024), range(offset + size, len(contents))]
    chance = random.Random(1)
    warned = 0
    for attempt in range(150):
        damaged = bytearray(contents)
        region = regions[attempt % 5 != 0]
        for _ in range(chance.choice([2, 10, 50])):
            damaged[chance.choice(region)] = chance.choice([0, 0xff, chance.randrange(256)])
        (folder / str(attempt)).write_bytes(damaged)
        if "error" not in names.ask("open", folder / str(attempt)):
            warned += bool(ask_everything(names, addresses))
    assert warned


def test_an_unchanged_file_is_shared_and_a_rewritten_one_is_not(names, folder):
    path = build(INLINES, HOST).copy(folder).path
    wait_for(lambda: names.open(path)["image"] == names.open(path)["image"], "a shared image")
    before, times = names.open(path), path.stat()
    identity = bytes.fromhex(before["buildId"])
    path.write_bytes(path.read_bytes().replace(identity, identity[::-1]))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert names.open(path)["buildId"] == identity[::-1].hex()


@pytest.mark.parametrize("large", [False, True])
def test_a_held_file_outlives_its_replacement(names, folder, large):
    guest = build(INLINES, HOST)
    expected, _ = full_answer(names, guest)
    path = guest.copy(folder).path
    if large:
        pad(path)
    names.open(path)
    if large:
        path.unlink()
    path.write_bytes(b"rebuilt")
    assert names.ask("names", probe(guest)) == expected


@pytest.mark.parametrize("moved", [False, True])
@pytest.mark.parametrize("used", [False, True])
def test_a_large_file_cut_short_while_held(names, folder, used, moved):
    guest = build(INLINES, HOST)
    path = guest.copy(folder).path
    pad(path)
    names.open(path)
    if used:
        assert names.ask("tables", probe(guest)) and names.function(probe(guest))
    if moved:  # so that only the fault itself can tell
        path = path.rename(folder / "moved")
    os.truncate(path, 0)
    assert names.ask("tables", probe(guest)) == {}
    assert names.chain(probe(guest) + 1) == [(None, 0)]
    assert any("rewritten while in use" in warning for warning in names.ask("warnings"))
