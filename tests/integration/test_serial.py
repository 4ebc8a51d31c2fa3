"""Real QEMU behind a pseudo-terminal that is paced like a serial line, and damages what passes."""

import fcntl
import itertools
import random

import pytest

from harness.snapshot import RAM, build_firmware, check_fault, start_firmware, wait_for_progress


@pytest.fixture
def image():
    return build_firmware(faults=True)


@pytest.fixture
def machine(stubs, image):
    return start_firmware(stubs, image)


def check_bt(farstack, line, machine, image, *options):
    result = farstack.run("bt", line.endpoint, image, "--json", *options).json
    check_fault(result["threads"][0], image)
    wait_for_progress(machine, image)


def test_a_running_target_is_woken_and_runs_on(farstack, stubs, machine, image):
    line = stubs.serial_line(machine)
    for _ in range(2):
        check_bt(farstack, line, machine, image)


class Fault:
    """Changes the first `old` that goes one way after a read of RAM has begun."""

    def __init__(self, is_request, old, new):
        self.way, self.old, self.new = is_request, old, new
        self.armed = self.done = False

    def __call__(self, is_request, data):
        self.armed = self.armed or (is_request and b"$m2" in data)
        if self.armed and not self.done and is_request == self.way and self.old in data:
            self.done = True
            return data.replace(self.old, self.new, 1)
        return data


FAULTS = {
    "request-start": (True, b"$", b""), "request-body": (True, b"m2", b"m3"),
    "request-end": (True, b"#", b"x"), "our-ack": (True, b"+", b"-"),
    "ack": (False, b"+", b"?"), "false-refusal": (False, b"+", b"-+"),
    "reply-start": (False, b"$", b"x"), "reply-body": (False, b"00", b"01"),
    "reply-end": (False, b"#", b""), "reply-cut": (False, b"00", b"0#"),
    "console": (False, b"$", b"[ 1.5] 100% a-b c+d $ \r\n$"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_damage_is_repaired(client, stubs, machine, image, fault):
    disturb = Fault(*FAULTS[fault])
    client.call("attach", endpoint=stubs.serial_line(machine, disturb=disturb).endpoint)
    data = client.call("readMemory", address=RAM, length=768)["data"]
    assert disturb.done
    machine.monitor(f'pmemsave {RAM:#x} 768 "{stubs.folder}/ram"')
    assert data == (stubs.folder / "ram").read_bytes().hex()


def test_backtrace_through_corrupted_bytes(farstack, stubs, machine, image):
    """One bit in every 701st byte of replies, and in every 97th of requests, three times each."""
    counts = {True: itertools.count(1), False: itertools.count(1)}
    periods = {True: 97, False: 701}
    bits = random.Random(1)
    flips = []

    def disturb(is_request, data):
        data = bytearray(data)
        for index in range(len(data)):
            if next(counts[is_request]) % periods[is_request] == 0 and (
                    flips.count(is_request) < 3):
                data[index] ^= 1 << bits.randrange(8)
                flips.append(is_request)
        return data

    check_bt(farstack, stubs.serial_line(machine, disturb=disturb), machine, image)
    assert set(flips) == {True, False}


def test_wrong_rate_names_the_remedy(farstack, stubs, machine, image):
    line = stubs.serial_line(machine, baud=230400)
    message = farstack.run("bt", line.endpoint, image, status=1).stderr
    assert "at 115200 baud" in message and "--baud" in message
    check_bt(farstack, line, machine, image, "--baud", "230400")


def test_rate_must_be_standard(farstack, stubs):
    line = stubs.serial_line(stubs.scripted({}))
    assert "standard rate" in farstack.run("bt", line.endpoint, "--baud", "11520", status=2).stderr


def test_busy_port_is_left_alone(farstack, stubs):
    stub = stubs.scripted({})
    line = stubs.serial_line(stub)
    fcntl.flock(line.terminal, fcntl.LOCK_EX)
    assert "is busy; close" in farstack.run("bt", line.endpoint, status=1).stderr
    assert stub.requests == []


def test_port_is_ours_alone_until_we_detach(farstack, client, stubs, machine, image):
    line = stubs.serial_line(machine)
    client.call("attach", endpoint=line.endpoint, elf=[image])
    assert "is busy" in farstack.run("bt", line.endpoint, status=1).stderr
    client.call("resume")
    check_fault(client.call("backtrace")["threads"][0], image)
    client.call("detach")
    wait_for_progress(machine, image)
    check_bt(farstack, line, machine, image)


def test_only_a_terminal_is_written_to(farstack, folder):
    (folder / "notes").write_text("mine")
    assert "serial port" in farstack.run("bt", folder / "notes", status=1).stderr
    assert (folder / "notes").read_text() == "mine"
    assert "not a serial port" in farstack.run("bt", "/dev/null", status=1).stderr


def test_missing_port_names_the_remedy(farstack):
    assert "plugged in" in farstack.run("bt", "/dev/serial/no-such-port", status=1).stderr
