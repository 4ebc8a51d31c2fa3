"""A backtrace is written as it is made, and comes out the same as through a server."""

import json
import re
import subprocess

import pytest

from harness import build, functions

FIXED_ADDRESSES = ("-R", hex(1 << 40), "-seed", "1")  # or QEMU 10 lets the host choose


@pytest.fixture
def crash(stubs):
    """Gives the arguments with which farstack prints a new crash, so many calls deep."""
    guest = build("crash.c", "aarch64", "-static")

    def arguments(depth):
        stub = stubs.qemu_user(guest, "recurse", depth, options=FIXED_ADDRESSES)
        return "bt", stub.endpoint, guest, "--continue", "--max-frames", 2 * depth
    return arguments


@pytest.mark.parametrize("form", [[], ["--no-fold", "--registers"], ["--json", "--registers"]])
def test_a_server_changes_nothing(farstack, server, crash, form):
    def printed(*arguments):
        text = farstack.run(*crash(500), *form, *arguments).stdout
        return re.sub(r'Thread \d+|"id":\d+', "", text).split(",")

    direct = printed()
    assert any("recurse" in part for part in direct)
    assert direct == printed("--socket", server.path)


def test_a_deep_stack_is_not_held_as_json(farstack, crash):
    def print_slowly(*form):
        process = farstack.start(*crash(20_000), *form, stdout=subprocess.PIPE)
        first = process.stdout.read(1)
        peak = process.memory("VmHWM")
        text = first + process.stdout.read()
        assert process.status() == 0
        return peak, text

    peak, text = print_slowly("--json")
    assert functions(json.loads(text)["threads"][0]).count("recurse") == 20_000
    assert peak < 1.25 * print_slowly("--no-fold")[0]
