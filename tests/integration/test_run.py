"""`farstack run`: the guest must not notice it, and it must leave nothing behind."""

import fcntl
import json
import os
import pty
import shutil
import signal
import subprocess
import termios

import pytest

from harness import FARSTACK, GUESTS, PROCESSORS, TIMEOUT, build, chain, functions, wait_for
from harness.scenes import DEEP


@pytest.fixture
def crash():
    return build("crash.c", "aarch64")


@pytest.fixture
def guest():
    return build("process.c", "aarch64")


@pytest.fixture
def scratch(folder):
    """The folder for farstack's temporary files."""
    (folder / "tmp").mkdir()
    return folder / "tmp"


def start_hanging(farstack, *arguments, **options):
    process = farstack.start("run", *arguments, **options)
    process.wait_for_output("hanging")
    return process


def test_finds_the_emulator_and_the_sysroot(farstack, processor):
    crash = build("crash.c", processor)
    result = farstack.run("run", "--json", "-o", "/dev/stdout", "--", crash, "deep", status=139)
    assert (result.json["arch"], result.json["signal"]) == (processor.arch, "SIGSEGV")
    assert chain(result.json["threads"][0]) == crash.chain(*DEEP)
    assert result.json["warnings"] == []


@pytest.mark.parametrize("flag", ["-static", "-no-pie"])
def test_other_kinds_of_program(farstack, flag):
    result = farstack.run("run", build("crash.c", "aarch64", flag), "deep", status=139)
    assert " in third at " in result.stderr


def test_stacks_come_last_on_standard_error(farstack, crash):
    result = farstack.run("run", "--", crash, "deep", status=139)
    assert result.stdout == ""
    assert "stopped by SIGSEGV (address 0x0): null pointer\n#0 " in result.stderr
    assert result.stderr.endswith(f"crash.c:{crash.line('main.deep')}\n")


def test_streams_arguments_and_environment_pass_through(farstack, guest, folder):
    guest.copy(folder / "bin")
    result = farstack.run("run", "process", "echo", "--json", "", "a b", input="typed",
                          env={"GREETING": "a=b,c", "PATH": f"{folder}/bin:{os.environ['PATH']}"})
    assert (result.stdout, result.stderr) == ("[process][echo][--json][][a b]typed", "a=b,c")


def test_qemus_variable_names_the_program(farstack, guest):
    result = farstack.run("run", guest, "echo", input="", env={"QEMU_ARGV0": "ls", "GREETING": ""})
    assert result.stdout == "[ls][echo]"


@pytest.mark.parametrize("steps, status", [
    ([], 3),
    (["survive", "survive"], 3),
    (["survive", "raise", int(signal.SIGTERM)], 143),
    (["raise", int(signal.SIGKILL)], 137),
    (["close"], 3),
    (["exec", "/bin/sh", "-c", "sleep 0.1; exit 7"], 7),
])
def test_says_nothing_unless_the_guest_dies_of_a_crash(farstack, guest, steps, status):
    result = farstack.run("run", "--", guest, *steps, status=status)
    assert [line for line in result.stderr.splitlines() if not line.startswith("qemu: ")] == []


def test_shows_the_crash_that_was_fatal(farstack, guest):
    result = farstack.run("run", guest, "survive", "raise", int(signal.SIGBUS), status=135)
    assert "stopped by SIGBUS" in result.stderr and " fault " not in result.stderr


def test_a_crash_before_exec_is_not_passed_off_as_the_fatal_one(farstack, guest):
    steps = "survive", "exec", "/bin/sh", "-c", "kill -SEGV $$"
    message = farstack.run("run", guest, *steps, status=139).stderr
    assert "had become one of this host's programs" in message and " in fault " not in message
    message = farstack.run("run", "--stub", guest, *steps, status=139).stderr
    assert "a later one may have been the fatal one" in message and " in fault " in message


def test_a_crash_with_no_stub_left_is_explained(farstack, guest):
    steps = "exec", "/bin/sh", "-c", "kill -SEGV $$"
    message = farstack.run("run", "--stub", guest, *steps, status=139).stderr
    assert "there is no stack to show: the stub had gone" in message


def test_finds_the_users_library(farstack, guest, folder):
    library = build("crash.c", "aarch64", "-shared", "-fPIC", name="libcrash.so")
    library.copy(folder / "lib")
    result = farstack.run("run", "--json", "-o", "/dev/stdout", guest, "library", "libcrash.so",
                          env={"LD_LIBRARY_PATH": "lib"}, status=139)
    assert chain(result.json["threads"][0], "first") == library.chain("third", "second", "first")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_signals_reach_the_guests_handler(farstack, guest, number):
    process = start_hanging(farstack, guest, "catch", int(number))
    process.send_signal(number)
    assert process.status() == 100 + number


def test_ctrl_c_on_a_terminal_reaches_the_guest(farstack, guest, cleanup):
    keyboard, terminal = pty.openpty()
    for fd in keyboard, terminal:
        cleanup.callback(os.close, fd)
    process = start_hanging(farstack, guest, "catch", int(signal.SIGINT), stdin=terminal,
                            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
    os.write(keyboard, b"\x03")
    assert process.status() == 100 + signal.SIGINT


def test_an_ignored_signal_stays_ignored(farstack, guest):
    farstack.run("run", guest, "raise", int(signal.SIGHUP), status=3,
                 preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))


def test_a_closed_pipe_kills_the_guest_as_it_would_natively(farstack, guest):
    reader, writer = os.pipe()
    os.close(reader)
    process = farstack.start("run", guest, "hang", stdout=writer)
    os.close(writer)
    assert process.status() == -signal.SIGPIPE


def test_time_out_shows_where_the_guest_is(farstack, crash, folder):
    for seconds in 0.5, 5, 50:  # until it has had the time to start
        result = farstack.run("run", "--timeout", seconds, "--json", "-o", "out.json", crash,
                              "spin", status=124)
        if "spinning" in result.stdout:
            break
    assert f"timed out after {seconds} s" in result.stderr
    stacks = json.loads((folder / "out.json").read_text())
    assert functions(stacks["threads"][0])[-2:] == ["spin", "main"] and "signal" not in stacks


@pytest.mark.parametrize("steps", [
    ["orphan", "hang"], ["block", "hang"], ["struggle"], ["exec", "/bin/sleep", "1000"],
])
def test_time_out_ends_any_guest(farstack, guest, steps):
    process = farstack.start("run", "--timeout", 0.5, guest, *steps)
    assert process.status() == 124, process.output()
    assert process.living() == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_leaves_nothing_when_killed(farstack, guest, scratch, number):
    process = start_hanging(farstack, guest, "orphan", "hang", env={"TMPDIR": scratch})
    process.send_signal(number)
    assert process.status() == -number
    wait_for(lambda: not process.living(), "the guest and its orphan to end")
    assert list(scratch.iterdir()) == []


def fake_emulator(folder, script):
    """Gives the environment in which farstack finds it."""
    path = folder / "bin" / "qemu-aarch64"
    path.parent.mkdir()
    path.write_text(script)
    path.chmod(0o755)
    return {"PATH": path.parent}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_leaves_nothing_when_killed_while_starting(farstack, guest, folder, scratch, number):
    env = fake_emulator(folder, "#!/bin/sh\necho hanging\nexec /bin/sleep 1000\n")
    process = start_hanging(farstack, "--stub", guest, env={**env, "TMPDIR": scratch})
    assert [path.stat().st_mode & 0o777 for path in scratch.iterdir()] == [0o700]
    process.send_signal(number)
    assert process.status() == -number
    wait_for(lambda: not process.living(), "the emulator to end")
    assert list(scratch.iterdir()) == []


def test_a_long_temporary_path_is_no_obstacle(farstack, guest, folder):
    (folder / ("x" * 120)).mkdir()
    result = farstack.run("run", guest, "fault", env={"TMPDIR": folder / ("x" * 120)}, status=139)
    assert " in fault " in result.stderr


def test_sysroot_from_the_option_or_the_environment(farstack, folder):
    guest = build("process.c", "aarch64", "-Wl,--dynamic-linker=/lib/elsewhere.so")
    (folder / "root" / "lib").mkdir(parents=True)
    for name, source in ("elsewhere.so", "ld-linux-aarch64.so.1"), ("libc.so.6", "libc.so.6"):
        shutil.copy(guest.processor.sysroot / "lib" / source, folder / "root" / "lib" / name)
    farstack.run("run", "--sysroot", "root", guest, status=3)
    farstack.run("run", guest, env={"QEMU_LD_PREFIX": "root"}, status=3)
    for options in [], ["--sysroot", folder]:
        message = farstack.run("run", *options, guest, status=125).stderr
        assert "/lib/elsewhere.so" in message and "--sysroot" in message


def test_a_prefix_for_another_processor_is_passed_over(farstack, guest):
    farstack.run("run", guest, env={"QEMU_LD_PREFIX": PROCESSORS["ppc"].sysroot}, status=3)


def test_own_failures_give_125(farstack, guest, folder):
    def failure(*arguments, **options):
        result = farstack.run("run", *arguments, status=125, **options)
        assert result.stdout == ""
        return result.stderr

    assert "absent" in failure("./absent")
    assert "ELF" in failure(GUESTS / "crash.c")
    assert "nowhere/out" in failure("-o", "nowhere/out", guest, "hang")
    assert "qemu-aarch64 is not on the PATH" in failure(guest, env={"PATH": folder})
    assert "ended before" in failure("--stub", guest,
                                     env=fake_emulator(folder, "#!/bin/sh\nexit 1\n"))
    (folder / "bin" / "qemu-aarch64").write_text("no program")
    assert "cannot start" in failure(guest, env={"PATH": folder / "bin"})
    guest.copy(folder).path.chmod(0o644)
    assert "not executable" in failure("./process")


def test_as_the_emulator_of_cmake(farstack, folder):
    (folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.15)
        project(demo C)
        enable_testing()
        add_executable(crash {GUESTS / "crash.c"})
        add_test(NAME passes COMMAND crash exit 0)
        add_test(NAME crashes COMMAND crash deep)
    """)

    def call(*command):
        env = farstack.environment(dict.fromkeys(("CFLAGS", "LDFLAGS", "MAKEFLAGS")))
        return subprocess.run(command, cwd=folder, env=env, timeout=TIMEOUT, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout

    log = call("cmake", "-B", "out", "-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_BUILD_TYPE=Debug",
               f"-DCMAKE_C_COMPILER={PROCESSORS['arm'].tool('gcc')}",
               f"-DCMAKE_CROSSCOMPILING_EMULATOR={FARSTACK};run;--timeout;60;--")
    log += call("cmake", "--build", "out")
    log += call("ctest", "--test-dir", "out", "--output-on-failure")
    assert "1 tests failed out of 2" in log and "crashes (SEGFAULT)" in log, log
    assert f" in third at {GUESTS / 'crash.c'}:" in log
