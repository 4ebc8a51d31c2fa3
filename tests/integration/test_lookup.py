"""Globals and types are found by name among many units, and values stay cheap at any size."""

import dataclasses
import subprocess

import pytest

from harness import FARSTACK, HOST, build
from harness.large import CROWD, MIB
from harness.races import Race

IS_SANITIZED = b"__asan_init" in FARSTACK.read_bytes()
SOURCES = ["values/lookup.cpp", "values/lookup_part.cpp"]
EXPECTED = {
    "shop::till->coins": "17", "shop::Stock::limit": "12", "shop::Price<short>::usual": "2",
    "Price<long>::usual": "8", "shop::visitors": "47", "shop::aisles": "{3, 4}",
    "shop::sign": '"open"', "wide": '"café"', "shop::hidden": "9", "both.count": "99",
    "both.Left.count": "7", "agrees": "5"}


def crash(client, stubs, guest):
    client.attach(stubs.gdbserver(guest), guest)
    client.call("resume", wait=True)


def check_names(client):
    values = client.call("backtrace", print=[*EXPECTED, "differs"])["values"]
    assert "several variables" in values.pop()["unavailable"]
    assert {value["name"]: value.get("value") for value in values} == EXPECTED
    assert {name: client.call("evaluate", expression=name)["value"]
            for name in EXPECTED} == EXPECTED
    assert client.call("evaluate", expression="differs")["value"] == "1"


@pytest.mark.parametrize("compiler, flag", [("gcc", "-gdwarf-4"), ("gcc", "-gdwarf-5"),
                                            ("clang", "-fstandalone-debug")])
def test_names_as_the_source_spells_them(client, stubs, compiler, flag):
    crash(client, stubs, build(SOURCES, HOST, flag, compiler=compiler))
    check_names(client)


def test_what_dwz_has_moved_to_a_shared_file(client, stubs, folder):
    guest, twin = (build(SOURCES, HOST).copy(folder / name) for name in ("one", "other"))
    subprocess.run(["dwz", "-m", folder / "common", guest, twin], check=True)
    crash(client, stubs, guest)
    check_names(client)


def test_a_search_keeps_little_of_compressed_units(server, stubs):
    client = server.connect()
    filler = [build("names/filler.S", HOST, "-c", "-g0")] * 50  # 63 MiB
    crash(client, stubs, build(SOURCES, HOST, "-Wl,--compress-debug-sections=zlib", "-static",
                               *filler))
    assert client.error("evaluate", expression="nowhere_at_all").kind == "noSymbol"
    check_names(client)
    assert IS_SANITIZED or server.process.memory("VmHWM") < 32 * MIB


def test_values_cost_little_for_each_frame(server, stubs):
    race, client = Race("gdbserver", HOST, 40_000), server.connect()
    client.attach(race.start(stubs), race.guest)
    client.call("resume", wait=True)
    client.call("backtrace", start=race.depth, maxFrames=1)
    before = server.process.memory("VmHWM")
    [frame] = client.call("backtrace", start=race.depth, maxFrames=1,
                          arguments=True)["threads"][0]["frames"]
    assert frame["arguments"][0]["value"] == str(race.depth)
    assert IS_SANITIZED or server.process.memory("VmHWM") - before < 420 * race.depth


def test_a_snapshot_of_many_threads(farstack, stubs, folder):
    race, saved = dataclasses.replace(CROWD, threads=300), folder / "saved"
    live = farstack.run(*race.arguments(race.start(stubs).endpoint), "--args", "--save", saved)
    again = farstack.run("bt", saved, race.guest, "--no-fold", "--args")
    assert race.is_whole(live.stdout) and again.stdout == live.stdout
