"""Over a link, packets and round trips are the whole cost. docs/performance.md has the times."""

import pytest

from harness.races import RACES


@pytest.mark.parametrize("race", RACES, ids=lambda race: race.name)
def test_a_crash_stays_within_its_budget(farstack, stubs, race):
    relay = stubs.relay(race.start(stubs))
    assert race.is_whole(farstack.run(*race.arguments(relay.endpoint)).stdout)
    if race.packets:
        assert relay.packets <= race.packets, relay.transcript()
    else:
        assert relay.round_trips <= race.round_trips, relay.transcript()
