"""Faults of bare machines, as `bt --continue`, `resume` and `watch` catch them."""

import datetime
import json
import signal

import pytest

from harness import HOST, build, build_bare, chain, wait_for
from harness.rtos import PORTS, build_freertos, choose, is_whole
from test_steps import Ration
from test_u_boot import UBoot, number, pcs

SOURCE = "firmware/faulter.c"
CAUSES = {"cortex-m0": "HardFault", "cortex-m4": "HardFault", "cortex-m33": "HardFault",
          "arm-virt": "data abort", "aarch64-virt": "data abort",
          "riscv-virt": "load access fault", "ppc-e500": "data TLB error"}


def fault_of(result):
    """The cause, and the thread from the interrupted frame on."""
    frames = result["threads"][0]["frames"]
    index = next(index for index, frame in enumerate(frames) if "cause" in frame)
    return frames[index]["cause"], {"frames": frames[index + 1:]}


def check(result, image, board="cortex-m4"):
    assert result["reason"] == "fault"
    cause, thread = fault_of(result)
    assert cause["name"] == CAUSES[board]
    assert chain(thread, "start") == image.chain("second", "first", "start")
    assert not any(frame.get("guess") for frame in thread["frames"][:3])


def events(text):
    return [json.loads(line) for line in text.split("\n")[:-1] if line.startswith("{")]


@pytest.mark.parametrize("board", CAUSES)
def test_a_fault_stops_a_machine_from_its_reset_and_a_system_call_does_not(farstack, stubs, board):
    image = build_bare(SOURCE, board)
    check(farstack.bt(stubs.qemu_system(image, board, "-S"), image, "--continue"), image, board)


@pytest.mark.parametrize("board, flags", [("cortex-m4", ["-DMOVED"]), ("riscv-virt", [])])
def test_stripped_firmware_that_moves_its_vectors(client, stubs, board, flags):
    image = build_bare(SOURCE, board, "-s", *flags)
    client.attach(stubs.qemu_system(image, board, "-S"), image)
    assert client.call("resume", faults=True, wait=True)["reason"] == "fault"
    assert fault_of(client.call("backtrace"))[0]["name"] == CAUSES[board]


def test_a_fault_holds_steps_and_stops_only_those_who_ask(client, stubs):
    image = build_bare(SOURCE, "cortex-m4")
    machine = stubs.qemu_system(image, "cortex-m4", "-S")
    client.attach(machine, image)
    assert client.call("resume", faults=True, wait=True)["reason"] == "fault"
    for by in ("over", "out"):
        client.call("step", by=by)
        check(client.call("backtrace"), image)
    client.call("resume")
    wait_for(lambda: machine.word_at(image.symbol("stack") + 8192) > 3, "more resets")
    assert client.call("resume", faults=True, wait=True)["reason"] == "fault"


def test_one_breakpoint_is_enough_and_a_place_comes_first(client, stubs):
    image = build_bare(SOURCE, "cortex-m4")
    client.attach(stubs.relay(stubs.qemu_system(image, "cortex-m4", "-S"), Ration(1)), image)
    assert client.call("resume", faults=True, wait=True)["reason"] == "fault"
    assert not client.call("backtrace")["warnings"]
    assert client.call("resume", faults=True, until="first", wait=True)["place"] == "first"
    assert [each["kind"] for each in client.call("backtrace")["warnings"]] == ["faults"]


@pytest.mark.parametrize("level", ["-O2", "-O0"])
def test_a_handler_that_stays_is_told_once_for_each_reset(client, stubs, level):
    """At -O2 it loops at its first instruction, and at -O0 it never comes back there."""
    image = build_bare(SOURCE, "cortex-m4", "-DPARKS", level)
    machine = stubs.qemu_system(image, "cortex-m4")
    wait_for(lambda: "handler" in machine.monitor("info registers"), "the fault")
    client.attach(machine, image)
    assert client.call("resume", faults=True, wait=True)["reason"] == "fault"
    assert client.call("resume", faults=True, wait=True, timeoutMs=300)["reason"] == "timeout"
    request = client.send("resume", faults=True, wait=True)
    wait_for(machine.is_running, "the machine to run")
    machine.monitor("system_reset")
    assert client.result(request)["reason"] == "fault"
    check(client.call("backtrace"), image)


@pytest.mark.parametrize("processor, machine, name, image, address, last_words, pc", [
    ("ppc", "ppce500", "qemu-ppce500", "uboot.elf", "0x70000000", "Please RESET", r"NIP: (\w+)"),
    ("arm", "virt", "qemu_arm", "u-boot.bin", "0xf0000000", "resetting", r"\npc : \[<(\w+)>")])
def test_a_bad_read_at_u_boots_prompt(farstack, stubs, processor, machine, name, image, address,
                                      last_words, pc):
    u_boot = UBoot(stubs, processor, machine, name, image)
    relay = stubs.relay(u_boot.machine)
    process = farstack.start("bt", relay.endpoint, u_boot.elf, "--continue", "--json")
    wait_for(lambda: "c" in relay.requests, "the machine to be resumed")
    text = u_boot.type(f"md {address}", last_words)
    assert process.status() == 0
    cause, thread = fault_of(events(process.output())[0])
    assert cause["address"] == address
    assert pcs(thread["frames"])[0] == number(text, pc)
    assert len(thread["frames"]) > 8 and not any(each.get("guess") for each in thread["frames"])


def test_every_fault_is_logged_across_resets(farstack, stubs):
    count = 100
    image = build_bare(SOURCE, "cortex-m4")
    machine = stubs.qemu_system(image, "cortex-m4", "-S")
    logged = events(farstack.run("watch", machine.endpoint, image, "--json", "--stay",
                                 "--count", count).stdout)
    assert len(logged) == count == machine.word_at(image.symbol("stack") + 8192)
    for event in logged:
        check(event, image)
        assert datetime.datetime.fromisoformat(event["time"]).tzinfo


def test_memory_stays_level(farstack, stubs):
    image = build_bare(SOURCE, "cortex-m4")
    process = farstack.start("watch", stubs.qemu_system(image, "cortex-m4").endpoint, image,
                             "--locals", env={"ASAN_OPTIONS": "quarantine_size_mb=0"})
    sizes = []
    for count in (60, 300):
        wait_for(lambda: process.output().count("== ") >= count, "more faults", pause=0.05)
        sizes.append(process.memory())
    assert sizes[1] < 1.1 * sizes[0]


def test_a_log_with_places_and_snapshots(farstack, stubs, folder):
    image = build_bare(SOURCE, "cortex-m4")
    log = folder / "log"
    log.write_text("last night\n")
    farstack.run("watch", stubs.qemu_system(image, "cortex-m4", "-S").endpoint, image, "-o", log,
                 "--until", "first", "--count", 4, "--save", folder / "kept")
    lines = log.read_text().splitlines()
    headings = [line.split(" ", 2)[2].split(", saved as ") for line in lines if line[:2] == "=="]
    assert lines[0] == "last night"
    assert [cause for cause, _ in headings] == ["reached first", "HardFault"] * 2
    assert sorted(map(str, (folder / "kept").iterdir())) == [path for _, path in headings]
    check(farstack.run("bt", headings[3][1], image, "--json").json, image)


def test_a_stub_may_go_and_return(farstack, stubs, folder):
    image = build_bare(SOURCE, "cortex-m4", "-DPARKS")
    link = folder / "stub"
    process = None
    for count, ending in enumerate([signal.SIGKILL, signal.SIGTERM, None], 1):
        machine = stubs.qemu_system(image, "cortex-m4", "-S")
        link.unlink(missing_ok=True)
        link.symlink_to(machine.endpoint.removeprefix("unix:"))
        process = process or farstack.start("watch", link, image, "--json")
        wait_for(lambda: len(events(process.output())) == count, "the fault")
        if ending:
            machine.process.send_signal(ending)
    process.send_signal(signal.SIGINT)
    assert process.status() == 0 and machine.is_running()
    assert process.output().count("has returned") == 2


def test_a_process_is_watched_to_its_end(farstack, stubs):
    guest = build("stepper.c", HOST, "-pthread")
    result = farstack.run("watch", stubs.gdbserver(guest, "crash").endpoint, guest, "--json")
    [event] = events(result.stdout)
    assert event["signal"] == "SIGSEGV" and chain(event["threads"][0])[:1] == guest.chain("crash")
    assert "died of SIGSEGV" in result.stderr


def test_bad_input(farstack, stubs, folder):
    image = build_bare(SOURCE, "cortex-m4")
    machine = stubs.qemu_system(image, "cortex-m4", "-S")
    for options, words in [(["--until", "nowhere"], "no function is named nowhere"),
                           (["--save", image], "give --save another folder"),
                           (["-o", image], "would destroy it")]:
        assert words in farstack.run("watch", machine.endpoint, image, *options, status=1).stderr
    assert not machine.is_running()
    assert "farstack: " in farstack.run("watch", f"unix:{folder}/none", status=1).stderr


@pytest.mark.parametrize("port", ["rv32", "m33-trustzone"])
def test_a_tasks_fault_is_caught_with_its_whole_stack(farstack, stubs, port):
    image = build_freertos(port)
    machine = stubs.qemu_system(image, PORTS[port].board, "-S", *choose(image, "wild store"))
    result = farstack.bt(machine, image, "--continue")
    assert result["reason"] == "fault" and is_whole(result["threads"][0])
    assert chain(fault_of(result)[1])[0] == image.chain("store")[0]
