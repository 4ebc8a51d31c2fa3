"""Go programs that die. The truth is the stack that the runtime prints."""

import fcntl
import json
import os
import re
import signal
import subprocess

import pytest

from harness import GUESTS
from harness.guests import cache_key
from harness.settings import GUEST_CACHE

HANDLER = ["runtime.raise", "runtime.dieFromSignal", "runtime.sigfwdgo", "runtime.sigtrampgo",
           "runtime.sigtramp"]


def build_go(arch):
    source = GUESTS / "panics.go"
    program = GUEST_CACHE / f"go-{arch}" / f"panics-{cache_key(['go'], [source])}"
    program.parent.mkdir(parents=True, exist_ok=True)
    with open(program.parent / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            subprocess.run(["go", "build", "-o", program, source], check=True, cwd=program.parent,
                           env={**os.environ, "GOARCH": arch,
                                "GOCACHE": str(program.parent / "cache")})
    return program


def own_stack(text):
    """[(function, line)] of the main package in the first goroutine that is printed."""
    listing = re.search(r"^goroutine \d+ .*?\n\n", text, re.M | re.S)[0]
    return [(name, int(line)) for name, line
            in re.findall(r"^(main\.\w+)\(.*\n\t.*:(\d+)", listing, re.M)]


@pytest.mark.parametrize("way, passed", [
    ("panic", "runtime.gopanic"), ("fault", "runtime.sigpanic"), ("unlock", "runtime.systemstack"),
    ("overflow", "runtime.morestack")])
@pytest.mark.parametrize("arch", ["arm64", "amd64"])
def test_every_stack_is_whole(farstack, folder, monkeypatch, arch, way, passed):
    monkeypatch.setenv("GODEBUG", "asyncpreemptoff=1")
    run = farstack.run("run", "--json", "-o", folder / "stacks", "--", build_go(arch), way,
                       status=128 + signal.SIGABRT, cwd=folder)
    threads = json.loads((folder / "stacks").read_text())["threads"]
    frames = threads[0]["frames"]
    names = [frame.get("function", "").removesuffix(".abi0") for frame in frames]
    assert names[:len(HANDLER)] == HANDLER
    assert frames[len(HANDLER)]["cause"]["name"] == "SIGABRT"
    assert passed in names
    assert [(name, frame["line"]) for name, frame in zip(names, frames)
            if name.startswith("main.")] == own_stack(run.stderr)
    assert names[-2:] == ["runtime.main", "runtime.goexit"]
    assert {thread["end"]["reason"] for thread in threads} == {"outermost"}
    assert not any(frame.get("guess") for thread in threads for frame in thread["frames"])
