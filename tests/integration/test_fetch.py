"""Files that only the stub can reach."""

import os
import re

import pytest

from harness import HOST, build, chain, encode, to_main

PLUGIN_CHAIN = ("plugin_helper", "plugin_entry")


@pytest.fixture
def plugin(folder):
    # Padding makes it many packets long.
    plugin = build("plugin.c", HOST, "-shared", "-fPIC", name="libplugin.so").copy(folder / "far")
    with open(plugin.path, "ab") as file:
        file.write(bytes(range(256)) * 1000)
    return plugin


@pytest.fixture
def start(stubs, plugin):
    """start() gives a relay to a gdbserver, whose folder is the only one with the plug-in."""
    def start(disturb=None):
        stub = stubs.gdbserver(build("plugin_loader.c", HOST), f"./{plugin.path.name}")
        stub.command = ["env", "-C", plugin.path.parent, *stub.command]
        return stubs.relay(stub, disturb)
    return start


def backtrace(client, relay):
    target = client.attach(relay, build("plugin_loader.c", HOST))
    client.call("resume", target=target, wait=True)
    return client.call("backtrace", target=target)


def count(relay, packet):
    return sum(request.startswith(f"vFile:{packet}:") for request in relay.requests)


def answering(pattern, reply):
    """Has the stub say `reply` to matching requests."""
    requests = []

    def disturb(packet):
        if packet.is_request:
            requests.append(packet.text)
        elif re.match(pattern, requests[packet.number]):
            return encode(reply)
    return disturb


def test_a_library_is_fetched_once_for_all_targets(client, start, plugin):
    first, second = start(), start()
    for relay in first, second:
        result = backtrace(client, relay)
        assert chain(result["threads"][0])[:2] == plugin.chain(*PLUGIN_CHAIN)
        assert result["warnings"] == []
        assert count(relay, "open") == count(relay, "close") == 1
    assert count(first, "pread") > 20 and count(second, "pread") == 0


def test_a_changed_library_is_fetched_again(client, start, plugin):
    backtrace(client, start())
    changed = build("plugin.c", HOST, "-shared", "-fPIC", "-Dplugin_helper=renamed")
    plugin.path.write_bytes(changed.path.read_bytes())
    assert backtrace(client, start())["threads"][0]["frames"][0]["function"] == "renamed"


def test_a_stub_that_cannot_tell_sizes(client, start, plugin):
    result = backtrace(client, start(answering("vFile:fstat", "")))
    assert chain(result["threads"][0])[:2] == plugin.chain(*PLUGIN_CHAIN)


def check_falls_back_to_memory(result, kind="missingFile"):
    assert [frame.get("function") for frame in to_main(result["threads"][0])] == [
        None, "plugin_entry", "main"]
    assert [warning["kind"] for warning in result["warnings"]] == [kind]


@pytest.mark.parametrize("request_, reply", [
    ("open", ""), ("open", "F-1,2"), ("pread", "F-1,5"), ("pread", "F9;short"), ("pread", "F0;"),
    ("pread", "F1;x"), ("pread", "nonsense"),
])
def test_a_stub_that_fails_to_serve(client, start, request_, reply):
    relay = start(answering(f"vFile:{request_}", reply))
    check_falls_back_to_memory(backtrace(client, relay))
    assert count(relay, "close") == (request_ == "pread")


def test_a_huge_file_is_left_where_it_is(client, start, plugin):
    os.truncate(plugin, 65 << 20)
    relay = start()
    check_falls_back_to_memory(backtrace(client, relay))
    assert count(relay, "pread") == 0


@pytest.mark.parametrize("size, is_fetched", [(100_000, True), (6_000_000, False)])
def test_without_pipelining_only_small_files_are_worth_it(client, start, plugin, size, is_fetched):
    def keep_acks(packet):
        if not packet.is_request and "QStartNoAckMode+" in packet.text:
            return encode(packet.text.replace("QStartNoAckMode+", "QStartNoAckMode-"))
    os.truncate(plugin, size)
    relay = start(keep_acks)
    frames = backtrace(client, relay)["threads"][0]["frames"]
    assert ("line" in frames[0], count(relay, "pread") > 0) == (is_fetched, is_fetched)


def test_a_file_that_was_replaced_since_it_was_loaded(client, start, plugin):
    def replace(packet):
        if packet.text.startswith("vFile:open"):
            plugin.path.unlink()
            build("plugin.c", HOST, "-shared", "-fPIC", "-O0", name=plugin.path.name).copy(
                plugin.path.parent)
    check_falls_back_to_memory(backtrace(client, start(replace)), "mismatch")
