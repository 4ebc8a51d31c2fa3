"""Signal frames as other kernels and emulators make them, and the signals that they name."""

import pytest

from harness import build, chain, to_main


def beyond_signal(thread):
    frames = to_main(thread)
    assert not any(frame.get("guess") for frame in frames)
    assert [index for index, frame in enumerate(frames) if frame["kind"] == "signal"] == [1]
    return frames[1]["cause"], frames[2:]


@pytest.mark.parametrize("name, flag", [
    ("riscv64", '-DCODE=".word 0x17; li a7, 139; ecall"'),  # after a landing pad
    ("aarch64", '-DCODE="hint 34; mov x8, 139; svc 0"'),
    ("x86_64", '-DCODE="endbr64; mov $15, %rax; syscall"'),
    ("arm", '-DCODE="mov r7, #173; svc 173"'),  # under a 64-bit kernel
    ("thumb", '-DCODE="movs r7, #173; svc 173"'),
    ("ppc64le", "-DGAP=128"), ("ppc64le", "-DGAP=144")])
def test_trampoline(crash, name, flag):
    guest = build("trampolines.c", name, flag)
    thread = crash(guest)
    cause, frames = beyond_signal(thread)
    assert cause == {"name": "SIGUSR1"}
    assert chain(thread)[0] == guest.chain("handler")[0]
    assert chain({"frames": frames})[-2:] == guest.chain("interrupted", "main")


@pytest.mark.parametrize("name", ["aarch64", "x86_64"])
@pytest.mark.parametrize("form", ["index", "3000"])
def test_a_fault_is_named_only_in_its_own_frame(farstack, name, form):
    guest = build("stale_fault.c", name, f"-DFORM={form}")

    def cause(*arguments):
        result = farstack.run("run", "--json", "-o", "/dev/stdout", guest, *arguments, status=None)
        cause, frames = beyond_signal(result.json["threads"][0])
        assert frames[0]["function"] == "await"
        return cause

    assert cause("fault") == {"name": "SIGSEGV", "address": hex(0x1000 + 4 * 3000)}
    assert cause() in ({}, {"name": "SIGALRM"})
