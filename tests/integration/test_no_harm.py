"""What is read from a bare machine, as a relay in front of QEMU sees it, and that it runs on."""

import pytest

from harness import build_bare, functions, probes
from harness.snapshot import (BOARD, COUNTER_CHAIN, RAM, VECTOR_TABLE_REGISTER, build_firmware,
                              freeze, start_firmware, wait_for_progress)

PERIPHERALS, SYSTEM = 0x40000000, 0xe0000000


@pytest.fixture
def image():
    return build_firmware()


@pytest.fixture
def machine(stubs, image):
    return start_firmware(stubs, image)


@pytest.fixture
def relay(stubs, machine):
    return stubs.relay(machine)


def stack(farstack, relay, *arguments):
    return farstack.run("bt", relay.endpoint, "--json", *arguments).json["threads"][0]


def assert_reads_within(relay, *ranges):
    for address, length in set(relay.reads) - {(VECTOR_TABLE_REGISTER, 4)}:
        assert any(start <= address and address + length <= end for start, end in ranges), \
            relay.transcript()


@pytest.mark.parametrize("sp", [PERIPHERALS + 0x4000, 0xa0000000, 0xe000e010])
def test_stack_pointer_in_device_space_is_not_followed(farstack, relay, image, sp):
    thread = stack(farstack, relay, image, "--reg", f"sp={sp:#x}")
    assert functions(thread)[0] == "third"
    assert thread["end"]["reason"] == "unreadable"
    assert f"stack pointer {sp:#x} is in device space" in thread["end"]["message"]
    assert_reads_within(relay, (0, PERIPHERALS))


def test_declared_ram_opens_device_space_but_not_system_space(farstack, relay, image):
    stack(farstack, relay, image, "--ram", "0-0x100000000", "--reg", f"sp={SYSTEM - 8:#x}")
    assert any(address + length == SYSTEM for address, length in relay.reads)
    assert_reads_within(relay, (0, SYSTEM))


@pytest.mark.parametrize("junk", [0x60000001, 0x30000001, 0x14141415])
def test_junk_return_address_is_not_read(farstack, stubs, junk):
    image = build_bare("probed/junk.c", BOARD, f"-DJUNK={junk:#x}")
    relay = stubs.relay(start_firmware(stubs, image))
    thread = stack(farstack, relay, image)
    assert functions(thread) == ["spin", "task"] and thread["end"]["reason"] != "outermost"
    assert_reads_within(relay, (0, 0x1000), (RAM, image.symbol("_end")))


@pytest.mark.parametrize("has_file", [True, False])
def test_nothing_is_read_past_a_stack_at_the_end_of_ram(farstack, stubs, folder, has_file):
    end = RAM + 0x4000
    image = build_bare("probed/junk.c", BOARD, "-DJUNK=0x14141414", f"-DTOP={end:#x}")
    relay = stubs.relay(start_firmware(stubs, image))
    live = stack(farstack, relay, "--save", folder / "saved", *[image] * has_file)
    assert live["end"]["reason"] != "outermost"
    assert not [address for address, length in relay.reads if end < address + length < SYSTEM]
    later = farstack.run("bt", folder / "saved", image, "--json").json
    assert functions(later["threads"][0]) == ["spin", "task"]


def test_a_scan_ends_at_the_top_of_the_first_stack(farstack, stubs):
    end = RAM + 0x4000
    image = build_bare("probed/junk.c", BOARD, "-DLOST", "-DJUNK=0x14141414", f"-DTOP={end:#x}")
    relay = stubs.relay(start_firmware(stubs, image))
    assert functions(stack(farstack, relay, image)) == ["lost"]
    assert_reads_within(relay, (0, 0x1000), (RAM, end))


def test_a_snapshot_of_a_board_keeps_to_the_ram_that_it_has_seen(farstack, stubs, folder):
    """This RAM lies far from a round address, and no vector table tells of its end."""
    start, end = RAM + 0x7c000, RAM + 0x7e000
    image = build_bare("probed/junk.c", BOARD, "-DJUNK=0x14141414", f"-DTOP={end - 0x800:#x}")
    snapshot = freeze(stubs, start_firmware(stubs, image), 0x1000, end)
    snapshot.registers.update(msp=snapshot.registers["sp"], psp=RAM + 0x1234560)
    relay = stubs.relay(stubs.scripted(probes.pyocd(snapshot)))
    result = farstack.run("bt", relay.endpoint, "--json", "--save", folder / "saved").json
    assert [warning["kind"] for warning in result["warnings"]] == ["shortSnapshot"]
    assert all(start <= address and address + length <= end
               for address, length in relay.reads if RAM <= address < SYSTEM), relay.reads
    later = farstack.run("bt", folder / "saved", image, "--json").json
    assert functions(later["threads"][0]) == ["spin", "task"]


def test_junk_return_address_is_not_read_on_any_processor(farstack, stubs):
    image = build_bare("bare.c", "arm-virt")
    machine = stubs.qemu_system(image, "arm-virt")
    wait_for_progress(machine, image)
    relay = stubs.relay(machine)
    assert functions(stack(farstack, relay, image, "--reg", "lr=0x9000000"))[0] == "third"
    assert_reads_within(relay, (0x40000000, 0x48000000))


def test_device_register_is_read_afresh_and_alone(client, relay, image):
    client.call("attach", endpoint=relay.endpoint)
    for _ in range(2):
        cpuid = client.call("readMemory", address=0xe000ed00, length=4, device=True)["data"]
        assert int.from_bytes(bytes.fromhex(cpuid), "little") >> 4 & 0xfff == 0xc23
    assert relay.reads == [(0xe000ed00, 4)] * 2


@pytest.fixture
def taskless(image, folder):
    """A kernel's variables would be read, as may any of a file's data, and the stacks lie there."""
    copy = image.copy(folder)
    copy.tool("objcopy", "--wildcard", "--strip-symbol=px*", "--strip-debug")
    return copy


def test_stack_pointer_outside_declared_ram_is_not_followed(farstack, relay, taskless):
    thread = stack(farstack, relay, taskless, "--ram", f"{RAM:#x}-{RAM + 0x100:#x}")
    sp = thread["frames"][-1]["sp"]
    assert thread["end"] == {
        "reason": "unreadable",
        "message": f"the stack pointer {sp} is outside the RAM that --ram declares"}
    assert_reads_within(relay, (0, 0x1000), (RAM, RAM + 0x100))


def test_rounding_stays_inside_declared_ram(farstack, relay, image, taskless):
    start, end = image.symbol("stacks") + 3000, image.symbol("stacks") + 3072
    thread = stack(farstack, relay, taskless, "--ram", f"{start:#x}-{end:#x}")
    assert functions(thread)[:-1] == [name for name, *_ in image.chain(*COUNTER_CHAIN)]
    assert_reads_within(relay, (0, 0x1000), (start, end))


def test_given_registers_override_the_stubs(farstack, relay, machine, image):
    caller = stack(farstack, relay, image)["frames"][2]
    thread = stack(farstack, relay, image, "--reg", f"PC={caller['pc']}", "--reg",
                   f"r13={caller['sp']}")
    assert functions(thread)[:2] == ["first", "counter"]
    assert not [request for request in relay.requests if request.startswith(tuple("MXGPk"))]
    wait_for_progress(machine, image)


def test_client_gets_just_the_bytes_it_asks_for(client, relay, image):
    client.call("attach", endpoint=relay.endpoint)
    assert client.call("readMemory", address=image.symbol("forever"), length=3)["data"] == "010000"
    for address in (PERIPHERALS - 2, 0xe000e010):
        error = client.error("readMemory", address=address, length=4)
        assert error.kind == "unreadable" and "device space" in str(error)
    assert relay.reads == [(image.symbol("forever"), 3)]


def test_deep_stack_is_read_ahead_inside_the_image(farstack, stubs):
    image = build_bare("probed/deep.c", BOARD)
    relay = stubs.relay(start_firmware(stubs, image))
    assert functions(stack(farstack, relay, image))[:252] == ["descend"] * 251 + ["reset"]
    assert_reads_within(relay, (0, 0x1000), (RAM, image.symbol("_end")))
    assert len(relay.reads) > 30
    packets = farstack.run("bt", relay.endpoint, image, "--stats").stderr.split()
    assert int(packets[packets.index("round") - 1]) < 20


def test_monitor_commands_run_in_order(farstack, stubs, machine, image):
    def save(size):
        return "--monitor", f'pmemsave 0 {size} "{stubs.folder}/saved"'

    stack(farstack, machine, image, *save(4), *save(8))
    assert (stubs.folder / "saved").stat().st_size == 8


def test_it_runs_on_after_a_command_fails(farstack, relay, machine, image):
    message = farstack.run("bt", relay.endpoint, image, "--monitor", "x" * 3000, status=1).stderr
    assert "too long" in message
    wait_for_progress(machine, image)


def test_unknown_monitor_command_fails(farstack, machine, image):
    message = farstack.run("bt", machine.endpoint, image, "--monitor", "nonsense", status=1).stderr
    assert "unknown command" in message
    wait_for_progress(machine, image)


def test_it_runs_on_after_a_bad_description(farstack, stubs, machine, image):
    relay = stubs.relay(machine, lambda packet: b"$l<#a8" if "<target>" in packet.text else None)
    assert "description" in farstack.run("bt", relay.endpoint, image, status=1).stderr
    wait_for_progress(machine, image)
