"""Where `until` stops: lines, the spellings of functions, and several places at once."""

import pytest

from harness import HOST, PROCESSORS, build, chain, functions


def stepper(*flags, processor=HOST, compiler="gcc"):
    return build("stepper.c", processor, *flags, "-pthread", compiler=compiler)


def at(guest, mark):
    return f"{guest.sources[0].name}:{guest.line(mark)}"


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
