"""Code with several names, several places, or several occupants: twins, mirrors and overlays."""

import dataclasses

import pytest

from harness import BOARDS, GUESTS, build, build_bare, chain, functions, to_main, wait_for
from harness.names import code_ranges

TWINS = ["names/twins.c", "names/twin_apart.c"]
FOLD = ("-ffunction-sections", "-Wl,--icf=all")
FOLDERS = {
    "lld": lambda *more: build(TWINS, "aarch64", *FOLD, "-fuse-ld=lld", *more, compiler="clang"),
    "gold": lambda *more: build(TWINS, "x86_64", *FOLD, "-fuse-ld=gold", "-fno-ipa-icf", *more),
    "gold, DWARF 4": lambda: build(TWINS, "thumb", *FOLD, "-fuse-ld=gold", "-fno-ipa-icf",
                                   "-gdwarf-4"),
}
WAYS = {"d": ["count_dates"], "l": ["count_limes"], "f": ["count_figs"],
        "D": ["count_dates", "weigh_dates"], "L": ["count_limes", "weigh_limes"],
        "t": ["count_limes", "pass_on"], "n": ["original"]}
COUNTERS = {"count_dates", "count_limes", "count_figs"}


@pytest.mark.parametrize("linker", FOLDERS)
def test_the_call_site_tells_which_twin_was_called(crash, linker):
    guest = FOLDERS[linker]()
    assert len({guest.symbol(name) for name in COUNTERS}) == 1
    assert guest.symbol("weigh_dates") == guest.symbol("weigh_limes")
    for way, names in WAYS.items():
        thread = crash(guest, way)
        assert chain(thread)[:-1] == guest.chain("fetch", *names)
        assert to_main(thread)[1]["symbol"] in (names[0], "nickname")
        assert not any("aliases" in frame or "guess" in frame for frame in to_main(thread))


@pytest.mark.parametrize("linker", FOLDERS)
def test_a_twin_called_through_a_pointer_has_aliases(crash, linker):
    guest = FOLDERS[linker]()
    frame = crash(guest, "p")["frames"][1]
    assert sorted([frame["function"], *frame["aliases"]]) == sorted(COUNTERS)
    assert frame["line"] == guest.line(frame["function"])


def test_local_twins_whose_symbols_the_linker_dropped(crash):
    guest = FOLDERS["gold"]("-DLINKAGE=static")
    assert not all(f" {name}\n" in guest.tool("nm") for name in COUNTERS)
    for way, names in WAYS.items():
        assert chain(crash(guest, way))[:-1] == guest.chain("fetch", *names)
    frame = crash(guest, "p")["frames"][1]
    assert sorted([frame["function"], *frame["aliases"]]) == sorted(COUNTERS)


def test_twins_with_no_debug_information_are_shown_as_alternatives(farstack, stubs):
    guest = FOLDERS["lld"]("-g0")
    text = farstack.run("bt", stubs.qemu_user(guest, "l").endpoint, guest, "--continue").stdout
    [line] = [line for line in text.splitlines() if " (or " in line]
    assert line.startswith("#1 ") and all(name in line for name in COUNTERS)


def test_a_twin_that_the_compiler_folded_has_its_name_and_no_line_of_another(crash):
    guest = build(TWINS, "ppc", "-DLINKAGE=static")
    assert guest.symbol("weigh_dates") == guest.symbol("weigh_limes")
    for way, name in (("D", "weigh_dates"), ("L", "weigh_limes")):
        frame = crash(guest, way)["frames"][2]
        assert frame["function"] == name and "aliases" not in frame
        assert frame.get("line", guest.line(name)) == guest.line(name)


def running(stubs, image, *options):
    machine = stubs.qemu_system(image, "cortex-m4", *options)
    wait_for(lambda: machine.word_at(image.symbol("count")) > 10, "the firmware to count")
    return machine


def whole_stack(farstack, machine, *files):
    result = farstack.run("bt", machine.endpoint, *files, "--json").json
    [thread] = result["threads"]
    assert result["warnings"] == [] and thread["end"]["reason"] == "outermost"
    return thread


@pytest.mark.parametrize("size", ["-USMALL", "-DBALLAST"])
@pytest.mark.parametrize("way, in_mirror", [("-USTAYS", [True, True, False, False]),
                                            ("-DLEAVES_MIRROR", [False, True, False, False])])
def test_frames_in_a_mirror_have_names(farstack, stubs, size, way, in_mirror):
    image = build_bare("names/board.c", "cortex-m4", "-DMIRROR=0x400000", size, way)
    thread = whole_stack(farstack, running(stubs, image), image)
    assert functions(thread) == ["rest", "inner", "outer", "reset_handler"]
    assert [int(frame["pc"], 16) > 0x400000 for frame in thread["frames"]] == in_mirror
    assert not any(frame.get("guess") for frame in thread["frames"])


def test_a_mirror_of_code_in_ram(farstack, stubs):
    image = build_bare("names/board.c", "cortex-m4", "-DMIRROR=0x400000", "-DLEAVES_MIRROR",
                       "-DIN_RAM", "-DBALLAST", "-Wl,--no-warn-rwx-segments")
    thread = whole_stack(farstack, running(stubs, image), image)
    assert functions(thread) == ["rest", "inner", "outer", "reset_handler"]
    assert int(thread["frames"][1]["pc"], 16) > 0x20400000


def test_a_rom_between_flash_and_ram(farstack, stubs, folder):
    image = build_bare("names/board.c", "cortex-m4", "-DROM=0x180000")
    rom = build_bare("names/rom.c", "cortex-m4", "-Wl,-e,rom_entry")
    rom.tool("objcopy", "-O", "binary", "-j", ".text", after=[folder / "rom.bin"])
    machine = running(stubs, image, "-device", f"loader,file={folder}/rom.bin,addr=0x180000")
    for files, names in (([], [None, None]), ([f"{rom}@0x180000"], ["rom_visit", "rom_entry"])):
        thread = whole_stack(farstack, machine, image, *files)
        assert functions(thread) == ["rest", "inner", *names, "outer", "reset_handler"]


def with_overlays(which, *flags, **options):
    board = dataclasses.replace(BOARDS["cortex-m4"], flags=(
        "-Wl,--build-id=none", f"-Wl,-T,{GUESTS / 'names/overlays.ld'}"))
    image = build_bare("names/board.c", board, f"-DOVERLAY={which}", *flags, **options)
    assert code_ranges(image)["play"].start == code_ranges(image)["draw"].start
    return image


@pytest.mark.parametrize("flags", [["-O2"], ["-O0", "-gdwarf-4"]])
@pytest.mark.parametrize("which, name", [(1, "play"), (2, "draw")])
def test_the_overlay_that_is_loaded_gives_the_name(farstack, stubs, flags, which, name):
    image = with_overlays(which, *flags)
    thread = whole_stack(farstack, running(stubs, image), image)
    assert functions(thread) == ["rest", name, "outer", "reset_handler"]
    assert thread["frames"][1]["line"] == image.line(name)
    assert not any(frame.get("guess") for frame in thread["frames"])


def test_overlays_take_turns_between_stops(client, stubs):
    image = with_overlays(3)
    client.call("attach", endpoint=stubs.qemu_system(image, "cortex-m4", "-S").endpoint,
                elf=[image])
    for name in ["play", "draw", "play"]:
        client.call("resume", until="rest", wait=True)
        assert chain(client.call("backtrace")["threads"][0])[1:2] == image.chain(name)
