"""Symbols with no size, debug files that nothing identifies, and the paths of sources."""

import shutil
import subprocess

import pytest

from harness import GUESTS, HOST, Guest, build
from harness.names import Names, code_ranges


@pytest.mark.parametrize("name", ["thumb", "arm", "aarch64", "ppc", "x86_64", "riscv64", "mips"])
@pytest.mark.parametrize("strip", [["--strip-all"], ["-g", "-N", "neighbour", "-N", "inside"]])
def test_a_symbol_with_no_size_ends_with_its_code(names, folder, name, strip):
    guest = build("names/sizeless.c", name, "-shared", "-fPIC", "-fno-toplevel-reorder")
    neighbour, inside = code_ranges(guest)["neighbour"], guest.symbol("inside")
    assert guest.symbol("routine") < inside < neighbour.start < guest.symbol("user")
    stripped = guest.copy(folder)
    stripped.tool("strip", *strip)
    names.open(stripped)
    assert names.function(inside) == "routine"
    assert {names.function(address) for address in neighbour} == {None}


def lookup(processes, folder, guest, debug_source, *objcopy_options):
    """The name in the middle of heat() and the warnings, with a debug file in a debug folder."""
    (folder / "debug").mkdir()
    debug_source.tool("objcopy", *objcopy_options, after=[folder / "debug/edition.debug"])
    stripped = guest.copy(folder)
    stripped.tool("strip")
    names = Names(processes, "--debug-dir", folder / "debug")
    names.open(stripped)
    answer = names.function(code_ranges(guest)["heat"].start + 8), names.ask("warnings")
    names.finish()
    return answer


@pytest.mark.parametrize("flag, options, function, warning", [
    ("-USAME", [], "heat", None),
    ("-USAME", ["--only-keep-debug"], "heat", "nothing shows that it is from the same build"),
    ("-DRETUNED", [], None, "ignoring the debug file"),
    ("-DREORDERED", ["--only-keep-debug"], None, "ignoring the debug file"),
    ("-O0", ["--only-keep-debug"], None, "ignoring the debug file")])
def test_a_debug_file_with_no_id_or_link(processes, folder, flag, options, function, warning):
    guest, other = (build("names/edition.c", "x86_64", "-Wl,--build-id=none",
                          "-fno-toplevel-reorder", flag) for flag in ("-USAME", flag))
    found, warnings = lookup(processes, folder, guest, other, *options)
    assert found == function
    assert [warning in text for text in warnings] == ([True] if warning else [])


def compiled_in(folder, working, source, top_as, *flags):
    """crash.c, copied to folder/src and compiled from `working`, with `folder` renamed."""
    for name in ("src", "build"):
        (folder / name).mkdir()
    for name in ("crash.c", "guest.h"):
        shutil.copy(GUESTS / name, folder / "src")
    subprocess.run(["gcc", "-g", f"-fdebug-prefix-map={folder}={top_as}", *flags,
                    source.format(top=folder), "-o", folder / "crash"], cwd=folder / working,
                   check=True)
    return Guest(folder / "crash", HOST, ())


@pytest.mark.parametrize("working, source, top_as, mapping", [
    ("build", "../src/crash.c", "/ci/job", "/ci/job/src=/local/src"),
    ("build", "../src/crash.c", "/ci/job", "/ci/job=/local"),
    ("build", "../src/crash.c", "/ci/job", "/ci/job/build=/local/objects"),
    ("build", "../src/crash.c", "/ci/job", "/ci/job/build/../src/=/local/src/"),
    ("build", "../src/crash.c", "/local", "/elsewhere=/nowhere"),
    ("build", "{top}/src/crash.c", "C:/job", "C:/job=/local"),
    ("build", "../src/crash.c", "C:\\ci\\job", "c:\\CI\\job=/local"),
    ("build", "{top}/src/crash.c", "\\\\host\\job", "\\\\host\\job=/local"),
    (".", "src/crash.c", ".", ".=/local"),
    ("build", "../src/crash.c", ".", "./src=/local/src")])
@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_source_paths(crash, folder, working, source, top_as, mapping, version):
    guest = compiled_in(folder, working, source, top_as, version)
    thread = crash(guest, "deep", options=["--source-map", mapping])
    assert thread["frames"][0]["file"] == "/local/src/crash.c"


def test_a_path_keeps_the_dots_that_follow_a_link(crash, folder):
    guest = compiled_in(folder, "build", "../src/crash.c", "/job")
    (folder / "link").symlink_to(folder / "build")
    thread = crash(guest, "deep", options=["--source-map", f"/job/build={folder}/link"])
    assert thread["frames"][0]["file"] == f"{folder}/link/../src/crash.c"
