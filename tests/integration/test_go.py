"""Go programs that die. The truth is the stack that the runtime prints."""

import json
import re
import signal

import pytest

from harness.guests import build_go

HANDLER = ["runtime.raise", "runtime.dieFromSignal", "runtime.sigfwdgo", "runtime.sigtrampgo",
           "runtime.sigtramp"]


def own_stack(text):
    """[(function, line)] of the main package in the first goroutine that is printed."""
    listing = re.search(r"^goroutine \d+ .*?\n\n", text, re.M | re.S)[0]
    return [(name, int(line)) for name, line
            in re.findall(r"^(main\.\w+)\(.*\n\t.*:(\d+)", listing, re.M)]


@pytest.mark.parametrize("way, passed", [
    ("panic", "runtime.gopanic"), ("fault", "runtime.sigpanic"), ("unlock", "runtime.systemstack"),
    ("overflow", "runtime.morestack")])
@pytest.mark.parametrize("arch", ["arm64", "amd64"])
def test_every_stack_is_whole(farstack, folder, arch, way, passed):
    run = farstack.run("run", "--json", "-o", folder / "stacks", "--", build_go("panics.go", arch),
                       way, status=128 + signal.SIGABRT, cwd=folder)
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
