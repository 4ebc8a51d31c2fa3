"""Stacks of Linux programs under qemu-user, on every processor."""

import re

import pytest

from harness import build, chain, functions, to_main
from harness.scenes import DEEP, SCENES, check_scene, check_workers

NO_TABLES = ("-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")


@pytest.mark.parametrize("scene", SCENES)
def test_fault_gives_exact_chain(farstack, stubs, processor, scene):
    guest = build("crash.c", processor)
    check_scene(farstack.bt(stubs.qemu_user(guest, scene), guest, "--continue"), guest, scene)


def test_stack_ends_at_the_entry_point(crash, processor):
    thread = crash(build("crash.c", processor), "deep")
    assert [frame["method"] for frame in to_main(thread)] == ["registers", "cfi", "cfi", "cfi"]
    assert thread["end"]["reason"] == "outermost"
    assert functions(thread, "_start").count("main") == 1
    stack_pointers = [int(frame["sp"], 16) for frame in thread["frames"]]
    assert stack_pointers == sorted(stack_pointers)


def test_frames_in_libc_agree_with_the_guests_own_unwinder(farstack, stubs, processor):
    guest = build("witness.c", processor, "-funwind-tables")
    stub = stubs.qemu_user(guest)
    [thread] = farstack.bt(stub, guest, "--continue")["threads"]
    found = [frame["pc"] for frame in to_main(thread) if frame["kind"] == "call"]
    witnessed = re.findall(r"return (\w+)", stub.process.output())
    assert functions(thread)[-1] == "main"
    assert len(found) > 4
    assert found[1:] == witnessed[1:len(found)]


@pytest.mark.parametrize("name", ["arm", "thumb"])
@pytest.mark.parametrize("scene, expected", [
    ("deep", ["third", "second", "first", "main"]),
    ("qsort", ["compare", "sort", "main"]),
    ("null", ["call_null", "main"]),
])
def test_arm_without_dwarf_unwinds_through_exidx(crash, name, scene, expected):
    guest = build("crash.c", name, "-g0", "-funwind-tables")
    assert ".debug_frame" not in guest.tool("readelf", "--sections")
    frames = to_main(crash(guest, scene))
    assert [frame["function"] for frame in frames if frame.get("module") == "crash"] == expected
    assert frames[-1]["method"] == "exidx"


def test_program_without_tables_unwinds_by_its_chain(crash, processor):
    # gcc's Thumb frames form no chain.
    compiler = "clang" if processor.name == "thumb" else "gcc"
    guest = build("crash.c", processor, "-O0", "-fno-omit-frame-pointer", *NO_TABLES,
                  compiler=compiler)
    thread = crash(guest, "framed", 3)
    assert functions(thread) == ["framed"] * 4 + ["main"]
    assert {frame["method"] for frame in to_main(thread)[1:]} <= {"chain", "link", "analysis",
                                                                  "pdr"}


def test_return_addresses_are_really_signed():
    assert "paciasp" in build("crash.c", "aarch64-pac").tool("objdump", "--disassemble=second")


@pytest.mark.parametrize("filler", ["0x41", "0xff", "0"])
def test_smashed_stack_gives_the_good_frames_and_a_reason(crash, processor, filler):
    guest = build("smash.c", processor, "-fno-stack-protector")
    thread = crash(guest, filler)
    if processor.arch == "sparc64":
        # The return addresses are still in register windows, out of the overrun's reach.
        assert functions(thread) == ["overrun", "victim", "bystander", "main"]
        return
    named = [(frame["function"], frame.get("line")) for frame in thread["frames"]
             if "function" in frame and not frame.get("guess")]
    # Where a frame's return address lies below its buffer, one more caller survives.
    assert named in (guest.chain("overrun", "victim"),
                     guest.chain("overrun", "victim", "bystander"))
    assert thread["end"]["reason"] in ("corrupt", "unreadable", "noUnwindInfo", "loop")
    assert thread["end"]["message"]


@pytest.mark.parametrize("name", ["aarch64", "ppc", "thumb", "riscv64", "mipsel"])
def test_every_thread_has_its_own_stack(farstack, stubs, name):
    guest = build("threads.c", name, "-pthread")
    faulted, *others = farstack.bt(stubs.qemu_user(guest), guest, "--continue")["threads"]
    assert chain(faulted) == guest.chain("fault", "main.fault")
    check_workers(others, guest)
    for thread in others:
        assert thread["end"]["reason"] == "outermost"
        assert not any(frame.get("guess") for frame in thread["frames"])


def test_until_stops_at_a_function(farstack, stubs, processor):
    guest = build("crash.c", processor)
    result = farstack.bt(stubs.qemu_user(guest, "deep"), guest, "--until", "second")
    assert "signal" not in result
    [thread] = result["threads"]
    assert functions(thread)[0] == "second"
    assert chain(thread)[1:] == guest.chain(*DEEP[2:])


@pytest.mark.parametrize("name", ["thumb", "ppc"])
def test_until_stops_at_an_address(farstack, stubs, name):
    guest = build("crash.c", name, "-no-pie")
    address = guest.symbol("second") & ~1
    result = farstack.bt(stubs.qemu_user(guest, "deep"), guest, "--until", hex(address))
    assert result["threads"][0]["frames"][0]["pc"] == hex(address)
    assert functions(result["threads"][0]) == ["second", "first", "main"]


def test_until_stops_in_libc_before_it_is_loaded(farstack, stubs, processor):
    guest = build("crash.c", processor)
    [thread] = farstack.bt(stubs.qemu_user(guest, "qsort"), guest, "--until", "qsort")["threads"]
    assert functions(thread)[0] == "qsort"
    assert chain(thread)[1:] == guest.chain("sort", "main.qsort")


def test_until_stops_in_a_library_loaded_later(farstack, stubs, processor):
    plugin = build("plugin.c", processor, "-shared", "-fPIC", name="libplugin.so")
    guest = build("plugin_loader.c", processor)
    stub = stubs.qemu_user(guest, plugin)
    [thread] = farstack.bt(stub, guest, "--until", "plugin_entry")["threads"]
    assert functions(thread)[0] == "plugin_entry"
    assert chain(thread)[1:] == guest.chain("main")


def test_until_leaves_no_breakpoint_behind(farstack, stubs):
    guest = build("crash.c", "thumb")
    stub = stubs.qemu_user(guest, "exit", 7)
    farstack.bt(stub, guest, "--until", "strtol")
    assert stub.process.status() == 7


def test_until_gives_way_to_a_crash(farstack, stubs):
    guest = build("crash.c", "ppc")
    result = farstack.bt(stubs.qemu_user(guest, "deep"), guest, "--until", "spin")
    check_scene(result, guest, "deep")


def test_deep_stack_costs_few_packets(farstack, stubs, processor):
    guest = build("crash.c", processor)
    relay = stubs.relay(stubs.qemu_user(guest, "recurse", 64))
    [thread] = farstack.bt(relay, guest, "--continue")["threads"]
    assert chain(thread) == guest.chain("third", "recurse.last", *["recurse"] * 63, "main.recurse")
    assert relay.packets <= 60, relay.transcript()
    harmful = tuple("MXPk" if processor.needs_writes else "MXGPk")
    assert not [request for request in relay.requests if request.startswith(harmful)]


def test_second_backtrace_at_a_stop_costs_no_packet(client, stubs, processor):
    guest = build("crash.c", processor)
    relay = stubs.relay(stubs.qemu_user(guest, "recurse", 64))
    client.attach(relay, guest)
    client.call("resume", wait=True)
    first = client.call("backtrace")
    packets = relay.packets
    assert len(to_main(first["threads"][0])) == 66
    assert client.call("backtrace") == first
    assert relay.packets == packets, relay.transcript()
