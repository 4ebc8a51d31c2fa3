"""What sampling costs a target, what it leaves unharmed, and what the outputs say of that."""

import json
import re
import time
from xml.etree import ElementTree

import pytest

from harness import FARSTACK, HOST, build, build_bare, wait_for
from harness.flames import count_with, read_folded

SUMMARY = r"\d+ samples? in [\d.]+ s \([\d.]+ a second\), halted [\d.]+% of the time"
DISTORTED = SUMMARY + "; distorted by the sampling"


@pytest.fixture
def output(folder):
    return folder / "profile.folded"


@pytest.fixture
def guest():
    return build("sampled.c", "thumb", "-pthread")


def test_a_deep_stack_is_whole_on_every_processor(farstack, processor, output):
    farstack.run("run", "--profile", output, "--rate", 200,
                 build("sampled.c", processor, "-pthread"))
    stacks = read_folded(output)
    whole = sum(seen for stack, seen in stacks.items()
                if stack.endswith(";main" + ";descend" * 101 + ";spin") and "[cut" not in stack)
    assert whole > 0.8 * count_with(stacks, "spin"), stacks


@pytest.mark.parametrize("mode, function", [("waits", "wait_briefly"), ("signals", "take_signals"),
                                            ("blocks", "block_everything"),
                                            ("threads", "work_and_end")])
def test_a_program_notices_nothing(farstack, guest, output, mode, function):
    result = farstack.run("run", "--profile", output, "--rate", 5000, guest, mode)
    assert count_with(read_folded(output), function) > 0
    assert "ended early" not in result.stderr


def test_time_in_the_kernel_counts_and_its_calls_are_not_cut_short(farstack, guest, output):
    result = farstack.run("run", "--profile", output, "--rate", 500, guest, "zeros")
    assert count_with(read_folded(output), "read_zeros") > 0 == int(result.stdout.split()[0])


def test_the_samples_outlast_an_exec(farstack, guest, output):
    farstack.run("run", "--profile", output, "--rate", 5000, guest, "exec", status=5)
    assert count_with(read_folded(output), "descend") > 0


def test_a_host_that_bars_ptrace_gets_the_stub(farstack, processes, guest, output):
    process = processes.start(
        [build("confine.c", HOST), "ptrace", FARSTACK, "run", "--profile", output, "--rate", 50,
         guest],
        env=farstack.environment({"LSAN_OPTIONS": "detect_leaks=0"}))
    assert process.status() == 0 and "translated code" in process.output()
    assert count_with(read_folded(output), "descend") > 0


def test_translated_code_is_kept(farstack, guest, output, folder):
    def translations(*options):
        log = folder / "log"
        farstack.run("run", "--profile", output, "--rate", 500, *options, guest,
                     env={"QEMU_LOG": "in_asm", "QEMU_LOG_FILENAME": str(log)})
        return log.read_text(errors="replace").count("IN: spin\n")

    assert 0 < translations() <= 8 < translations("--stub")


def test_run_gives_the_table(farstack, guest, folder):
    printed = farstack.run("run", "--profile", "-", "--rate", 200, guest).stdout
    farstack.run("run", "--profile", folder / "table.txt", "--rate", 200, guest)
    for table in printed, (folder / "table.txt").read_text():
        assert re.match(SUMMARY, table) and re.search(r"%  +\d+  spin \(sampled\)", table)


def test_the_stub_is_said_to_distort(farstack, guest, output):
    result = farstack.run("run", "--stub", "--profile", output, "--rate", 50, guest)
    assert re.search(DISTORTED, result.stderr) and "translated code" in result.stderr


def test_threads_that_wait_are_seldom_read_and_always_counted(farstack, stubs, folder):
    threads, flag = 300, folder / "flag"
    guest = build("sampled.c", HOST, "-pthread")
    stub = stubs.gdbserver(guest, "crowd", threads, flag)
    relay = stubs.relay(stub)
    client = farstack.serve(relay.endpoint, guest).connect()
    stub.process.wait_for_output("waiting")

    def sample(enough):
        """One profile with so many samples, and the threads read for each."""
        for duration in (2000, 6000, 18000, 50000):
            before = relay.requests.count("g")
            result = client.call("profile", durationMs=duration, rate=1000)
            if result["samples"] >= enough:
                break
        stacks = [(";".join(result["frames"][i]["name"] for i in stack["frames"]), stack["count"])
                  for stack in result["stacks"]]
        return result["samples"], stacks, (relay.requests.count("g") - before) / result["samples"]

    samples, stacks, reads = sample(20)
    assert reads < threads / 2
    assert sum(seen for _, seen in stacks) == samples * (threads + 1)
    # The last few threads may still have been starting.
    assert sum(seen for stack, seen in stacks if "wait_there" in stack) == pytest.approx(
        samples * threads / 3, rel=0.05)


def test_a_thread_that_moves_on_in_a_crowd_is_seen_to(farstack, stubs, folder, output):
    flag = folder / "flag"
    guest = build("sampled.c", HOST, "-pthread")
    stub = stubs.gdbserver(guest, "crowd", 20, flag)
    relay = stubs.relay(stub)
    process = farstack.start("profile", relay.endpoint, guest, "--rate", 500, "-o", output)

    def await_samples(count):
        def resumes():
            return sum(request.startswith(("c", "vCont;c")) for request in relay.requests)
        goal = resumes() + count
        wait_for(lambda: resumes() > goal, "samples")

    stub.process.wait_for_output("waiting")
    await_samples(40)
    flag.touch()
    stub.process.wait_for_output("late")
    await_samples(40)
    process.terminate()
    assert process.status() == 0
    stacks = read_folded(output)
    assert count_with(stacks, "early") >= 20 and count_with(stacks, "late") >= 20


def test_an_exec_among_threads_is_not_waited_for_again(farstack, stubs, folder):
    def note(packet):
        packets.append(packet.text)

    def has_seen(function):
        frames = client.call("profile", durationMs=100, rate=50)["frames"]
        return any(function in (frame["name"], frame.get("module")) for frame in frames)

    packets, guest = [], build("handful.c", HOST, "-pthread")
    relay = stubs.relay(stubs.gdbserver(guest, "exec", folder / "flag"), note)
    client = farstack.serve(relay.endpoint, guest).connect()
    wait_for(lambda: has_seen("wait_for_ever"))
    (folder / "flag").touch()
    wait_for(lambda: has_seen("sleep"))
    # Without the new vector, the next halt takes the program for yet another one.
    assert ("qXfer:auxv:read::0,400", "E01") not in zip(packets, packets[1:])


class TestOverASlowLink:
    """Each sample takes at least 20 ms, which is longer than the default's period."""

    @pytest.fixture
    def link(self, stubs):
        image = build_bare("split.c", "arm-virt")
        machine = stubs.qemu_system(image, "arm-virt")
        relay = stubs.relay(machine, lambda packet: time.sleep(0.02 * (packet.text == "g")))
        return relay.endpoint, image

    def test_the_default_rate_yields(self, farstack, link):
        client = farstack.serve(*link).connect()
        slices = [client.call("profile", durationMs=250) for _ in range(8)]
        seconds = sum(result["durationMs"] for result in slices) / 1000
        # At 2.5 a second, where 50 would be possible. Each slice may have one by chance.
        assert 0 < sum(result["samples"] for result in slices) <= 4 * seconds + len(slices)

    def test_a_named_rate_is_kept_and_every_output_warns(self, farstack, link, folder):
        server = farstack.serve(*link)

        def profile(*options):
            return farstack.run("profile", "--socket", server.path, "--rate", 1000, "--duration",
                                0.6, *options)

        table = profile()
        assert re.match(DISTORTED, table.stdout)
        assert table.stderr.count("warning: the target was halted") == 1
        assert re.search(DISTORTED, profile("-o", folder / "p.folded").stderr)
        profile("-o", folder / "p.json")
        [document] = json.loads((folder / "p.json").read_text())["profiles"]
        assert re.search(DISTORTED, document["name"])
        profile("-o", folder / "p.svg")
        graph = ElementTree.parse(folder / "p.svg")
        assert re.match(DISTORTED, graph.find("*[@id='summary']").text)
        result = server.connect().call("profile", durationMs=300, rate=1000)
        assert result["haltedMs"] >= 20 * result["samples"] > 0
        assert "distorted" in [warning["kind"] for warning in result["warnings"]]
