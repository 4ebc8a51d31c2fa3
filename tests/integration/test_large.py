"""Stacks that are very deep or very many. `make bench` has their times."""

import dataclasses
import json
import os
import pty
import re
import subprocess
import time

import pytest

from harness import FARSTACK, build
from harness.faults import LATE_SECONDS
from harness.large import CROWD, DEEP, DEEP_MEMORY, MIB, depth_in, send_batch, serve_deep

# The sanitizers have a use of memory of their own, and need only see the code run.
IS_SANITIZED = b"__asan_init" in FARSTACK.read_bytes()
RACE = dataclasses.replace(DEEP, depth=20_000) if IS_SANITIZED else DEEP


def test_a_deep_stack_through_a_server(farstack, stubs):
    server = serve_deep(farstack, stubs, RACE)
    for form in (["--json"], ["--no-fold"]):
        process = farstack.start("bt", "--socket", server.path, "--max-frames", RACE.depth + 100,
                                 *form, stdout=subprocess.PIPE)
        first = process.stdout.read(1)
        assert IS_SANITIZED or process.memory("VmHWM") < DEEP_MEMORY
        text = (first + process.stdout.read()).decode()
        assert process.status() == 0
        assert RACE.depth in (depth_in(text), text.count(" in descend "))

    client = server.connect(headers=True)
    send_batch(client, 1, RACE)
    [reply] = client.read()
    frames = reply["result"]["threads"][0]["frames"]
    pointers = [int(frame["sp"], 16) for frame in frames if frame.get("function") == "descend"]
    assert len(pointers) == RACE.depth
    assert len({outer - inner for inner, outer in zip(pointers, pointers[1:])}) == 1
    assert IS_SANITIZED or server.process.memory("VmHWM") < DEEP_MEMORY


def test_a_batch_of_deep_stacks(farstack, stubs):
    server = serve_deep(farstack, stubs, RACE)
    client = server.connect()
    client.call("hello")
    send_batch(client, 24, RACE)
    text = client.reader.readline().decode()
    results, refusals = text.count('"result":'), text.count('"kind":"limit"')
    assert results > 0 and results + refusals == 24 and depth_in(text) == results * RACE.depth
    assert len(text) - len(text) // results <= 65 * MIB
    assert IS_SANITIZED or server.process.memory("VmHWM") < 64 * MIB


def test_thousands_of_threads(farstack, stubs):
    race = dataclasses.replace(CROWD, threads=600)
    result = farstack.run(*race.arguments(race.start(stubs).endpoint), "--stats")
    assert race.is_whole(result.stdout) and "Backtrace stopped" not in result.stdout
    packets, round_trips = map(int, re.search(r"(\d+) packets, (\d+)", result.stderr).groups())
    assert packets < 100 + 4.2 * race.threads and round_trips < 30 + race.threads / 20


def test_gdbserver_may_take_long_to_halt_them(farstack, stubs):
    race, has_run = dataclasses.replace(CROWD, threads=2), []

    def delay_the_halt(packet):
        if packet.text == "vCont;c":
            has_run.append(True)
        elif packet.text == "?" and has_run:
            time.sleep(LATE_SECONDS)
    relay = stubs.relay(race.start(stubs), delay_the_halt)
    result = farstack.run(*race.arguments(relay.endpoint))
    assert has_run and race.is_whole(result.stdout) and result.stderr == ""


def test_pages_add_up_in_any_order(client, stubs):
    guest = build("causes.c", "aarch64")
    client.attach(stubs.qemu_user(guest, "main"), guest)
    client.call("resume", wait=True)

    def page(start, count):
        return client.call("backtrace", start=start, maxFrames=count)["threads"][0]["frames"]

    pages = {start: page(start, 7) for start in [*range(0, 70, 7), 500, 501, 2, 300, 299, 500]}
    whole = page(0, 600)
    assert "inline" in {frame["kind"] for frame in whole}
    assert all(frames == whole[start:start + 7] for start, frames in pages.items())


@pytest.mark.parametrize("through_server", [False, True])
def test_json_for_a_terminal_is_indented(farstack, stubs, server, through_server):
    guest = build("crash.c", "thumb")
    mapping = f'{guest.sources[0].parent}=/a "b", {{\u00e9}}:'
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown:
        process = farstack.start("bt", stubs.qemu_user(guest, "deep").endpoint, guest, "--continue",
                                 "--json", "--source-map", mapping,
                                 *["--socket", server.path] * through_server, stdout=terminal)
        os.close(terminal)
        text = b""
        while not text.endswith(b"\n}\r\n"):
            text += shown.read(4096)
    assert process.status() == 0
    text = text.decode("ascii").replace("\r", "")
    assert text.lower() == json.dumps(json.loads(text), indent=2).lower() + "\n"
