"""How farstack ends when its stub or its own streams let it down."""

import contextlib
import os
import signal
import socket
import subprocess

import pytest

from harness import build, build_bare, wait_for


@pytest.fixture
def image():
    return build_bare("bare.c", "arm-virt")


@pytest.fixture
def machine(stubs, image):
    return stubs.qemu_system(image, "arm-virt")


@pytest.mark.parametrize("until, admitted", [
    (None, "was lost while the target was halted"), ("0x100", "a breakpoint may be left")])
def test_serve_admits_what_a_lost_link_left_behind(server, client, stubs, machine, image, until,
                                                   admitted):
    relay = stubs.relay(machine)
    client.attach(relay, image)
    if until:
        client.call("resume", until=until)
    relay.hang_up()
    wait_for(lambda: client.state() == "disconnected")
    server.stop()
    assert server.process.output().count(admitted) == 1


def test_a_failed_attach_tells_that_the_stub_is_spent(farstack, stubs):
    stub = stubs.qemu_user(build("crash.c", "thumb"), "spin")
    stderr = farstack.run("bt", stub.endpoint, build("crash.c", "aarch64"), status=1).stderr
    assert stderr.count("takes no second connection") == 1


@pytest.fixture
def stalling(cleanup):
    """Gives the end of a pipe that nobody reads, and a function that fills it."""
    reader, writer = os.pipe()
    filler = os.open(f"/proc/self/fd/{writer}", os.O_WRONLY | os.O_NONBLOCK)
    for end in reader, writer, filler:
        cleanup.callback(os.close, end)

    def fill():
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(filler, b".")
    return writer, fill


@pytest.mark.parametrize("command", ["bt", "profile", "serve"])
def test_a_stalled_log_does_not_outlast_a_signal(farstack, stubs, machine, image, stalling,
                                                 command):
    log, fill = stalling
    relay = stubs.relay(machine, lambda packet: fill() if packet.text == "?" else None)
    process = farstack.start(command, relay.endpoint, image, "--verbose", stderr=log)
    wait_for(lambda: any(packet.text == "?" for packet in relay.log[:-1]), "its reply")
    process.terminate()
    assert process.status() in (0, -signal.SIGTERM)
    wait_for(machine.is_running, "the machine to run on")


@pytest.mark.parametrize("way", [[], ["--stub", "--verbose"]])
def test_a_stalled_log_does_not_keep_a_signal_from_the_guest(farstack, stalling, way):
    log, fill = stalling
    process = farstack.start("run", *way, build("crash.c", "thumb"), "spin", stderr=log)
    process.wait_for_output("spinning")
    fill()
    process.terminate()
    assert process.status() == -signal.SIGTERM


@pytest.mark.parametrize("command", ["serve --stdio", "dap"])
@pytest.mark.parametrize("kind", ["pipe", "socket"])
def test_an_idle_server_ends_with_its_output(farstack, command, kind):
    ours, theirs = os.pipe() if kind == "pipe" else (end.detach() for end in socket.socketpair())
    process = farstack.start(*command.split(), stdin=subprocess.PIPE, stdout=theirs)
    os.close(theirs)
    os.close(ours)
    assert process.status() == 0


def test_another_ctrl_c_gives_up_on_a_silent_stub(farstack, stubs, machine, image):
    unanswered = []

    def silence(packet):
        if packet.is_request and (unanswered or packet.text == "g"):
            unanswered.append(packet.text)
            return b""

    process = farstack.start("bt", stubs.relay(machine, silence).endpoint, image)
    wait_for(lambda: unanswered)
    process.send_signal(signal.SIGINT)
    process.wait_for_output("Ctrl-C again")
    process.send_signal(signal.SIGINT)
    assert process.status() == -signal.SIGINT
    assert len(unanswered) == 1, "no attempt to get back in step"
    assert "while the target was halted" in process.output()
