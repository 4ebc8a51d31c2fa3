"""Firmware behind debug probes: the real OpenOCD, and scripts of those that need hardware."""

import signal

import pytest

from harness import chain, functions, probes, wait_for
from harness.dap import Editor
from harness.debug_port import BKPT, COMPARATORS
from harness.snapshot import (FAULT_REGISTERS, RAM, VECTOR_TABLE_REGISTER, build_firmware,
                              check_fault, take_snapshot)

HARMFUL = tuple("MXGPkRr") + ("vKill", "vRun", "vFlash")


@pytest.fixture
def image():
    return build_firmware(faults=True)


@pytest.fixture
def snapshot(stubs, image):
    return take_snapshot(stubs, image)


def bt(farstack, stub, image, *options):
    return farstack.run("bt", stub.endpoint, image, "--json", *options).json


def check_counter(thread, image):
    check_fault(thread, image)
    assert not any(frame.get("guess") for frame in thread["frames"])


def test_openocd_gives_the_chain_and_the_core_runs_on(farstack, stubs, image, snapshot):
    openocd = stubs.openocd(snapshot)
    relay = stubs.relay(openocd)
    # Asking OpenOCD for a register that this core lacks, such as d8, would end the connection.
    for options in [(), ("--registers",)]:
        result = bt(farstack, relay, image, *options)
        assert result["warnings"] == []
        [thread] = result["threads"]
        check_counter(thread, image)
        assert not openocd.core.halted
    for address, length in relay.reads:
        assert address + length <= 0x40000000 or (
            address in (*FAULT_REGISTERS, VECTOR_TABLE_REGISTER) and length == 4)
    bt(farstack, openocd, image, "--stay")
    assert openocd.core.halted
    assert openocd.core.harm == []


def test_openocd_breakpoint_in_flash_fires_without_a_write(client, stubs, image, snapshot):
    openocd = stubs.openocd(snapshot)
    client.call("attach", endpoint=openocd.endpoint, elf=[image])
    assert client.call("resume", until="second", wait=True)["reason"] == "breakpoint"
    assert functions(client.call("backtrace")["threads"][0])[0] == "second"
    client.call("detach")
    assert openocd.core.harm == [] and not openocd.core.halted
    assert not any(openocd.core.system[address] for address in COMPARATORS)


def test_openocd_with_no_comparator_left_writes_nothing(farstack, stubs, image, snapshot):
    openocd = stubs.openocd(snapshot)
    editor = Editor(farstack)
    editor.call("attach", endpoint=openocd.endpoint, elf=[image])
    wanted = [{"name": name} for name in ("first", "second", "third")]
    found = editor.call("setFunctionBreakpoints", breakpoints=wanted)["breakpoints"]
    assert [breakpoint["verified"] for breakpoint in found] == [True, True, False]
    assert openocd.core.harm == []


def test_openocd_core_that_stands_at_a_breakpoint_stays_there(farstack, stubs, image, snapshot):
    openocd = stubs.openocd(snapshot)
    bt(farstack, openocd, image)
    openocd.core.halt(BKPT)
    openocd.process.wait_for_output("halted due to breakpoint")
    bt(farstack, openocd, image)
    assert openocd.core.halted
    bt(farstack, openocd, image, "--resume")
    assert not openocd.core.halted


def test_openocd_reads_a_device_register_once(client, stubs, image, snapshot):
    registers = {0x40001000: bytes(4), 0x40001004: bytes([1, 2, 3, 4])}
    snapshot.regions.update(registers)
    openocd = stubs.openocd(snapshot)
    client.call("attach", endpoint=openocd.endpoint, elf=[image])
    for address, value in registers.items():
        assert client.call("readMemory", address=address, length=4, device=True)["data"] \
            == value.hex()
    assert [address for address in openocd.core.loads if address >> 28 == 4] == list(registers)
    assert client.call("readMemory", address=0x40001006, length=2, device=True)["data"] == "0304"
    refusal = client.error("readMemory", address=0x40002000, length=4, device=True)
    assert refusal.kind == "unreadable"


def test_openocd_lists_rtos_tasks(farstack, stubs, image, snapshot):
    counter, sleeper = bt(farstack, stubs.openocd(snapshot, "-rtos FreeRTOS"), image)["threads"]
    check_counter(counter, image)
    assert (counter["id"], counter["name"]) == (image.symbol("counter_task"), "counter")
    assert (sleeper["id"], sleeper["name"]) == (image.symbol("sleeper_task"), "sleeper")
    assert chain(sleeper)[1:3] == image.chain("nap", "sleeper")


def test_openocd_zeros_are_told_from_failures(client, stubs, image, snapshot):
    client.call("attach", endpoint=stubs.openocd(snapshot).endpoint, elf=[image])
    end = image.symbol("_end")
    assert client.call("readMemory", address=image.symbol("xPendingReadyList") + 1,
                       length=7)["data"] == "00" * 7
    for address in (0x30000000, end - 4):
        assert client.error("readMemory", address=address, length=8).kind == "unreadable"
    assert bytes.fromhex(client.call("readMemory", address=RAM, length=end - RAM)["data"]) \
        == snapshot.regions[RAM]


def test_openocd_without_a_file_finds_the_stack_at_the_end_of_ram(farstack, stubs, image, snapshot):
    openocd = stubs.openocd(snapshot)
    named = bt(farstack, openocd, image)["threads"][0]["frames"]
    found = farstack.run("bt", openocd.endpoint, "--json").json["threads"][0]["frames"]
    assert [frame["pc"] for frame in found[:4]] == [frame["pc"] for frame in named[:4]]


def test_openocd_monitor_commands(farstack, stubs, image, snapshot):
    openocd = stubs.openocd(snapshot)
    bt(farstack, openocd, image, "--monitor", "set one 41", "--monitor", "echo [incr one]!")
    assert "42!" in openocd.process.output()
    failure = farstack.run("bt", openocd.endpoint, image, "--monitor", "nonsense", status=1)
    assert "'nonsense'" in failure.stderr and "invalid command" in failure.stderr
    assert not openocd.core.halted


def test_openocd_with_another_debugger_names_the_cause(farstack, client, stubs, snapshot):
    openocd = stubs.openocd(snapshot)
    client.call("attach", endpoint=openocd.endpoint)
    assert "another debugger" in farstack.run("bt", openocd.endpoint, status=1).stderr


def test_openocd_keeps_a_slow_command_alive(farstack, stubs, image, snapshot):
    relay = stubs.relay(stubs.openocd(snapshot))
    check_counter(bt(farstack, relay, image, "--monitor", "sleep 1500")["threads"][0], image)
    assert "O" in [packet.text for packet in relay.log]


def test_openocd_runs_on_after_ctrl_c(farstack, stubs, image, snapshot):
    openocd = stubs.openocd(snapshot)
    relay = stubs.relay(openocd)
    process = farstack.start("bt", relay.endpoint, image, "--continue")
    wait_for(lambda: "c" in relay.requests, "the target to be resumed")
    process.send_signal(signal.SIGINT)
    process.status()
    assert relay.requests[-2:] == ["c", "D"]
    assert not openocd.core.halted


@pytest.mark.parametrize("scan", ["swd_scan", "swdp_scan", "jtag_scan"])
def test_black_magic_scans_and_attaches(farstack, stubs, image, snapshot, scan):
    probe = stubs.scripted(probes.black_magic(snapshot, scan))
    check_counter(bt(farstack, stubs.serial_line(probe), image)["threads"][0], image)
    assert probe.requests[-1] == "D"
    assert not [request for request in probe.requests if request.startswith(HARMFUL)]


def test_black_magic_keeps_to_the_users_scan(farstack, stubs, image, snapshot):
    probe = stubs.scripted(probes.black_magic(snapshot, "auto_scan"))
    check_counter(bt(farstack, probe, image, "--monitor", "auto_scan")["threads"][0], image)
    assert sum(request.startswith("qRcmd") for request in probe.requests) == 1


def test_probe_with_no_target_names_the_remedy(farstack, stubs, snapshot):
    probe = stubs.scripted(probes.black_magic(snapshot, has_target=False))
    message = farstack.run("bt", stubs.serial_line(probe).endpoint, status=1).stderr
    assert "finds no target (Target voltage: 0.0V)" in message and "power" in message


def test_pyocd_is_told_where_the_tasks_are(farstack, stubs, image, snapshot):
    [thread] = bt(farstack, stubs.scripted(probes.pyocd(snapshot), tcp=True), image)["threads"]
    check_counter(thread, image)
    assert thread["id"] == image.symbol("counter_task")


@pytest.mark.parametrize("options, runs_on", [((), True), (("--stay",), False)])
def test_probe_rs_outlives_the_visit(farstack, stubs, image, snapshot, options, runs_on):
    probe = probes.ProbeRs(stubs, snapshot)
    check_counter(bt(farstack, probe, image, *options)["threads"][0], image)
    assert probe.has_detached and probe.running == runs_on


def test_probe_rs_survives_a_step(client, stubs, image, snapshot):
    client.call("attach", endpoint=probes.ProbeRs(stubs, snapshot).endpoint, elf=[image])
    assert client.call("step")["reason"] == "step"


@pytest.mark.parametrize("spelling", ["armv6s-m", "armv8.1-m.main", "armv8-a"])
def test_probes_spellings_need_no_file(farstack, stubs, snapshot, spelling):
    result = farstack.run("bt", stubs.scripted(probes.pyocd(snapshot, spelling)).endpoint, "--json")
    assert result.json["arch"] == "arm"
    assert int(result.json["threads"][0]["frames"][0]["pc"], 16) == snapshot.registers["pc"]


@pytest.mark.parametrize("kind, good, bad, complaint", [
    ("black_magic", "swd_scan", "tpwr enable", "Failed"),
    ("pyocd", "halt", "nonsense", "Error: unrecognized command"),
    ("probe_rs", "info", "nonsense", "Supported Commands")])
def test_monitor_command_that_fails_in_words(farstack, stubs, image, snapshot, kind, good, bad,
                                             complaint):
    probe = (probes.ProbeRs(stubs, snapshot) if kind == "probe_rs"
             else stubs.scripted(getattr(probes, kind)(snapshot)))
    bt(farstack, probe, image, "--monitor", good)
    message = farstack.run("bt", probe.endpoint, image, "--monitor", bad, status=1).stderr
    assert f"'{bad}'" in message and complaint in message


def test_kgdb(farstack, stubs, image, snapshot):
    kernel = stubs.scripted(probes.kgdb(snapshot, tasks=20))
    threads = bt(farstack, stubs.serial_line(kernel), image)["threads"]
    assert [thread["id"] for thread in threads] == [0xfffffffe, *range(1, 21)]
    assert chain(threads[0])[0] == image.chain("handler")[0]
    assert kernel.requests.count("?") == 1 and kernel.requests[-1] == "D"
