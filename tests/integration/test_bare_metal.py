"""Stacks of firmware under qemu-system. QEMU's monitor tells whether the machine runs."""

import pytest

from harness import build_bare, chain, functions
from harness.snapshot import wait_for_progress

CHAIN = ("third", "second", "first", "main")


@pytest.fixture(params=["arm-virt", "ppc-e500"])
def board(request):
    return request.param


@pytest.fixture
def image(board):
    return build_bare("bare.c", board, "-Wl,--undefined=__executable_start")


@pytest.fixture
def machine(stubs, image, board):
    """A machine that has reached its loop."""
    machine = stubs.qemu_system(image, board)
    wait_for_progress(machine, image)
    return machine


def bt(farstack, stub, image, *options):
    return farstack.run("bt", stub.endpoint, image, "--json", *options).json


def test_running_firmware_gives_its_chain_and_runs_on(farstack, machine, image):
    for _ in range(2):
        result = bt(farstack, machine, image)
        assert result["warnings"] == []
        assert "signal" not in result
        [thread] = result["threads"]
        assert chain(thread) == image.chain(*CHAIN)
        assert thread["end"]["reason"] == "outermost"
        wait_for_progress(machine, image)


def test_stay_leaves_it_halted_until_it_is_resumed(farstack, machine, image):
    halted = bt(farstack, machine, image, "--stay")
    assert not machine.is_running()
    assert bt(farstack, machine, image, "--resume")["threads"] == halted["threads"]
    wait_for_progress(machine, image)


def test_until_from_reset(farstack, stubs, image, board):
    machine = stubs.qemu_system(image, board, "-S")
    [thread] = bt(farstack, machine, image, "--until", "second")["threads"]
    assert functions(thread)[0] == "second"
    assert chain(thread)[1:] == image.chain("first", "main")
    wait_for_progress(machine, image)


def test_server_halts_it_only_for_the_backtrace(client, machine, image):
    client.call("attach", endpoint=machine.endpoint, elf=[image])
    assert not machine.is_running()
    client.call("resume")
    for _ in range(3):
        assert chain(client.call("backtrace")["threads"][0]) == image.chain(*CHAIN)
        wait_for_progress(machine, image)


def test_nothing_is_written_and_only_the_image_is_read(farstack, stubs, machine, image):
    relay = stubs.relay(machine)
    assert chain(bt(farstack, relay, image)["threads"][0]) == image.chain(*CHAIN)
    assert not [request for request in relay.requests if request.startswith(tuple("MXGPk"))]
    page = 0x1000
    first, last = image.symbol("__executable_start"), image.symbol("_end") | (page - 1)
    assert relay.reads
    for address, length in relay.reads:
        assert first <= address and address + length - 1 <= last, relay.transcript()
