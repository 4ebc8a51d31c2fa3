"""Under `farstack run`, a program runs and ends as it does under plain qemu-user.

FARSTACK_RUNS repeats each case so many times, on four processors."""

import fcntl
import functools
import os
import pty
import re
import resource
import select
import shlex
import signal
import subprocess
import termios
from pathlib import Path

import pytest

from harness import FARSTACK, TIMEOUT, build, chain, wait_for
from harness.guests import build_go
from harness.settings import RUNS

NAMES = ["aarch64", "arm", "ppc", "riscv64"] if RUNS > 1 else ["aarch64"]
GO_NAMES = ["arm64", "arm", "ppc64le", "riscv64"] if RUNS > 1 else ["arm64"]


def everyday(name="aarch64"):
    return build("everyday.c", name, "-pthread")


def start_ready(farstack, *arguments, **options):
    process = farstack.start("run", *arguments, **options)
    process.wait_for_output("ready")
    return process


@pytest.mark.parametrize("case", ["setgid", "cancel", "timer", "signals", "descriptors", "epoll"])
@pytest.mark.parametrize("name", NAMES)
def test_a_correct_program_passes(farstack, processes, name, case):
    guest = everyday(name)
    for _ in range(RUNS):
        result = farstack.run("run", guest, case, status=None)
        if (result.status, result.stderr) != (0, ""):
            # libgcc cannot unwind QEMU's signal frames on every processor, and then aborts.
            assert (case, result.status) == ("cancel", -signal.SIGABRT), result
            assert any(processes.start([*guest.emulated(), case]).status() == result.status
                       for _ in range(10)), result


@pytest.mark.parametrize("name", GO_NAMES)
def test_a_go_program_passes(farstack, name):
    program = build_go("healthy.go", name)
    for _ in range(RUNS):
        assert farstack.run("run", program).stderr == ""


@pytest.mark.parametrize("name", NAMES)
def test_an_overflow_shows_its_outer_end(farstack, name):
    guest = build("crash.c", name)
    for _ in range(RUNS):
        result = farstack.run("run", guest, "recurse", 1 << 30, status=-signal.SIGSEGV)
        assert result.stderr.endswith(f"crash.c:{guest.line('main.recurse')}\n"), result.stderr


def test_what_it_inherits(farstack, processes, cleanup):
    extra = cleanup.enter_context(open(os.devnull)).fileno()

    def be_unusual():
        for number in signal.SIGCHLD, signal.SIGTERM, signal.SIGUSR2, signal.SIGTTOU:
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD, signal.SIGHUP])
        resource.setrlimit(resource.RLIMIT_CORE, (1234, 1234))
        os.close(0)

    for options in {}, {"preexec_fn": be_unusual, "pass_fds": [extra]}:
        truth = processes.start([*everyday().emulated(), "describe"], env=farstack.environment({}),
                                **options)
        ours = farstack.start("run", everyday(), "describe", **options)
        assert (ours.status(), truth.status()) == (0, 0)
        assert ours.output() == truth.output()
    assert f"descriptor {extra}\n" in ours.output() and "descriptor 0\n" not in ours.output()


def test_a_stream_that_it_closes_is_closed(farstack):
    reader, writer = os.pipe()
    process = farstack.start("run", everyday(), "close", stdin=subprocess.PIPE, stdout=writer,
                             pass_fds=[writer])
    os.close(writer)
    with open(reader, "rb") as output:
        assert select.select([output], [], [], TIMEOUT)[0] and output.read() == b""
    assert process.poll() is None
    process.stdin.close()
    assert process.status() == 0


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_comes_once(farstack, send):
    process = start_ready(farstack, everyday(), "count")
    send(process.pid, signal.SIGRTMIN + 8)
    wait_for(lambda: int(process.figure("ShdPnd"), 16) == 0, "the signal to be taken")
    process.send_signal(signal.SIGRTMAX - 8)
    assert process.status() == 1


def test_a_sigterm_that_is_waited_for_is_no_failure(farstack):
    process = start_ready(farstack, everyday(), "sigwait")
    process.terminate()
    assert (process.status(), process.output()) == (0, "ready\n")


class Shell:
    """An interactive bash on a terminal."""

    def __init__(self, processes, environment, cleanup):
        self.keyboard, terminal = pty.openpty()
        cleanup.callback(os.close, self.keyboard)
        self.screen = ""
        self.bash = processes.start(["bash", "--norc", "--noediting", "+o", "history", "-i"],
                                    env={**environment, "PS1": "", "LC_ALL": "C"},
                                    stdin=terminal, stdout=terminal, stderr=terminal,
                                    preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(terminal)

    def is_at_rest(self):
        """Whether the job has caught up with the last key, as it has for a person's next."""
        members = self.bash.session() * 2
        return all(self.bash.figure("State", pid) == "S" for pid in members)

    def type(self, keys, *answers):
        os.write(self.keyboard, keys.encode())
        for answer in answers:
            while answer not in self.screen:
                assert select.select([self.keyboard], [], [], TIMEOUT)[0], (answer, self.screen)
                self.screen += os.read(self.keyboard, 4096).decode()
            self.screen = self.screen.partition(answer)[2]


@pytest.mark.parametrize("kind, answers", [("editor", ["suspending"]), ("filter", [])])
@pytest.mark.parametrize("name", NAMES)
def test_ctrl_z_and_fg(farstack, processes, cleanup, name, kind, answers):
    shell = Shell(processes, farstack.environment({}), cleanup)
    for _ in range(RUNS):
        shell.type(shlex.join([str(FARSTACK), "run", str(everyday(name)), kind]) + "\n", "ready\r")
        for turn in range(2):
            wait_for(shell.is_at_rest, "the job to wait for input")
            shell.type("\x1a", *answers, "Stopped")
            shell.type("echo status=$?; fg\n", f"status={128 + signal.SIGTSTP}", "resumed")
            shell.type(f"line {turn}\n", f"got line {turn}")
        shell.type("\x04")
        shell.type("echo status=$?\n", "status=0")


def test_a_suspension_that_is_over_is_not_passed_on_late(farstack):
    process = start_ready(farstack, everyday(), "editor", stdin=subprocess.PIPE)
    named = {process.figure("Name", pid): pid for pid in process.session()}
    os.kill(named["run"], signal.SIGSTOP)
    wait_for(lambda: process.figure("State", named["run"]) == "T", "the keeper to stop")
    os.killpg(process.pid, signal.SIGTSTP)
    process.wait_for_output("suspending")  # with no shell in its session, it does not stop
    wait_for(lambda: int(process.figure("ShdPnd"), 16) == 0, "the signal to be taken")
    os.killpg(process.pid, signal.SIGCONT)
    wait_for(lambda: all(process.figure("State", pid) == "S" for pid in process.session() * 2),
             "all to wait for input")
    process.stdin.close()
    assert process.status() == 0 and process.output().count("suspending") == 1


def test_a_program_that_stops_itself_stops_run_too(farstack):
    process = farstack.start("run", build("process.c", "aarch64"), "raise", int(signal.SIGSTOP))
    wait_for(lambda: process.figure("State") == "T", "farstack to stop")
    process.send_signal(signal.SIGCONT)
    assert process.status() == 3


def test_a_daemon_outlives_run_and_keeps_its_signals(farstack):
    command = *build("process.c", "aarch64").emulated(), "survive", "echo"
    process = farstack.start("run", everyday(), "daemon", *command, stdin=subprocess.PIPE,
                             env={"GREETING": "survived"})
    assert process.status() == 0
    [daemon] = process.session()
    keeper = re.search(r"PPid:\s*(\d+)", Path(f"/proc/{daemon}/status").read_text())[1]
    ended = os.pidfd_open(int(keeper))
    process.stdin.close()
    process.wait_for_output("survived")
    assert select.select([ended], [], [], TIMEOUT)[0], "the keeper stays"
    os.close(ended)


def test_core_files_are_those_of_plain_qemu(farstack, processes, folder):
    def allow_cores():
        highest = resource.getrlimit(resource.RLIMIT_CORE)[1]
        resource.setrlimit(resource.RLIMIT_CORE, (highest, highest))
        Path("/proc/self/coredump_filter").write_text("0")  # QEMU's own may be huge

    def files_after(start, name, **options):
        (folder / name).mkdir()
        process = start(cwd=folder / name, **options)
        end = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        assert process.status() == -signal.SIGSEGV
        return end, sorted(re.sub(r"\d+", "N", path.name) for path in (folder / name).iterdir())

    def run(**options):
        return farstack.start("run", guest, "deep", env={"TMPDIR": options["cwd"]}, **options)

    guest = build("crash.c", "aarch64")
    _, truth = files_after(functools.partial(processes.start, [*guest.emulated(), "deep"]),
                           "plain", preexec_fn=allow_cores)
    end, files = files_after(run, "allowed", preexec_fn=allow_cores)
    assert files == truth and end.si_code == os.CLD_KILLED
    [core] = (folder / "allowed").glob("qemu_*.core")
    result = farstack.run("bt", core, guest, "--json", "--sysroot", guest.processor.sysroot).json
    assert chain(result["threads"][0]) == guest.chain("third", "second", "first", "main.deep")
    assert files_after(run, "forbidden")[1] == []


PROPERTIES = {"plain": "", "inverted": "WILL_FAIL TRUE",
              "matched": 'PASS_REGULAR_EXPRESSION "finished|spinning|qemu"'}


def ctest(farstack, folder, runner, cases, **variables):
    """Gives each test's verdict and log."""
    lines = []
    for case, arguments in cases.items():
        for kind, setting in PROPERTIES.items():
            words = " ".join(f'"{word}"' for word in [*runner, *arguments.split()])
            lines += [f"add_test({case}-{kind} {words})",
                      f"set_tests_properties({case}-{kind} PROPERTIES LABELS all {setting})"]
    (folder / "CTestTestfile.cmake").write_text("\n".join(lines) + "\n")
    log = subprocess.run(["ctest", "-V", "-j3"], cwd=folder, env=farstack.environment(variables),
                         timeout=5 * TIMEOUT, text=True, stdout=subprocess.PIPE).stdout
    return {name: (verdict, "\n".join(re.findall(rf"^{number}: (.*)", log, re.M)))
            for number, name, verdict
            in re.findall(r"Test +#(\d+): (\S+) \.+[ *]*(\w+(?:: \w+)?)", log)}


def test_ctest_gives_the_verdicts_of_plain_qemu(farstack, folder):
    guest = build("crash.c", "arm")
    cases = {"passes": "exit 0", "fails": "exit 1", "crashes": "deep", "aborts": "abort"}
    truth = ctest(farstack, folder, guest.emulated(), cases)
    ours = ctest(farstack, folder, [FARSTACK, "run", "--", guest], cases)
    assert len(truth) == len(cases) * len(PROPERTIES)
    assert {name: ours[name][0] for name in ours} == {name: truth[name][0] for name in truth}
    for kind in PROPERTIES:
        verdict, log = ours[f"crashes-{kind}"]
        assert verdict == "Exception: SegFault" and " in third at " in log
        assert " in give_up at " in ours[f"aborts-{kind}"][1]


def test_a_hang_fails_ctest_whatever_it_expects(farstack, folder):
    runner = FARSTACK, "run", "--", build("crash.c", "arm")
    for seconds in "500ms", "5s", "50s":  # until it has had the time to start
        results = ctest(farstack, folder, runner, {"hangs": "spin"}, FARSTACK_TIMEOUT=seconds)
        if all("\nspinning" in log for _, log in results.values()):
            break
    assert len(results) == len(PROPERTIES)
    for verdict, log in results.values():
        assert verdict == "SIGALRM" and "timed out" in log and " in spin at " in log
