"""The stacks that `farstack run` takes from an emulator that it holds, and where it cannot."""

import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from harness import FARSTACK, HOST, PROCESSORS, build, build_bare, chain, functions, wait_for
from harness.guests import BARE_FLAGS
from harness.settings import RUNS

NOBODY = 65534


def bustle(processor="aarch64"):
    # Debian's loader for i386 would take the host's 32-bit C library, with which threads hang.
    processor = PROCESSORS.get(processor, processor)
    libraries = processor.sysroot / "lib"
    return build("bustle.c", processor, "-pthread", f"-Wl,-z,now,-rpath,{libraries}")


def stacks(farstack, guest, *steps, options=(), status=-signal.SIGSEGV, **settings):
    return farstack.run("run", "--json", "-o", "-", *options, guest, *steps, status=status,
                        **settings).json


def own_functions(thread):
    return [frame["function"] for frame in thread["frames"]
            if frame.get("file", "").endswith("bustle.c")]


def check_workers(threads):
    """Each of bustle.c's has its name, and a whole stack that fits where it can be."""
    workers = [thread for thread in threads if thread["name"] != "bustle"]
    assert [thread["name"] for thread in workers] == ["spinner", "spinner", "sleeper"]
    for thread in workers:
        inner = "doze" if thread["name"] == "sleeper" else "(small )?(large )?spin"
        assert re.fullmatch(f"{inner}( descend){{10}} work", " ".join(own_functions(thread)))
        assert thread["end"]["reason"] == "outermost" and "unstable" not in thread
        assert not any(frame.get("guess") for frame in thread["frames"])


def after_time_out(farstack, *arguments, marks=1):
    """Gives the first run in which the guest had the time to say that it hangs."""
    for seconds in "300ms", "3s", "30s":
        result = farstack.run("run", *arguments, env={"FARSTACK_TIMEOUT": seconds},
                              status=-signal.SIGALRM)
        if result.stdout.count("hanging") == marks:
            return result
    pytest.fail(f"it never came to hang: {result}")


def test_every_thread_at_a_crash(farstack, processor):
    guest = bustle(processor)
    for _ in range(RUNS):
        result = stacks(farstack, guest, "fault")
        first = result["threads"][0]
        assert chain(first) == guest.chain("fault", "main.fault")
        assert (first["name"], first["cause"]["name"]) == ("bustle", "SIGSEGV")
        assert first["cause"]["address"] == "0x30000018" and result["warnings"] == []
        check_workers(result["threads"])


def test_every_thread_at_a_fatal_sigterm(farstack, folder, processor):
    for _ in range(RUNS):
        process = farstack.start("run", "--json", "-o", "stacks", bustle(processor), "hang")
        process.wait_for_output("hanging")
        os.killpg(process.pid, signal.SIGTERM)
        assert process.status() == -signal.SIGTERM
        result = json.loads((folder / "stacks").read_text())
        assert result["signal"] == "SIGTERM"
        assert own_functions(result["threads"][0]) == ["hang", "main"]
        check_workers(result["threads"])


@pytest.mark.parametrize("name", ["thumb", "riscv64", "sparc64"])
def test_every_thread_at_a_time_out_with_all_signals_blocked(farstack, folder, name):
    after_time_out(farstack, "--json", "-o", "stacks", bustle(name), "block", "hang")
    result = json.loads((folder / "stacks").read_text())
    assert "signal" not in result and own_functions(result["threads"][0]) == ["hang", "main"]
    check_workers(result["threads"])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGQUIT])
@pytest.mark.parametrize("handles", [False, True])
def test_a_signal_to_run_alone_that_proves_fatal(farstack, number, handles):
    process = farstack.start("run", bustle(), *["reraise", int(number)] * handles, "hang",
                             preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    process.wait_for_output("hanging")
    process.send_signal(number)
    assert process.status() == -number
    assert f"stopped by {number.name}" in process.output() and " in hang at " in process.output()


@pytest.mark.parametrize("name", ["SIGILL", "SIGTRAP", "SIGABRT", "SIGBUS", "SIGFPE", "SIGSYS"])
def test_each_crash_signal(farstack, name):
    number = signal.Signals[name]
    result = stacks(farstack, build("process.c", "ppc"), "raise", int(number), status=-number)
    assert result["signal"] == name and functions(result["threads"][0])[-1] == "main"


def test_an_old_fault_lends_no_address_to_a_signal_that_was_sent(farstack):
    result = stacks(farstack, bustle(), "reraise", int(signal.SIGSEGV), "fault")
    assert "address" not in result["threads"][0].get("cause", {})


@pytest.mark.parametrize("name", ["aarch64", "riscv64"])  # QEMU stops the others only on the first
def test_threads_that_crash_at_once(farstack, name):
    guest = bustle(name)
    for _ in range(RUNS):
        threads = stacks(farstack, guest, "collide")["threads"]
        assert chain(threads[0], "collide") == guest.chain("fault", "collide")
        check_workers(threads)


def test_a_time_out_after_the_main_thread_has_left(farstack, folder):
    after_time_out(farstack, "--json", "-o", "stacks", bustle(), "leave")
    threads = json.loads((folder / "stacks").read_text())["threads"]
    assert own_functions(threads[-1]) == ["hang", "outlive_main"]
    check_workers(threads)


@pytest.mark.parametrize("name", ["thumb", "aarch64"])
def test_a_crash_after_the_auxiliary_vector_was_overwritten(farstack, name):
    threads = stacks(farstack, bustle(name), "wipe")["threads"]
    assert chain(threads[0]) == bustle(name).chain("fault", "main.fault")
    check_workers(threads)


@pytest.mark.parametrize("name, variables", [
    ("aarch64", {"QEMU_CPU": "cortex-a53"}),
    ("aarch64", {"QEMU_GUEST_BASE": "0x10000000000"}),
    ("arm", {"QEMU_CPU": "cortex-a9", "QEMU_STACK_SIZE": "256k", "QEMU_GUEST_BASE": "0x700000000"}),
])
def test_qemus_own_settings(farstack, name, variables):
    check_workers(stacks(farstack, bustle(name), "fault", env=variables)["threads"])


def test_qemus_log_is_the_programs_alone(farstack, folder):
    stacks(farstack, bustle(), "fault", env={"QEMU_STRACE": "1", "QEMU_LOG_FILENAME": "calls"})
    assert "--- SIGSEGV" in (folder / "calls").read_text(errors="replace")


@pytest.mark.parametrize("name", ["arm", "aarch64", "ppc", "ppc64le", "x86_64", "riscv64", "s390x"])
def test_floating_point_registers(farstack, name):
    result = stacks(farstack, bustle(name), "fault", options=["--args"])
    arguments = result["threads"][0]["frames"][0]["arguments"]
    values = {each["name"]: each.get("value") for each in arguments}
    assert values == {"ratio": "2.25", "count": "7"}


def test_a_program_that_is_rebuilt_while_it_runs(farstack, folder):
    guest = bustle().copy(folder)
    process = farstack.start("run", "--stats", guest, "hang")
    process.wait_for_output("hanging")
    guest.path.unlink()
    shutil.copy(build("crash.c", "aarch64"), guest)
    process.terminate()
    assert process.status() == -signal.SIGTERM
    assert " in hang at " in process.output() and " round trips, " in process.output()


def test_a_program_that_the_loader_was_given(farstack):
    guest = build("crash.c", "aarch64")
    libraries = guest.processor.sysroot / "lib"
    result = stacks(farstack, libraries / "ld-linux-aarch64.so.1", "--library-path", libraries,
                    guest, "deep")
    assert chain(result["threads"][0]) == guest.chain("third", "second", "first", "main.deep")


def test_a_forked_childs_crash(farstack, folder):
    guest = bustle()
    result = farstack.run("run", guest, "fork", status=int(signal.SIGSEGV))
    process = re.search(r"process (\d+) \(.*/bustle\), a child of .*, crashed\n", result.stderr)[1]
    assert f'Thread {process} "bustle" stopped by SIGSEGV' in result.stderr
    assert " in fork_and_fault at " in result.stderr and "spinner" not in result.stderr

    result = farstack.run("run", "--json", "-o", "stacks", "--save", "saved", guest, "fork",
                          status=int(signal.SIGSEGV))
    assert " in fork_and_fault at " in result.stderr
    written = json.loads((folder / "stacks").read_text())
    assert [warning["kind"] for warning in written["warnings"]] == ["childProcess"]
    for each in written, farstack.run("bt", "saved", "--json").json:
        assert chain(each["threads"][0], "fork_and_fault") == guest.chain("fault", "fork_and_fault")


def test_more_children_crash_than_are_held_at_once(farstack):
    message = farstack.run("run", build("process.c", "thumb"), "brood", 70, status=70).stderr
    assert message.count(" in fault at ") == 70


def test_a_childs_stacks_do_not_take_the_programs_place(farstack, folder):
    guest = build("process.c", "aarch64")
    result = farstack.run("run", "-o", "stacks", guest, "ward", "raise", int(signal.SIGABRT),
                          status=-signal.SIGABRT)
    assert " in fault at " in result.stderr and "SIGABRT" in (folder / "stacks").read_text()


def test_a_crash_after_exec_on_another_processor(farstack):
    other = bustle("ppc")
    result = stacks(farstack, build("process.c", "aarch64"), "exec", *other.emulated(), "fault")
    assert result["arch"] == "ppc" and result["warnings"] == []
    assert chain(result["threads"][0]) == other.chain("fault", "main.fault")
    check_workers(result["threads"])


def test_a_time_out_shows_the_children_too(farstack):
    child = " ".join(map(str, [*bustle("arm").emulated(), "hang"]))
    result = after_time_out(farstack, build("process.c", "aarch64"), "exec", "/bin/sh", "-c",
                            f"{child} & {child}; wait", marks=2)
    assert result.stderr.count("was still running") == 2 == result.stderr.count(" in hang at ")


def test_a_stopped_program_times_out(farstack):
    farstack.run("run", "--timeout", 0.3, build("process.c", "aarch64"), "raise",
                 int(signal.SIGSTOP), status=124)


@pytest.mark.parametrize("variable, option, status", [
    ("100ms", "1000", -signal.SIGALRM), ("1000", "100ms", 124), ("0", "100ms", 124),
    ("", "100ms", 124), ("soon", "100ms", 125)])
@pytest.mark.parametrize("way", [[], ["--stub"]])
def test_the_earlier_time_out_decides_the_end(farstack, way, variable, option, status):
    result = farstack.run("run", *way, "--timeout", option, build("process.c", "aarch64"), "hang",
                          env={"FARSTACK_TIMEOUT": variable}, status=status)
    assert ("FARSTACK_TIMEOUT needs" if status == 125 else "timed out after 0.1 s") in result.stderr
    assert result.status == status


def test_the_stub_still_serves(farstack, processor):
    guest = build("crash.c", processor)
    result = stacks(farstack, guest, "deep", options=["--stub", "--registers"])
    held = stacks(farstack, guest, "deep", options=["--registers"])
    for each in result, held:
        assert chain(each["threads"][0]) == guest.chain("third", "second", "first", "main.deep")
    assert (held["threads"][0]["frames"][0]["registers"].keys() ==
            result["threads"][0]["frames"][0]["registers"].keys())


def run_within(farstack, processes, prefix, *arguments, program=FARSTACK, **options):
    # LeakSanitizer needs ptrace.
    environment = farstack.environment({})
    environment["ASAN_OPTIONS"] += ":detect_leaks=0"
    process = processes.start([*prefix, program, "run", *arguments], env=environment, **options)
    return process.status(), process.output()


def test_an_unprivileged_user(farstack, processes, folder):
    folder.chmod(0o777)
    guest = bustle().copy(folder)
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    options = {"program": shutil.copy(FARSTACK, folder), **user}
    status, text = run_within(farstack, processes, [], guest, "fault", **options)
    assert status == -signal.SIGSEGV and " in fault at " in text and " in doze at " in text
    status, text = run_within(farstack, processes, [], guest, "hide", "fault", **options)
    assert status == -signal.SIGSEGV and "PR_SET_DUMPABLE" in text


@pytest.mark.parametrize("flags, status, words", [
    ("-Ur", -signal.SIGSEGV, " in doze at "),
    ("-Urpf --mount-proc", 128 + signal.SIGSEGV, " in doze at "),  # no signal kills process 1
    ("-Urpf", 128 + signal.SIGSEGV, "/proc is missing, or is another namespace's")])
def test_in_namespaces(farstack, processes, flags, status, words):
    if subprocess.run(["unshare", "-Ur", "true"]).returncode:
        pytest.skip("the kernel allows no user namespace here, as in any chroot")
    ended, text = run_within(farstack, processes, ["unshare", *flags.split()], bustle(), "fault")
    assert ended == status and words in text


@pytest.mark.parametrize("call, words", [("seccomp", "refuses a seccomp filter"),
                                         ("ptrace", "cannot stop the emulator's threads")])
def test_a_host_that_refuses(farstack, processes, call, words):
    def run(*arguments):
        status, text = run_within(farstack, processes, [build("confine.c", HOST), call], *arguments)
        return status, [line for line in text.splitlines() if not line.startswith("qemu: ")]

    guest = build("process.c", "aarch64")
    assert run(guest, "survive") == (3, [])
    status, [line] = run(guest, "fault")
    assert status == -signal.SIGSEGV and words in line and line.endswith("--stub may give one")
    status, lines = run("--stub", guest, "fault")
    assert status == -signal.SIGSEGV and any(" in fault at " in line for line in lines)


def test_an_emulator_that_is_not_as_expected(farstack, folder):
    (folder / "bin").mkdir()
    shutil.copy(build("impostor.c", HOST), folder / "bin" / "qemu-aarch64")
    result = farstack.run("run", bustle(), env={"PATH": folder / "bin"}, status=-signal.SIGSEGV)
    assert result.stderr == ("farstack: there is no stack to show: cannot find the list of threads "
                             "in this QEMU's memory; --stub may give one\n")


def test_a_nested_run(farstack):
    nested = "run", build("process.c", "aarch64"), "exec", FARSTACK, "run"
    assert farstack.run(*nested, build("process.c", "arm"), "survive", status=3).stderr == ""
    message = farstack.run(*nested, bustle("arm"), "fault", status=-signal.SIGSEGV).stderr
    assert " in fault at " in message and " in doze at " in message
    assert message.count("no stack") == 1 and "an outer 'farstack run'" in message


def test_killing_the_keeper_leaves_nothing(farstack, processes):
    bystander = "sleep 1000 & echo $! > bystander; exec \"$@\""
    process = processes.start(["sh", "-c", bystander, "sh", FARSTACK, "run",
                               build("process.c", "aarch64"), "orphan", "hang"],
                              env=farstack.environment({}))
    process.wait_for_output("hanging")
    [keeper] = [pid for pid in process.session() if process.figure("Name", pid) == "run"]
    os.kill(keeper, signal.SIGKILL)
    assert process.status() == -signal.SIGKILL
    spared = int((processes.folder / "bystander").read_text())
    wait_for(lambda: process.living() == [spared], "the guest and its orphan to end")


@pytest.mark.parametrize("victim", ["farstack", "keeper"])
def test_killing_either_during_a_hold_leaves_nothing(farstack, victim):
    process = farstack.start("run", bustle(), "hang")
    process.wait_for_output("hanging")
    names = {process.figure("Name", pid): pid for pid in process.session()}
    process.send_signal(signal.SIGSTOP)
    wait_for(lambda: process.figure("State") == "T", "farstack to stop")
    os.kill(names["qemu"], signal.SIGBUS)
    wait_for(lambda: process.figure("State", names["qemu"]) == "t", "the emulator to be held")
    os.kill(process.pid if victim == "farstack" else names["run"], signal.SIGKILL)
    process.send_signal(signal.SIGCONT)
    assert process.status() == -signal.SIGKILL
    wait_for(lambda: not process.living(), "the emulator to end")


@pytest.mark.parametrize("board", ["cortex-m4", "arm-virt", "aarch64-virt", "ppc-e500",
                                   "riscv-virt", "x86_64-pc"])
def test_firmware_is_recognised(farstack, board):
    image = build_bare("bare.c", board, "-Wl,--entry=main")
    message = farstack.run("run", image, status=125).stderr
    assert f"'qemu-system-{image.processor.arch} -M BOARD -nographic -kernel {image} " in message


def test_a_program_with_no_system_call_is_not_taken_for_firmware(farstack):
    guest = build("bare.c", "aarch64", *BARE_FLAGS, "-Wl,--entry=main")
    farstack.run("run", "--timeout", 0.1, guest, status=124)
