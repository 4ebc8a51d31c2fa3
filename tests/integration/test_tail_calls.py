"""Frames for tail calls, where call-site information leaves one answer."""

import pytest

from harness import HOST, build, chain, functions, to_main

SOURCES = ["names/tail_calls.c", "names/tail_caller.c"]


def check_chain(thread, guest):
    assert chain(thread) == guest.chain("fault", "inner", "inlined", "outer", "main.chain")
    assert [frame["kind"] for frame in to_main(thread)] == [
        "call", "tailcall", "inline", "tailcall", "call"]


def test_a_chain_on_every_processor(crash, processor):
    # Position-independent code makes no tail calls on some, and Thumb-1 never does.
    flags = ("-mplt", "-mno-shared") if "mips" in processor.arch else ()
    guest = build(SOURCES, processor, "-fno-pie", "-no-pie", *flags,
                  *(("-marm",) if processor.name == "armel" else ()))
    check_chain(crash(guest, "chain"), guest)


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-gdwarf-4"), ("gcc", "-gdwarf-5"), ("gcc", "-gsplit-dwarf"), ("gcc", "-flto"),
    ("clang", "-gdwarf-4"), ("clang", "-gdwarf-5"),
])
def test_forms_of_call_sites(crash, compiler, flags):
    guest = build(SOURCES, HOST, flags, compiler=compiler)
    check_chain(crash(guest, "chain"), guest)
    assert chain(crash(guest, "unit")) == guest.chain("fault", "elsewhere", "main.unit")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("how, last", [("forked", "fault"), ("indirect", "fault"),
                                       ("ping", "pong")])
def test_nothing_is_shown_where_there_is_more_than_one_way(crash, compiler, how, last):
    guest = build(SOURCES, HOST, "-gdwarf-5", compiler=compiler)
    assert functions(crash(guest, how)) == [last, "main"]


def test_a_tail_call_in_a_library(crash):
    library = build(SOURCES, HOST, "-shared", "-fPIC", "-Dmain=unused", name="libtail.so")
    guest = build("plugin_user.c", HOST, "-Dplugin_entry=elsewhere", library)
    thread = crash(guest)
    assert chain(thread) == library.chain("fault", "elsewhere") + guest.chain("main")
    assert [frame["module"] for frame in to_main(thread)] == ["libtail.so"] * 2 + ["plugin_user"]


def test_paging_counts_tail_calls(client, stubs):
    guest = build(SOURCES, HOST, "-gdwarf-5")
    client.attach(stubs.qemu_user(guest, "chain"), guest)
    client.call("resume", wait=True)
    [whole] = client.call("backtrace", registers=True)["threads"]
    check_chain(whole, guest)
    assert all(frame["pc"] in frame["registers"].values() for frame in whole["frames"])
    for start in range(len(whole["frames"])):
        [page] = client.call("backtrace", start=start, maxFrames=2, registers=True)["threads"]
        assert page["frames"] == whole["frames"][start:start + 2]
        assert (page["end"]["reason"] == "limit") == (start + 2 < len(whole["frames"]))
