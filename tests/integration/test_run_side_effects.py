"""What the keeper, the sampler and the printing of `farstack run` might do to a program's run."""

import contextlib
import fcntl
import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import build, wait_for
from harness.flames import count_with, read_folded


def handful(name="aarch64"):
    return build("handful.c", name, "-pthread")


@pytest.mark.parametrize("call", ["write", "writev", "send", "sendmsg", "fill"])
def test_a_sample_cuts_no_call_short(farstack, folder, call):
    farstack.run("run", "--profile", "p.folded", "--rate", 10000, handful(), call)
    assert read_folded(folder / "p.folded")


def test_work_is_not_put_down_to_the_waits_between(farstack, folder):
    one_processor = {min(os.sched_getaffinity(0))}
    farstack.run("run", "--profile", "p.folded", "--rate", 1000, handful(), "bursts",
                 preexec_fn=lambda: os.sched_setaffinity(0, one_processor))
    stacks = read_folded(folder / "p.folded")
    assert count_with(stacks, "spin") > count_with(stacks, "usleep")


@pytest.mark.parametrize("way", [[], ["--stub"]])
def test_a_profile_tells_of_the_children_that_it_leaves_out(farstack, way):
    result = farstack.run("run", *way, "--profile", "-", handful(), "child")
    assert "leaves out child processes" in result.stderr


def pipe_with_room(cleanup, pages):
    """The end to write to, of a pipe that nobody reads."""
    reader, writer = os.pipe()
    cleanup.callback(os.close, reader)
    cleanup.callback(os.close, writer)
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ) - pages * 4096))
    return writer


def test_a_reader_that_has_stalled_does_not_outlast_the_time_out(farstack, cleanup):
    def start(pages, *arguments):
        return farstack.start("run", *arguments, stderr=pipe_with_room(cleanup, pages),
                              env={"FARSTACK_TIMEOUT": "500ms"})

    guest = build("process.c", "thumb")
    long_stack = "--no-fold", "--max-frames", 2000, build("crash.c", "thumb"), "recurse", 1 << 30
    hanging = [start(0, guest, "hang"), start(0, "--stub", guest, "hang"),
               start(1, guest, "brood", 70)]
    crashing = start(1, *long_stack)
    assert [process.status() for process in hanging] == [-signal.SIGALRM] * len(hanging)
    assert crashing.status() in (-signal.SIGSEGV, -signal.SIGALRM)


@pytest.mark.parametrize("name", ["thumb", "riscv64"])
def test_a_crash_after_the_main_thread_has_left(farstack, name):
    def keeper_has_seen_it():
        with contextlib.suppress(OSError, KeyError):
            named = {process.figure("Name", pid): pid for pid in process.session()}
            files = [os.readlink(path) for path in Path(f"/proc/{named['run']}/fd").iterdir()]
            return (process.figure("State", named["qemu"]) == "Z" and
                    f"/proc/{named['qemu']}/mem" not in files)

    process = farstack.start("run", handful(name), "leave", stdin=subprocess.PIPE)
    wait_for(keeper_has_seen_it, "the first thread to end")
    wait_for(keeper_has_seen_it)  # now with files that were listed after that end
    process.stdin.close()
    assert process.status() == -signal.SIGABRT
    assert " in abort_at_end_of_input at " in process.output()
