"""Return addresses that are signed, in address spaces of any width."""

import pytest

from harness import build_bare, chain, wait_for


def park(stubs, width):
    image = build_bare("firmware/signing.c", "aarch64-virt", f"-DWIDTH={width}",
                       "-march=armv8.3-a", "-mbranch-protection=pac-ret")
    machine = stubs.qemu_system(image, "aarch64-virt", "-cpu", "max,pauth-impdef=on")
    parked = image.symbol("parked")
    wait_for(lambda: machine.word_at(parked), "the program to come to rest")
    return image, machine


def stack(farstack, stub, *files):
    return farstack.run("bt", stub.endpoint, *files, "--json").json["threads"][0]


def check(image, thread):
    assert chain(thread)[1:4] == image.chain("second", "first", "main")
    assert not any(frame.get("guess") for frame in thread["frames"])
    assert thread["end"]["reason"] == "outermost"


@pytest.mark.parametrize("width", [31, 35, 44])
def test_any_width(farstack, stubs, width):
    image, machine = park(stubs, width)
    thread = stack(farstack, machine, image)
    check(image, thread)
    callers = [frame["pc"] for frame in thread["frames"][1:]]
    assert [frame["pc"] for frame in stack(farstack, machine)["frames"][1:5]] == callers


def test_a_stub_that_hides_the_width(farstack, stubs):
    image, machine = park(stubs, 32)
    # The letters keep the checksum.
    relay = stubs.relay(machine, lambda packet: packet.data.replace(b"TCR_EL1", b"RCT_EL1"))
    check(image, stack(farstack, relay, image))
    assert any("TCR_EL1" in packet.text for packet in relay.log)
