"""Functions, files and lines, however a program was built and wherever its parts are."""

import re
import shutil

import pytest

from harness import GUESTS, build, chain, functions, to_main
from harness.scenes import DEEP, check_deep, check_inline


def build_plugin(processor):
    return build("plugin.c", processor, "-shared", "-fPIC", "-Wl,-soname,libplugin.so",
                 name="libplugin.so")


def split(guest, folder):
    """A stripped copy of the guest, and its debug file, which is where nobody would look."""
    stripped = guest.copy(folder / "bin")
    debug = folder / "crash.debug"
    guest.tool("objcopy", "--only-keep-debug", after=[debug])
    stripped.tool("strip")
    return stripped, debug


def test_frame_is_described_in_full(crash, processor):
    guest = build("crash.c", processor)
    frame = crash(guest, "deep")["frames"][1]
    assert (frame["module"], frame["function"], frame["symbol"]) == ("crash", "second", "second")
    assert frame["file"] == str(GUESTS / "crash.c")
    source = (GUESTS / "crash.c").read_text().splitlines()[frame["line"] - 1]
    assert source[frame["column"] - 1:].startswith("third(")

    listing = guest.tool("objdump", "--disassemble")
    start, code = re.search(r"^(\w+) <\.?second>:\n(.*?)\n\n", listing, re.M | re.S).groups()
    delay_slot = r".*\n" if processor.arch in ("sparc64", "mips", "mipsel") else ""
    after_call = re.search(rf"<\.?third[+>].*\n{delay_slot} *(\w+):", code)[1]
    assert int(frame["fileAddress"], 16) == int(after_call, 16)
    assert frame["offset"] == int(after_call, 16) - int(start, 16)


@pytest.mark.parametrize("compiler, version", [("gcc", 4), ("clang", 4), ("clang", 5)])
def test_compilers_and_dwarf_versions(crash, processor, compiler, version):
    guest = build("crash.c", processor, f"-gdwarf-{version}", compiler=compiler)
    check_inline(crash(guest, "inline"), guest)


@pytest.mark.parametrize("flag", ["-static", "-no-pie"])
def test_programs_at_fixed_addresses(crash, processor, flag):
    guest = build("crash.c", processor, flag)
    thread = crash(guest, "deep")
    check_deep(thread, guest)
    assert all(frame["pc"] == frame["fileAddress"] for frame in to_main(thread))


@pytest.mark.parametrize("flag", ["-O0", "-Os", "-gz", "-flto"])
@pytest.mark.parametrize("name", ["thumb", "ppc64"])
def test_other_ways_to_build(crash, name, flag):
    guest = build("crash.c", name, flag)
    check_inline(crash(guest, "inline"), guest)


def test_static_pie(crash):
    guest = build("crash.c", "aarch64", "-static-pie")
    check_deep(crash(guest, "deep"), guest)


def test_linked_library(crash, processor):
    plugin = build_plugin(processor)
    guest = build("plugin_user.c", processor, plugin, f"-Wl,-rpath,{plugin.path.parent}")
    thread = crash(guest)
    assert chain(thread) == plugin.chain("plugin_helper", "plugin_entry") + guest.chain("main")


def test_library_loaded_with_dlopen(crash, processor):
    plugin = build_plugin(processor)
    guest = build("plugin_loader.c", processor)
    thread = crash(guest, plugin)
    assert chain(thread) == plugin.chain("plugin_helper", "plugin_entry") + guest.chain("main")
    assert [frame["module"] for frame in to_main(thread)] == ["libplugin.so"] * 2 + [
        "plugin_loader"]


@pytest.mark.parametrize("name", ["thumb", "ppc64", "x86_64"])
def test_debug_file_found_by_build_id(crash, folder, name):
    guest, debug = split(build("crash.c", name, "-Wl,--build-id"), folder)
    build_id = re.search(r"Build ID: (\w+)", guest.tool("readelf", "--notes"))[1]
    home = folder / "debug" / ".build-id" / build_id[:2]
    home.mkdir(parents=True)
    debug.rename(home / f"{build_id[2:]}.debug")
    check_deep(crash(guest, "deep", options=["--debug-dir", folder / "debug"]), guest)


@pytest.mark.parametrize("place", [".", ".debug"])
@pytest.mark.parametrize("name", ["thumb", "ppc64"])
def test_debug_file_found_by_link(crash, folder, name, place):
    guest, debug = split(build("crash.c", name, "-Wl,--build-id=none"), folder)
    guest.tool("objcopy", f"--add-gnu-debuglink={debug}")
    (guest.path.parent / place).mkdir(exist_ok=True)
    shutil.move(debug, guest.path.parent / place)
    check_deep(crash(guest, "deep"), guest)


def test_debug_file_of_another_build_is_not_believed(crash, folder):
    guest, debug = split(build("crash.c", "aarch64"), folder)
    guest.tool("objcopy", f"--add-gnu-debuglink={debug}")
    build("crash.c", "aarch64", "-O0").tool("objcopy", "--only-keep-debug",
                                            after=[guest.path.parent / debug.name])
    assert chain(crash(guest, "deep"))[:len(DEEP)] == [(None, None)] * len(DEEP)


def test_symbols_alone_give_functions_without_lines(crash):
    thread = crash(build("crash.c", "ppc64", "-g0"), "deep")
    assert chain(thread) == [(name, None) for name in ("third", "second", "first", "main")]


def test_stripped_program_gives_the_same_addresses(crash, folder):
    guest = build("crash.c", "ppc")
    named = to_main(crash(guest, "deep"))
    bare = crash(split(guest, folder)[0], "deep")["frames"][:len(named)]
    assert [frame["fileAddress"] for frame in bare] == [frame["fileAddress"] for frame in named]
    assert not any("function" in frame for frame in bare)


@pytest.mark.parametrize("debug", ["-g", "-g0"])
@pytest.mark.parametrize("name, compiler", [("thumb", "gcc"), ("x86_64", "clang")])
def test_cxx_names_are_demangled(crash, name, compiler, debug):
    guest = build("shapes.cpp", name, debug, "-funwind-tables", compiler=compiler)
    thread = crash(guest)
    expected = ["shapes::Square::area", "shapes::measure<int>", "shapes::Ruler::operator()", "main"]
    assert len(functions(thread)) == len(expected)
    for function, source_name in zip(functions(thread), expected):
        assert source_name in function
    assert thread["frames"][0]["symbol"] == "_ZNK6shapes6Square4areaEi"
    if debug == "-g":
        lines = [guest.line(mark) for mark in ("area", "measure", "operator", "main")]
        assert [line for _, line in chain(thread)] == lines
