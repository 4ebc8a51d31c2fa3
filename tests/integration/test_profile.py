"""Sampling real targets. The truth is in the guest: it does seven parts of the same work under one
caller and three under another."""

import os
import pty
import re
import signal

import pytest

from harness import HOST, HangUp, build, build_bare, wait_for
from harness.flames import read_folded

HEAVY, LIGHT = "main;heavy;wrapper;spin", "main;light;spin"
# On a busy machine the standard error of a share is then about one point, and five are allowed.
ENOUGH = 4000


def count(stacks, ending):
    return sum(seen for stack, seen in stacks.items() if stack.endswith(ending))


def check_split(stacks):
    assert sum(stacks.values()) >= ENOUGH
    # The loader takes time too, which the guest does not split.
    total = sum(seen for stack, seen in stacks.items() if "main" in stack.split(";"))
    assert total >= 0.9 * ENOUGH
    assert 100 * count(stacks, HEAVY) / total == pytest.approx(70, abs=5)
    assert 100 * count(stacks, LIGHT) / total == pytest.approx(30, abs=5)


def await_samples(process, samples, packet="c"):
    """For a process that was given --verbose, and sends that packet once for each."""
    wait_for(lambda: process.output().count(f"-> {packet}\n") > samples, f"{samples} samples")


def is_resume(packet):
    return packet.is_request and packet.text == "c"


@pytest.fixture
def image():
    return build_bare("split.c", "arm-virt")


@pytest.fixture
def machine(stubs, image):
    machine = stubs.qemu_system(image, "arm-virt")
    assert machine.is_running()
    return machine


@pytest.fixture
def output(folder):
    return folder / "profile.folded"


@pytest.fixture
def program():
    return build("split.c", "thumb", "-pthread")


def test_firmware_is_split_rightly_and_runs_on_after_ctrl_c(farstack, machine, image, output):
    process = farstack.start("profile", machine.endpoint, image, "--rate", "1000", "--verbose",
                             "-o", output)
    await_samples(process, ENOUGH + 1)
    process.send_signal(signal.SIGINT)
    assert process.status() == 0
    stacks = read_folded(output)
    check_split(stacks)
    assert count(stacks, f"_start;{HEAVY}") == stacks[f"_start;{HEAVY}"]
    wait_for(machine.is_running)


def test_a_program_is_split_rightly(farstack, program, output):
    process = farstack.start("run", "--profile", output, "--rate", "1000", "--verbose", program)
    await_samples(process, ENOUGH + 10, "g")
    process.terminate()
    assert process.status() == -signal.SIGTERM
    check_split(read_folded(output))


def test_a_sample_is_one_batch_of_registers_and_a_short_read(farstack, stubs, machine, image):
    relay = stubs.relay(machine)
    process = farstack.start("profile", relay.endpoint, image, "--rate", "500")
    wait_for(lambda: relay.requests.count("c") > 200, "samples")
    process.terminate()
    assert process.status() == 0
    log = " ".join(packet.text if packet.is_request else "<" for packet in relay.log)
    samples = log.split(" c ")[1:-1]
    lean = [sample for sample in samples if re.fullmatch(r"(\x03 )?< g m\w+,\w\w? < <", sample)]
    assert len(lean) > len(samples) * 0.8, samples[-5:]


def test_every_processor_of_a_machine_is_sampled(farstack, stubs, image, output):
    machine = stubs.qemu_system(image, "arm-virt", "-smp", "2")
    assert machine.is_running()
    log = farstack.run("profile", machine.endpoint, image, "--duration", "1.5", "--verbose",
                       "--rate", 100, "-o", output).stderr
    stacks = read_folded(output)
    parked = sum(seen for stack, seen in stacks.items() if not stack.startswith("_start;"))
    assert 0 < sum(stacks.values()) - parked <= parked
    assert log.count("-> qfThreadInfo") <= 3
    farstack.run("profile", machine.endpoint, image, "--duration", "0.5", "--thread", "1",
                 "-o", output)
    assert all(stack.startswith("_start;main") for stack in read_folded(output))
    assert "9" in farstack.run("profile", machine.endpoint, image, "--thread", "9", status=1).stderr


def test_the_table_names_the_hottest_function_first(farstack, machine, image):
    result = farstack.run("profile", machine.endpoint, image, "--duration", "1", "--rate", "500")
    assert all("was halted" in line for line in result.stderr.splitlines())  # on a busy host
    summary, _, heading, *lines = result.stdout.splitlines()
    assert re.match(r"\d+ samples in [\d.]+ s \([\d.]+ a second\), halted [\d.]+% of the time",
                    summary)
    assert heading.split() == ["Self", "Total", "Samples", "Function"]
    rows = {line.split()[3]: line.split() for line in lines}
    assert list(rows)[0] == "spin" and rows["spin"][4] == "(split)"
    assert float(rows["main"][1][:-1]) > 90 > float(rows["main"][0][:-1])
    assert sum(int(row[2]) for row in rows.values()) == int(summary.split()[0])


def test_a_terminal_sees_progress(farstack, machine, image, output, cleanup):
    ours, theirs = pty.openpty()
    cleanup.callback(os.close, ours)
    cleanup.callback(os.close, theirs)
    process = farstack.start("profile", machine.endpoint, image, "--duration", "0.6", "-o", output,
                             stderr=theirs)
    assert process.status() == 0
    assert re.match(rb"\r\d+ samples? in .* a second\), halted .*% of the time", os.read(ours, 999))


def test_stacks_that_are_cut_short_say_so(farstack, machine, image, output):
    farstack.run("profile", machine.endpoint, image, "--duration", "0.5", "--max-frames", "1",
                 "--rate", 100, "--stay", "-o", output)
    assert "[cut short: limit];spin" in read_folded(output)
    assert not machine.is_running()


def test_a_lost_link_keeps_the_samples(farstack, stubs, machine, image, output):
    resumes = []

    def disturb(packet):
        resumes.extend([packet] if is_resume(packet) else [])
        return HangUp() if len(resumes) == 21 else None

    result = farstack.run("profile", stubs.relay(machine, disturb).endpoint, image, "--rate", 100,
                          "-o", output)
    assert "sampling ended early: the link" in result.stderr
    assert sum(read_folded(output).values()) == 20


def test_a_process_is_followed_through_a_handled_fault_to_its_exit(farstack, stubs, output):
    guest = build("split.c", HOST, "-pthread")
    stub = stubs.gdbserver(guest, "recover")
    result = farstack.run("profile", stub.endpoint, guest, "--rate", 100, "-o", output)
    assert "the program exited with status 7" in result.stderr
    stacks = read_folded(output)
    assert count(stacks, "main;work_briefly;heavy;wrapper;spin") > 0
    assert any(re.search(r"main;\[signal.*\];on_fault;work_briefly;heavy", stack)
               for stack in stacks), stacks


@pytest.mark.parametrize("way", [[], ["--stub"]], ids=["plain", "stub"])
@pytest.mark.parametrize("mode, status", [("exit", 7), ("recover", 7), ("crash", 139)])
def test_run_keeps_its_status_and_its_stacks(farstack, program, output, mode, status, way):
    result = farstack.run("run", *way, "--profile", output, "--rate", 500, program, mode,
                          status=status)
    assert ("stopped by SIGSEGV" in result.stderr) == (mode == "crash")
    stacks = read_folded(output)
    assert count(stacks, "main;work_briefly;heavy;wrapper;spin") > 0
    assert (count(stacks, "on_fault;work_briefly;heavy;wrapper;spin") > 0) == (mode == "recover")


def test_run_keeps_its_time_out(farstack, program, output):
    result = farstack.run("run", "--profile", output, "--rate", "2000", "--timeout", "1", program,
                          status=124)
    assert "Thread " in result.stderr and read_folded(output)


def test_a_thread_that_sleeps_is_left_alone(farstack, program, output):
    farstack.run("run", "--stub", "--profile", output, "--rate", 100, program, "nap")
    assert count(read_folded(output), "worker;light;spin") > 0


def test_threads_that_come_and_go_are_sampled_unharmed(farstack, output):
    guest = build("split.c", "aarch64", "-pthread")
    farstack.run("run", "--stub", "--profile", output, "--rate", "1000", guest, "crowd", status=7)
    assert count(read_folded(output), "helper;light;spin") > 0


@pytest.mark.parametrize("way", [[], ["--stub"]], ids=["plain", "stub"])
def test_an_exit_during_another_threads_sample_keeps_its_status(farstack, output, way):
    guest = build("split.c", "aarch64", "-pthread", "-static")
    for _ in range(8):
        farstack.run("run", *way, "--profile", output, "--rate", "10000", guest, "quit", status=7)


def test_a_program_that_ignores_the_signal_runs_unharmed(farstack, program, output):
    farstack.run("run", "--stub", "--profile", output, "--rate", 100, program, "deaf", status=7)
    assert output.exists()


def test_a_foreign_qemu_user_is_refused_and_runs_on(farstack, stubs, program, output):
    stub = stubs.qemu_user(program, "exit")
    output.write_text("earlier")
    result = farstack.run("profile", stub.endpoint, program, "-o", output, status=1)
    assert "farstack run --profile" in result.stderr
    assert output.read_text() == "earlier"
    assert stub.process.status() in (7, -signal.SIGPIPE)


def test_an_unwritable_output_fails_before_the_target_is_touched(farstack, stubs, machine, program,
                                                                 folder):
    relay, path = stubs.relay(machine), folder / "absent" / "flame.svg"
    assert "cannot write" in farstack.run("profile", relay.endpoint, "-o", path, status=1).stderr
    assert relay.packets == 0
    assert "cannot write" in farstack.run("run", "--profile", path, program, status=125).stderr


@pytest.mark.parametrize("arguments, complaint", [
    ("profile", "ENDPOINT is missing"),
    ("profile ./stub -o flame.png", ".svg, .folded or .json"),
    ("profile ./stub --rate 0", "--rate needs"),
    ("profile ./stub --rate 10001", "--rate needs"),
    ("profile ./stub --duration nan", "--duration needs"),
    ("run --profile flame ./program", ".svg, .folded or .json"),
    ("run --rate 10 ./program", "--rate needs --profile"),
])
def test_bad_usage(farstack, arguments, complaint):
    assert complaint in farstack.run(*arguments.split(), status=2).stderr


def test_a_server_samples_a_target_that_it_holds(farstack, machine, image, output):
    server = farstack.serve(machine.endpoint, image)
    client = server.connect()
    farstack.run("profile", "--socket", server.path, "--duration", "1.2", "--rate", "500",
                 "-o", output)
    stacks = read_folded(output)
    assert count(stacks, HEAVY) > 0 and count(stacks, LIGHT) > 0
    assert [target["state"] for target in client.call("targets")["targets"]] == ["running"]
    assert client.notifications == []

    result = client.call("profile", durationMs=500, rate=200)
    assert sum(stack["count"] for stack in result["stacks"]) == result["samples"] > 0
    assert {frame["kind"] for frame in result["frames"] if frame["name"] == "wrapper"} <= {"inline"}

    stop = client.call("interrupt")
    assert "resume it" in farstack.run("profile", "--socket", server.path, "-o", output,
                                       status=1).stderr
    assert client.call("interrupt") == stop and read_folded(output) == stacks


@pytest.mark.parametrize("victim", ["client", "server"])
def test_samples_outlast_either_end_of_a_socket(farstack, stubs, machine, image, output, victim):
    server, relay = farstack.serve(), stubs.relay(machine)
    process = farstack.start("profile", "--socket", server.path, relay.endpoint, image,
                             "--rate", 100, "-o", output)
    wait_for(lambda: relay.requests.count("c") > 80, "more samples than one slice has")
    process.terminate() if victim == "client" else server.stop()
    assert process.status() == 0
    assert count(read_folded(output), HEAVY) > 0
    wait_for(machine.is_running)
    if victim == "client":
        assert server.connect().call("targets")["targets"] == []
