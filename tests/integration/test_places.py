"""Where `until` stops: lines, the spellings of functions, and several places at once."""

import os
import signal
from pathlib import Path

import pytest

from harness import HOST, PROCESSORS, build, chain, functions


def stepper(*flags, processor=HOST, compiler="gcc"):
    return build("stepper.c", processor, *flags, "-pthread", compiler=compiler)


def at(guest, mark):
    return f"{guest.sources[0].name}:{guest.line(mark)}"


def send_signal(guest, first_thread, number):
    assert os.fsencode(guest) in Path(f"/proc/{first_thread}/cmdline").read_bytes()
    os.kill(first_thread, number)


def hits(client, place):
    """The stack at each, to the program's end."""
    found = []
    while client.call("resume", until=place, wait=True)["state"] == "stopped":
        found.append(chain(client.call("backtrace")["threads"][0]))
    return found


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -gdwarf-4 -ffunction-sections"])
def test_a_line_is_hit_once_each_time_that_it_runs(client, stubs, compiler, flags):
    guest = stepper(*flags.split(), compiler=compiler)
    for mark, callers in [("twice", ["inlining.first", "inlining.second"]),
                          ("inlining.second", ["play"]), ("plain.loop", ["play"]),
                          ("descend.end", ["descend.call"] * 4 + ["play"])]:
        target = client.attach(stubs.gdbserver(guest, "play"), guest)
        found = hits(client, at(guest, mark))
        assert [each[0] for each in found] == guest.chain(mark) * len(callers)
        assert [each[1][0] for each in found] == [name.partition(".")[0] for name in callers]
        if mark == "twice":
            assert [each[1] for each in found] == guest.chain(*callers)
        client.call("detach", target=target)


def test_spellings(client, stubs):
    guest = stepper("-O0", "-no-pie", processor=PROCESSORS["thumb"])
    source, line = guest.sources[0], guest.line("leaf")
    start = guest.symbol("leaf") & ~1
    client.attach(stubs.qemu_user(guest, "play"), guest)
    client.call("resume", until="play", wait=True)
    assert client.call("resume", until=at(guest, "plain.blank"), wait=True)["state"] == "stopped"
    assert chain(client.call("backtrace")["threads"][0])[0] == guest.chain("plain.call")[0]
    client.call("detach")

    for place, expected in [
            *((text, "leaf.brace") for text in (
                "leaf()", " leaf (int) ", "'leaf'", "*leaf", "::leaf", "stepper.c:leaf", "leaf+2",
                f"*{start:#x}", f"* {start + 1}")),
            *((text, "leaf") for text in (
                f"{source}:{line}", f"guests/stepper.c:{line}:5:", f"./stepper.c: {line}",
                f"{source.parent}/../guests/stepper.c:{line}", at(guest, "leaf.brace")))]:
        client.attach(stubs.qemu_user(guest, "play"), guest)
        assert client.call("resume", until=place, wait=True)["place"] == place
        assert chain(client.call("backtrace")["threads"][0])[0] == guest.chain(expected)[0], place
        client.call("detach")


def test_a_function_can_stop_past_its_prologue(client, stubs):
    guest = stepper("-O0", "-fstack-protector-all")
    client.attach(stubs.gdbserver(guest, "play"), guest)
    client.call("resume", until="leaf", skipPrologue=True, wait=True)
    assert chain(client.call("backtrace")["threads"][0])[0] == guest.chain("leaf")[0]


def test_a_mapped_folder(client, stubs):
    guest = stepper("-O0")
    place = f"/elsewhere/{at(guest, 'leaf')}"
    client.attach(stubs.gdbserver(guest, "play"), guest)
    assert "sourceMap" in client.error("resume", until=place, wait=True).message
    client.call("detach")
    client.attach(stubs.gdbserver(guest, "play"), guest,
                  sourceMap={str(guest.sources[0].parent): "/elsewhere"})
    assert client.call("resume", until=place, wait=True)["reason"] == "breakpoint"


def test_what_is_not_there_is_named(client, stubs):
    guest = stepper("-O0", "-static")
    client.attach(stubs.gdbserver(guest, "play"), guest)
    for place, words in [("stepper.c:99999", "no code at line 99999"),
                         ("pper.c:20", "no source file is named pper.c"),
                         ("other.c:leaf", "no function is named leaf in other.c"),
                         ("leaf+0x10000", "that offset"), ("*", "no function"),
                         (["leaf", "lief()"], "no function is named lief")]:
        error = client.error("resume", until=place)
        assert error.kind == "noSymbol" and words in error.message
    assert client.error("resume", until=["leaf", []]).kind == "invalidParams"
    assert client.error("resume", until=["leaf"] * 257).kind == "limit"
    assert client.call("resume", wait=True)["exitCode"] == 0


def test_a_line_waits_for_its_library(farstack, stubs):
    plugin = build("plugin.c", "ppc", "-shared", "-fPIC")
    guest = build("plugin_loader.c", "ppc")
    result = farstack.bt(stubs.qemu_user(guest, plugin), guest, "--until",
                         at(plugin, "plugin_entry"))
    assert chain(result["threads"][0]) == plugin.chain("plugin_entry") + guest.chain("main")


@pytest.mark.parametrize("through_server", [False, True])
def test_the_result_names_the_place_that_came_first(farstack, stubs, through_server):
    guest = stepper("-O2")
    way = ["--socket", farstack.serve().path] if through_server else []
    places = ["--until", "tail", "--until", at(guest, "inlining.end"), "--until", "choose"]
    result = farstack.bt(stubs.gdbserver(guest, "play"), guest, *places, *way)
    assert (result["reason"], result["place"]) == ("breakpoint", places[3])
    assert functions(result["threads"][0]) == ["inlining", "play", "main"]
    text = farstack.run("bt", stubs.gdbserver(guest, "play").endpoint, guest, *places, *way)
    assert f"reached {places[3]}" in text.stderr


@pytest.mark.parametrize("compiler, flags", [("gcc", "-O0"), ("gcc", "-O2 -flto"),
                                             ("gcc", "-Os -gsplit-dwarf"), ("clang", "-O2")])
def test_a_function_is_hit_where_it_was_inlined(client, stubs, compiler, flags):
    guest = stepper(*flags.split(), compiler=compiler)
    client.attach(stubs.gdbserver(guest, "play"), guest)
    assert [each[:2] for each in hits(client, "stepper.c:twice")] == [
        guest.chain("twice", "inlining.first"), guest.chain("twice", "inlining.second")]


def test_units_that_a_search_has_let_go_of_are_inflated_again(farstack, stubs, folder):
    lines = [f"int hay_{i}(int a, int b) {{ return {'needle(a)' if i == 600 else 'b'}; }}\n"
             for i in range(1200)]
    (folder / "hay.c").write_text("".join([
        "__attribute__((always_inline)) static inline int needle(int a) { return a + 1; }\n",
        *lines, "int main(void) { return hay_600(1, 2); }\n"]))
    guest = build([folder / "hay.c"], HOST, "-O0", "-Wl,--compress-debug-sections=zlib",
                  *[build("names/filler.S", HOST, "-c", "-g0")] * 16)
    result = farstack.bt(stubs.gdbserver(guest), guest, "--until", "needle")
    assert chain(result["threads"][0]) == [("needle", 1), ("hay_600", 602), ("main", 1202)]


@pytest.mark.parametrize("place, callers", [("mixed", ["main.inlined", "main.called"]),
                                            ("*mixed", ["main.called"])])
def test_a_function_that_is_both_inlined_and_called(client, stubs, place, callers):
    guest = build("visitor.c", HOST)
    client.attach(stubs.gdbserver(guest), guest)
    assert [(each[0][0], each[1]) for each in hits(client, place)] == [
        ("mixed", caller) for caller in guest.chain(*callers)] * 3


@pytest.mark.parametrize("stub", ["gdbserver", "lldb_server", "qemu_user"])
def test_a_library_that_is_unloaded_and_loaded_again(client, stubs, stub):
    library = build("stepper_library.c", HOST, "-shared", "-fPIC", "-O0", name="libstep.so")
    guest = build("visitor.c", HOST)
    client.attach(getattr(stubs, stub)(guest, library), guest)
    assert [each[:2] for each in hits(client, at(library, "stepper_library"))] == [
        library.chain("stepper_library") + guest.chain("main.library")] * 3
    assert not client.call("detach").get("warnings")


@pytest.mark.parametrize("stub", ["gdbserver", "lldb_server", "qemu_user"])
@pytest.mark.parametrize("sent, status", [(signal.SIGUSR1, 3), (signal.SIGWINCH, 0)])
def test_a_signal_at_a_breakpoint_does_not_repeat_the_hit(client, stubs, stub, sent, status):
    """A timer's is pending whenever a person goes on."""
    guest = build("visitor.c", HOST, "-O0")
    client.attach(getattr(stubs, stub)(guest), guest)
    for turn in "012":
        stop = client.call("resume", until=at(guest, "visit"), wait=True)
        assert client.call("evaluate", expression="round")["value"] == turn
        send_signal(guest, stop["thread"], sent)
    assert client.call("resume", until=at(guest, "visit"), wait=True)["exitCode"] == status


def test_nor_does_it_if_the_handler_stops_too(client, stubs):
    guest = build("visitor.c", HOST, "-O0")
    client.attach(stubs.gdbserver(guest), guest)
    for _ in range(3):
        stop = client.call("resume", until=["visit", "handle"], wait=True)
        send_signal(guest, stop["thread"], signal.SIGUSR1)
        assert client.call("resume", until=["visit", "handle"], wait=True)["place"] == "handle"
    assert client.call("resume", until="visit", wait=True)["exitCode"] == 3
