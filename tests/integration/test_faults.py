"""Real scenarios, rerun with one allocation failing or one packet damaged.

Each run must give the right stack, its beginning with a reason, or a clear error. Under the
sanitizers it must also leak nothing. FARSTACK_SWEEP=all tries every fault, not just a sample.
"""

import json
import re
import signal
import time
from dataclasses import dataclass

import pytest

from faults.judge import check_complaint
from faults.machines import Firmware, FreeRtos, Linux, Profiling, ThreadX, Watching, Zephyr
from faults.programs import Core, Crash, Fetching, Launching, Sampling, Threads, Values
from faults.scenario import Scenario
from faults.servers import Debugging, Editing, Serving, Sharing, Stepping, Unwinding
from harness import build, build_bare, encode, wait_for
from harness.faults import DAMAGE, STARVED, Damage, Starvation
from harness.sweep import WANTED, new_rig, sample, sweep

LINKED = [Crash, Threads, Fetching, Values, Firmware, Profiling, Watching, FreeRtos, Linux,
          Serving, Stepping, Editing, Debugging, Sharing]
UNLINKED = [Core, Launching, Sampling, Zephyr, ThreadX, Unwinding]
# Most damaged runs wait for a time-out, so small samples wait together.
GROUPS = [[each] for each in LINKED] if WANTED else [LINKED[start::3] for start in range(3)]


@pytest.fixture
def prepare(cleanup):
    return lambda kind: kind(cleanup.enter_context(new_rig()))


@pytest.mark.parametrize("kind", LINKED + UNLINKED)
def test_each_allocation_fails(prepare, kind):
    def starve(rig, fault, truth=None):
        rig.farstack.program = STARVED
        return scenario.run(rig, fault, truth), (rig.folder / "count.log").read_text()

    scenario = prepare(kind)
    with new_rig() as rig:
        truth, count = starve(rig, Starvation(0))
    reports = []
    faults = sample([Starvation(number + 1) for number in range(int(count))], kind.allocations)
    sweep(lambda rig, fault: reports.append(starve(rig, fault, truth)[1]), faults, overlap=2)
    # The count varies a little from run to run, with the way that replies arrive.
    missed = sum("failed" not in report for report in reports)
    assert missed <= max(1, len(faults) / 10) if kind.is_steady else missed < len(faults)


def test_a_long_text_is_printed_whole_or_not_at_all():
    guest = build("crash.c", "thumb", "-static")

    def run(rig, fault):
        rig.farstack.program = STARVED
        stub = rig.stubs.qemu_user(guest, "recurse", 900)
        return rig.farstack.run("bt", stub.endpoint, guest, "--continue", "--no-fold", status=None,
                                env=fault.environment(rig))

    def judge(rig, fault):
        result = run(rig, fault)
        if result.status == 0:
            assert result.stdout.splitlines()[1:] == whole.splitlines()[1:]
        else:
            check_complaint(result, fault)

    with new_rig() as rig:
        whole = run(rig, Starvation(0)).stdout
        count = int((rig.folder / "count.log").read_text())
    assert whole.count("recurse") == 900
    sweep(judge, [Starvation(count - back) for back in range(16)], overlap=2)


@pytest.mark.parametrize("form", ["text", "text through a server", "JSON through a server"])
def test_an_overflow_is_reported_whole_or_not_at_all(farstack, stubs, form):
    guest = build("causes.c", "aarch64", "-static")

    def start(stubs):
        return stubs.qemu_user(guest, "main", options=("-s", "128k"))

    def run(rig, fault):
        rig.farstack.program = STARVED
        source = ["--socket", server.path] if server else [start(rig.stubs).endpoint, guest]
        result = rig.farstack.run("bt", *source, *["--continue"] * (not server),
                                  *["--json"] * ("JSON" in form), status=None,
                                  env=fault.environment(rig))
        return result, re.sub(r"^Thread.*: ", "", result.stdout)

    def judge(rig, fault):
        result, text = run(rig, fault)
        if result.status != 0:
            check_complaint(result, fault)
        elif "warning" not in result.stderr:
            assert text == whole

    server = farstack.serve() if "server" in form else None
    if server:
        client = server.connect()
        client.attach(start(stubs), guest)
        client.call("resume", wait=True)
    with new_rig() as rig:
        _, whole = run(rig, Starvation(0))
        count = int((rig.folder / "count.log").read_text())
    assert "stack overflow" in whole
    sweep(judge, sample([Starvation(number + 1) for number in range(count)], 12), overlap=2)


@dataclass
class Trial:
    scenario: Scenario
    fault: Damage
    truth: object

    def __str__(self):
        log = self.fault.relay.log[-150:] if self.fault.relay else []
        return " ".join([f"{type(self.scenario).__name__}: {self.fault}\nlast packets:",
                         *(repr(packet.text[:16]) for packet in log)])


def damage_trials(scenario):
    harmless = Damage()
    with new_rig() as rig:
        truth = scenario.run(rig, harmless, None)
    log = sorted(harmless.relay.log, key=lambda packet: (packet.is_request, packet.number))
    # Of a monitor's many lines, the first and the last will do.
    is_line = [False, *(re.fullmatch("O[0-9a-f]+", packet.text) for packet in log), False]
    packets = [packet for at, packet in enumerate(log) if not all(is_line[at:at + 3])]
    return sample([Trial(scenario, Damage(kind, packet, scenario.is_unnoticeable), truth)
                   for kind in DAMAGE for packet in packets
                   if not scenario.is_unnoticeable(kind, packet)], scenario.packets)


@pytest.mark.parametrize("group", GROUPS, ids=lambda group: "-".join(k.__name__ for k in group))
def test_each_packet_is_damaged(prepare, group):
    trials = [trial for kind in group for trial in damage_trials(prepare(kind))]
    sweep(lambda rig, trial: trial.scenario.run(rig, trial.fault, trial.truth), trials, overlap=23)


@pytest.mark.parametrize("letter", "Zz")
def test_a_repeated_request_leaves_each_breakpoint_as_it_was_meant(client, stubs, letter):
    """A surplus reply has the request for a breakpoint, or for its removal, sent again."""
    def double(packet):
        last = relay.requests[-1]
        if not packet.is_request and packet.text == "OK" and last[0] == letter and not doubled:
            doubled.append(last)
            return packet.data * 2

    image, doubled = build_bare("laps.c", "arm-virt", "-O0"), []
    client.attach(relay := stubs.relay(stubs.qemu_system(image, "arm-virt", "-S"), double), image)
    for laps, place in enumerate(["successor", "successor", "lap", "lap"]):
        assert client.call("resume", until=place, wait=True)["place"] == place
        assert client.call("evaluate", expression="tally.laps")["value"] == str(laps)
    assert client.call("detach") == {} and doubled


def test_a_slow_step_is_not_taken_twice(client, stubs):
    def delay(packet):
        if packet.is_request and packet.text.startswith("vCont;s"):
            time.sleep(0.7)  # past the wait for an ack

    guest = build("laps.c", "thumb", "-O0", "-static")
    client.attach(relay := stubs.relay(stubs.qemu_user(guest), delay), guest)
    client.call("resume", until="successor", wait=True)
    client.call("step")
    assert sum(request.startswith("vCont;s") for request in relay.requests) == 1


def test_a_watch_tells_of_a_refused_run_and_goes_on(farstack, stubs):
    def refuse(packet):
        if packet.is_request and packet.text == "c" and relay.requests.count("c") == 1:
            return encode("Hc9")

    image = build_bare("firmware/faulter.c", "cortex-m4")
    relay = stubs.relay(stubs.qemu_system(image, "cortex-m4", "-S"), refuse)
    output = farstack.run("watch", relay.endpoint, image, "--json", "--count", 2).stdout
    refusal, fault = map(json.loads, output.splitlines())
    assert "continue" in refusal["warnings"][0]["message"] and fault["reason"] == "fault"


def test_a_paused_machine_is_not_resumed_for_want_of_a_greeting(farstack, stubs):
    image = build_bare("bare.c", "arm-virt", "-DIDLE")
    machine = stubs.qemu_system(image, "arm-virt", "-S")
    relay = stubs.relay(machine, lambda packet: None if packet.is_request else b"")
    farstack.run("bt", relay.endpoint, image, "--stay", "--timeout", 0.1, status=1)
    assert farstack.bt(machine, image, "--stay")["threads"][0]["frames"][0]["function"] == "_start"
    assert "c" not in relay.requests


def test_a_machine_that_wakes_after_we_gave_up_runs_on(farstack, stubs):
    image = build_bare("bare.c", "arm-virt", "-DIDLE")
    machine = stubs.qemu_system(image, "arm-virt")
    wait_for(machine.is_running)
    machine.process.send_signal(signal.SIGSTOP)
    farstack.run("bt", machine.endpoint, image, "--timeout", 0.1, status=1)
    machine.process.send_signal(signal.SIGCONT)
    # By the time that it has served a request of its own, it has accepted our connection.
    machine.is_running()
    wait_for(machine.is_running, "the machine to run on")
