"""Names that lie in MiniDebugInfo, in dwz's supplementary files, and in split DWARF."""

import lzma
import random
import shutil
import subprocess

import pytest

from harness import GUESTS, HOST, PROCESSORS, Guest, build, functions
from harness.guests import compiler_command
from harness.names import Names, code_ranges
from harness.sections import overwrite, sections

INLINES = ["names/inlines.c", "names/helper.c"]


def all_places(names, guest, reference):
    names.open(guest)
    return [names.places(address) for code in code_ranges(reference).values()
            for address in code[::4]]


def with_mini_debug_info(guest, folder, pack=lzma.compress):
    stripped, mini = guest.copy(folder), folder / "mini"
    guest.tool("objcopy", "--only-keep-debug", "--strip-debug", after=[mini])
    mini.write_bytes(pack(mini.read_bytes()))
    stripped.tool("objcopy", "--strip-all", f"--add-section=.gnu_debugdata={mini}")
    assert not {".symtab", ".debug_info"} & set(sections(stripped))
    return stripped


@pytest.mark.parametrize("name", ["x86_64", "ppc64"])
def test_mini_debug_info(crash, folder, name):
    guest = with_mini_debug_info(build("crash.c", name), folder)
    assert functions(crash(guest, "deep")) == ["third", "second", "first", "main"]


@pytest.mark.parametrize("pack", [lambda data: lzma.compress(data)[:-40],
                                  lambda data: lzma.compress(data[1:]),
                                  lambda data: lzma.compress(data + bytes(129 << 20), preset=0)],
                         ids=["cut", "no ELF", "huge"])
def test_bad_mini_debug_info(names, folder, pack):
    guest = build("crash.c", HOST)
    names.open(with_mini_debug_info(guest, folder, pack))
    assert names.function(guest.symbol("main")) is None
    [warning] = names.ask("warnings")
    assert f"{folder}/crash: .gnu_debugdata" in warning


@pytest.mark.parametrize("offset, data, complaint", [
    (0, b"\x07", "a method other than zlib and zstd"),
    (8, b"\xff" * 5, ".debug_info is damaged"),  # a terabyte
    (24, b"\xff" * 8, ".debug_info is damaged"),
])
def test_bad_zstd_section(names, folder, offset, data, complaint):
    guest = build("crash.c", HOST).copy(folder)
    guest.tool("objcopy", "--compress-debug-sections=zstd")
    overwrite(guest, sections(guest)[".debug_info"].offset + offset, data)
    names.open(guest)
    assert names.function(guest.symbol("main")) == "main"
    assert complaint in names.ask("warnings")[0]


def run_dwz(guest, folder, *options):
    """Whatever two copies have in common moves to the file `common`."""
    first, second = guest.copy(folder / "bin"), guest.copy(folder / "other")
    subprocess.run(["dwz", "-m", folder / "common", *options, first, second], check=True)
    assert {".gnu_debugaltlink", ".debug_sup"} & set(sections(first))
    return first


@pytest.mark.parametrize("options", [(), ("--relative",), ("--dwarf-5",)], ids=str)
@pytest.mark.parametrize("sources, name", [(INLINES, "ppc"), ("names/scopes.cpp", "x86_64")])
def test_supplementary_file(names, folder, sources, name, options):
    guest = build(sources, name)
    assert all_places(names, run_dwz(guest, folder, *options), guest) == all_places(
        names, guest, guest)


@pytest.mark.parametrize("options", [(), ("--dwarf-5",)], ids=str)
def test_supplementary_file_that_is_elsewhere_or_wrong(names, processes, folder, options):
    guest = build(INLINES, HOST)
    packed = run_dwz(guest, folder, "-M", "/usr/lib/debug/.dwz/common", *options)
    all_places(names, packed, guest)
    [warning] = names.ask("warnings")
    assert "cannot find the supplementary debug file /usr/lib/debug/.dwz/common" in warning

    (folder / ".dwz").mkdir()
    (folder / "common").rename(folder / ".dwz/common")
    run_dwz(build("crash.c", HOST), folder / "wrong", *options)
    right, wrong = (Names(processes, "--debug-dir", place) for place in (folder, folder / "wrong"))
    assert all_places(right, packed, guest) == all_places(names, guest, guest)
    all_places(wrong, packed, guest)
    assert "wrong/common is damaged or from another build" in wrong.ask("warnings")[0]
    right.finish()
    wrong.finish()


def build_split(folder, sources, name, compiler, *flags):
    """The guest, and the same code with all of its debug information."""
    processor, paths = PROCESSORS[name], [GUESTS / source for source in sources]
    command = [*compiler_command(processor, compiler, paths), *processor.flags, "-O2", "-g", *flags]
    folder.mkdir(exist_ok=True)
    subprocess.run([*command, *paths, "-o", "whole"], check=True, cwd=folder)
    subprocess.run([*command, "-gsplit-dwarf", "-c", *paths], check=True, cwd=folder)
    subprocess.run([*command, *(f"{path.stem}.o" for path in paths), "-o", "split"], check=True,
                   cwd=folder)
    assert len(list(folder.glob("*.dwo"))) == len(sources)
    return (Guest(folder / program, processor, paths) for program in ("split", "whole"))


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("sources, name, compiler, flag", [
    (INLINES, "x86_64", "gcc", "-O2"), (INLINES, "x86_64", "clang", "-O2"),
    (INLINES, "ppc", "gcc", "-fno-reorder-functions"),
    (INLINES, "thumb", "clang", "-ffunction-sections"),
    (["names/scopes.cpp"], "x86_64", "gcc", "-O2"),
])
def test_split_dwarf(names, folder, sources, name, compiler, flag, version):
    split, whole = build_split(folder, sources, name, compiler, flag, version)
    expected = all_places(names, whole, whole)
    assert any(len(places) > 1 for places in expected)
    assert all_places(names, split, whole) == expected
    assert names.ask("warnings") == []


@pytest.mark.parametrize("compiler, version, packer", [("gcc", "-gdwarf-4", "dwp"),
                                                       ("clang", "-gdwarf-5", "llvm-dwp")])
def test_package_of_split_units(names, folder, compiler, version, packer):
    split, whole = build_split(folder, INLINES[::-1], HOST.name, compiler, version)
    subprocess.run([packer, "-e", split, "-o", f"{split}.dwp"], check=True, cwd=folder)
    for part in folder.glob("*.dwo"):
        part.unlink()
    assert all_places(names, split, whole) == all_places(names, whole, whole)


def test_split_files_that_have_moved_or_are_wrong(names, folder):
    build_split(folder / "built", INLINES, HOST.name, "gcc")
    moved = (folder / "built").rename(folder / "moved")
    split, whole = (Guest(moved / program, HOST, ()) for program in ("split", "whole"))
    expected = all_places(names, whole, whole)
    assert all_places(names, split, whole) == expected

    alone = split.copy(folder / "alone")
    for part in moved.glob("*.dwo"):
        other = next(other for other in moved.glob("*.dwo") if other != part)
        shutil.copy(other, alone.path.parent / part.name)
    # The lines and the symbols are still there.
    assert all_places(names, alone, whole) == [[(places[-1][0], *places[0][1:])]
                                               for places in expected]
    [warning] = names.ask("warnings")
    assert ".dwo is damaged or from another build" in warning


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_random_damage_to_a_package_is_survived(names, folder, version):
    split, whole = build_split(folder, INLINES, HOST.name, "clang", version)
    package = folder / "split.dwp"
    subprocess.run(["llvm-dwp", "-e", split, "-o", package], check=True, cwd=folder)
    sound, chance = package.read_bytes(), random.Random(1)
    main = code_ranges(whole)["main"]
    for attempt in range(100):
        damaged = bytearray(sound)
        for _ in range(4):
            damaged[chance.randrange(len(damaged))] = chance.choice([0, 0xff, 0x7f, 0x20])
        copy = split.copy(folder / str(attempt))
        copy.path.with_suffix(".dwp").write_bytes(damaged)
        names.open(copy)
        assert all(names.symbol(address)["name"] == "main" for address in main[::8])
