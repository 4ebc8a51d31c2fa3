"""Over a link, packets and round trips are the whole cost. docs/performance.md has the times."""

import dataclasses

import pytest

from harness import build
from harness.races import FAR_LIBRARY_ROUND_TRIPS, RACES, far_library

WITHOUT_SYSROOT = [dataclasses.replace(race, has_sysroot=False) for race in RACES[:3]]


@pytest.mark.parametrize("race", RACES + WITHOUT_SYSROOT, ids=lambda race: race.name)
def test_a_crash_stays_within_its_budget(farstack, stubs, race):
    relay = stubs.relay(race.start(stubs))
    assert race.is_whole(farstack.run(*race.arguments(relay.endpoint)).stdout)
    if race.packets:
        assert relay.packets <= race.packets, relay.transcript()
    else:
        assert relay.round_trips <= race.round_trips, relay.transcript()


def test_text_that_ends_at_main_needs_no_library(farstack, stubs):
    race = RACES[0]
    text, whole = (stubs.relay(race.start(stubs)) for _ in range(2))
    assert race.is_whole(farstack.run(*race.arguments(text.endpoint)).stdout)
    result = farstack.run(*race.arguments(whole.endpoint), "--json").json
    assert result["threads"][0]["frames"][-1]["function"] == "_start"
    assert text.packets <= whole.packets - 4


@pytest.mark.parametrize("name", ["aarch64", "ppc", "ppc64le"])
def test_a_library_with_no_file_is_read_only_where_it_is_needed(farstack, stubs, name):
    """Its .eh_frame alone would take 70 to 140 packets. Most of these go to its symbols."""
    guest = build("crash.c", name)
    relay = stubs.relay(stubs.qemu_user(guest, "qsort"))
    from_memory = farstack.run("bt", relay.endpoint, guest, "--continue", "--json").json
    from_file = farstack.bt(stubs.qemu_user(guest, "qsort"), guest, "--continue")
    found, expected = ([(frame["fileAddress"], frame["method"])
                        for frame in result["threads"][0]["frames"]]
                       for result in (from_memory, from_file))
    assert found == expected
    assert relay.packets <= 110, relay.transcript()


def test_a_huge_library_with_no_file_is_unwound_without_its_names(farstack, stubs):
    stub, guest, library = far_library(stubs)
    relay = stubs.relay(stub)
    from_memory = farstack.bt(relay, guest, "--continue")
    stub = stubs.qemu_user(guest, library)
    from_file = farstack.bt(stub, guest, "--continue")
    found, expected = ([(frame["fileAddress"], frame["method"]) for frame in
                        result["threads"][0]["frames"] if frame["kind"] == "call"]
                       for result in (from_memory, from_file))
    assert found == expected and len(found) > 4
    assert "too many names" in str(from_memory["warnings"])
    assert relay.round_trips <= FAR_LIBRARY_ROUND_TRIPS
