"""Stacks through signal handlers. The truth is what the stub showed before the signal came."""

import pytest

from harness import FREESTANDING, HOST, build, chain, functions, to_main
from harness.guests import BARE_FLAGS

FAULT = {"name": "SIGSEGV", "address": "0x1000"}
BOUNDARY = [(None, None)]

# What a frame holds of a fault, by its form. Otherwise a plain one has nothing and an rt one all.
NUMBER = {"name": "SIGSEGV"}
CAUSES = {
    ("riscv64", "plain"): FAULT, ("ppc64", "plain"): FAULT, ("ppc64le", "plain"): FAULT,
    ("ppc", "plain"): NUMBER, ("s390x", "plain"): NUMBER,
    ("sparc64", "plain"): NUMBER, ("sparc64", "rt"): NUMBER,
}

# A stub shows these in another form than a kernel saves them, or not at all.
STATUS = {"eflags", "cpsr", "msr"}
CONSTANT = {"zero", "g0"}


def thread_of(client):
    return client.call("backtrace", registers=True)["threads"][0]


def boundaries(thread):
    return [index for index, frame in enumerate(thread["frames"]) if frame["kind"] == "signal"]


def places(frames):
    return [(frame["pc"], frame["sp"], frame.get("line")) for frame in frames]


def check_interrupted(thread, before):
    """The stack below the newest signal frame, which it gives, must be as it was `before`."""
    index = boundaries(thread)[0]
    frames = thread["frames"][index + 1:]
    assert places(frames) == places(before["frames"])
    assert frames[0]["method"] == "signal"
    assert not any(frame.get("guess") for frame in to_main(thread))
    for name, value in before["frames"][0]["registers"].items():
        assert name in STATUS | CONSTANT or frames[0]["registers"].get(name) == value, name
    return thread["frames"][index]


def check_way_out(client, trampoline, before):
    """Steps through the trampoline, until its system call is done."""
    client.call("resume", until=trampoline["pc"], wait=True)
    thread = thread_of(client)
    assert boundaries(thread) == [0]
    while boundaries(thread):
        check_interrupted(thread, before)
        client.call("step")
        thread = thread_of(client)


def check_fault(client, guest, form):
    client.call("resume", wait=True)
    before = thread_of(client)
    assert chain(before) == guest.chain("victim", "caller", "main")
    client.call("resume", until="inside", wait=True)
    thread = thread_of(client)
    assert functions(thread)[:3] == ["inside", "on_fault", None]
    trampoline = check_interrupted(thread, before)
    check_way_out(client, trampoline, before)
    assert trampoline["cause"] == CAUSES.get((guest.processor.arch, form),
                                             FAULT if form == "rt" else {})


@pytest.mark.parametrize("form", ["plain", "rt"])
def test_interrupted_frame_is_as_it_was(client, stubs, processor, form):
    guest = build("signals.c", processor)
    client.attach(stubs.qemu_user(guest, "fault", form), guest)
    check_fault(client, guest, form)


def test_frame_of_a_real_kernel(client, stubs):
    guest = build("signals.c", HOST)
    client.attach(stubs.gdbserver(guest, "fault", "rt"), guest)
    check_fault(client, guest, "rt")


@pytest.mark.parametrize("form", ["plain", "rt"])
def test_trampoline_in_a_real_kernels_vdso(client, stubs, form):
    guest = build("signals.c", "i386" if HOST.arch == "x86_64" else HOST, "-static")
    client.attach(stubs.gdbserver(guest, "fault", form), guest)
    check_fault(client, guest, form)


def test_nested_handlers_on_an_alternate_stack(client, stubs, processor):
    guest = build("signals.c", processor)
    client.attach(stubs.qemu_user(guest, "nested", "rt"), guest)
    client.call("resume", wait=True)
    client.call("resume", wait=True)
    before = thread_of(client)
    assert chain(before) == (guest.chain("victim", "on_fault.again") + BOUNDARY +
                             guest.chain("victim", "caller", "main"))
    client.call("resume", until="inside", wait=True)
    thread = thread_of(client)
    assert boundaries(thread) == [2, 5]
    check_interrupted(thread, before)


def cause_in_handler(client):
    while client.call("resume", until="inside", wait=True)["reason"] == "signal":
        pass
    return thread_of(client)["frames"][2]["cause"]


def test_signal_has_the_processors_own_number(client, stubs, processor):
    guest = build("signals.c", processor)
    client.attach(stubs.qemu_user(guest, "raise", "rt"), guest)
    assert cause_in_handler(client) == {"name": "SIGUSR1"}


def test_stale_siginfo_is_not_shown(client, stubs, processor):
    guest = build("signals.c", processor)
    client.attach(stubs.qemu_user(guest, "stale", "plain"), guest)
    assert cause_in_handler(client) in ({}, {"name": "SIGUSR1"})


@pytest.mark.parametrize("scene, form, cause", [
    ("raise", "rt", {"name": "SIGUSR1"}),
    ("stale", "plain", {}),
])
def test_siginfo_of_a_real_kernel(client, stubs, scene, form, cause):
    guest = build("signals.c", HOST)
    client.attach(stubs.gdbserver(guest, scene, form), guest)
    assert cause_in_handler(client) == cause


@pytest.mark.parametrize("name", FREESTANDING)
def test_processors_without_a_c_library(farstack, name):
    guest = build("freestanding.c", FREESTANDING[name], *BARE_FLAGS)
    result = farstack.run("run", "--json", "-o", "/dev/stdout", guest, status=139).json
    assert result["arch"] == guest.processor.arch
    [thread] = result["threads"]
    assert chain(thread) == (guest.chain("victim", "on_fault") + BOUNDARY +
                             guest.chain("victim", "caller", "main"))
    assert thread["frames"][2]["cause"] == FAULT
    assert thread["end"]["reason"] == "outermost"
