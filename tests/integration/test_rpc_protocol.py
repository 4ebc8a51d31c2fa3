"""JSON-RPC 2.0 itself: framing, the specification's cases, and the checking of parameters."""

import json
import socket

import pytest

from harness import PROCESSORS

HELLO = b'{"jsonrpc":"2.0","id":1,"method":"hello"}'


def request(method, **members):
    return {"jsonrpc": "2.0", "method": method, **members}


def failure(reply):
    assert set(reply) == {"jsonrpc", "id", "error"} and reply["jsonrpc"] == "2.0"
    return reply["id"], reply["error"]["code"], reply["error"]["data"]["kind"]


def all_replies(client, *messages):
    """Sends the messages, closes the sending half, and reads to the end."""
    for message in messages:
        client.write(message)
    client.socket.shutdown(socket.SHUT_WR)
    return list(iter(client.read, None))


def test_hello(farstack, client):
    hello = client.call("hello")
    assert hello["name"] == "farstack"
    assert hello["version"] in farstack.run("--version").stdout.split()
    assert set(hello["architectures"]) >= {processor.arch for processor in PROCESSORS.values()}


def test_ids_come_back_as_they_were_sent(client):
    ids = [0, -7, 2**63 - 1, 1.5, "", "7", "\u00e9\n\0", None]
    replies = all_replies(client, *(request("targets", id=each) for each in ids))
    assert replies == [{"jsonrpc": "2.0", "id": each, "result": {"targets": []}} for each in ids]


@pytest.mark.parametrize("stream", [
    HELLO + b"\r\n",
    b"\n\r\n \t\n" + HELLO + b"\n\n",
    b"\xef\xbb\xbf" + HELLO + b"\n",
    b"  " + HELLO + b"  \n",
    HELLO,
], ids=["crlf", "blank lines", "byte-order mark", "spaces", "no last newline"])
def test_harmless_framing_is_accepted(client, stream):
    [reply] = all_replies(client, stream)
    assert reply["result"]["name"] == "farstack"


def test_a_message_may_be_split_at_any_byte(server, client):
    stream = b"\xef\xbb\xbf" + HELLO + b"\r\n"
    bystander = server.connect()
    for split in range(1, len(stream)):
        client.write(stream[:split])
        bystander.call("hello")  # by now the server has read the first part
        client.write(stream[split:])
        assert client.result(1)["name"] == "farstack"


@pytest.mark.parametrize("line", [
    b'{"jsonrpc": "2.0", "method": "foobar, "params": "bar", "baz]',
    b'[{"jsonrpc": "2.0", "method": "hello", "id": "1"}, {"jsonrpc": "2.0", "method"]',
    b'{"jsonrpc": "2.0", "id": 1, "method": "\xff\xfe"}',
    HELLO + HELLO,
    b"\0\0\0",
    b"]]]]",
], ids=["quote", "batch", "not UTF-8", "two on a line", "NUL", "brackets"])
def test_malformed_json_fails_only_its_own_line(client, line):
    bad, good = all_replies(client, line + b"\n" + HELLO + b"\n")
    assert failure(bad) == (None, -32700, "protocol")
    assert "invalid JSON at byte" in bad["error"]["message"]
    assert good["result"]["name"] == "farstack"


def test_a_message_that_is_cut_short(client):
    [reply] = all_replies(client, HELLO[:-5])
    assert failure(reply) == (None, -32700, "protocol")


@pytest.mark.parametrize("message, expected_id, named", [
    ({"jsonrpc": "2.0", "method": 1, "params": "bar"}, None, "'method'"),
    ({"jsonrpc": "2.0", "id": 3}, 3, "'method'"),
    ({"id": 3, "method": "hello"}, 3, "'jsonrpc'"),
    ({"jsonrpc": "1.0", "id": 3, "method": "hello"}, 3, "'jsonrpc'"),
    (request("hello\0more", id=3), 3, "'method'"),
    (request("hello", id=[3]), None, "'id'"),
    (request("hello", id=True), None, "'id'"),
    (request("hello", id=3, params="bar"), 3, "'params'"),
    (17, None, "object"),
    (None, None, "object"),
    ([], None, "empty"),
])
def test_invalid_requests(client, message, expected_id, named):
    [reply] = all_replies(client, message)
    assert failure(reply) == (expected_id, -32600, "protocol")
    assert named in reply["error"]["message"]


def test_an_unknown_method_is_named_with_the_known_ones(client):
    error = client.error("backTrace")
    assert (error.code, error.kind) == (-32601, "unsupported")
    assert "'backTrace'" in error.message and "backtrace" in error.message


def test_a_name_that_is_cut_within_a_character_still_gives_valid_json(client):
    assert "x" + "\u20ac" * 20 in client.error("x" + "\u20ac" * 20 + "y" + "\u20ac" * 99).message


def test_notifications_get_no_reply_even_when_they_fail(client):
    notifications = [request("hello"), request("nothing"), request("backtrace"),
                     request("hello", params={"bad": 1}), request("$/setTrace", params={})]
    assert all_replies(client, *notifications, notifications) == []


def test_a_batch_of_what_are_no_requests(client):
    [batch] = all_replies(client, [1, [], "x"])
    assert [failure(reply) for reply in batch] == [(None, -32600, "protocol")] * 3


def test_a_mixed_batch_is_answered_in_order(client):
    [batch] = all_replies(client, [
        request("threads", id="1"), request("hello"), request("targets", id="2"), {"foo": "boo"},
        request("foo.get", id="5"), request("step", id="9", params={"thread": "x"})])
    assert batch.pop(1) == {"jsonrpc": "2.0", "id": "2", "result": {"targets": []}}
    assert [failure(reply) for reply in batch] == [
        ("1", -32000, "noTarget"), (None, -32600, "protocol"), ("5", -32601, "unsupported"),
        ("9", -32602, "invalidParams")]


def test_ways_to_give_no_parameters(client):
    ways = [None, [], {}, {"token": None}]
    replies = all_replies(client, *(request("hello", id=1, params=way) for way in ways))
    assert [reply["result"]["name"] for reply in replies] == ["farstack"] * len(ways)


def test_parameters_by_position_are_refused(client):
    [reply] = all_replies(client, request("threads", id=1, params=[1]))
    assert failure(reply) == (1, -32602, "invalidParams")
    assert "by name" in reply["error"]["message"]


BAD_PARAMETERS = [
    ("targets", {"target": 1}, "target"),
    ("backtrace", {"maxframes": 1}, "maxframes"),
    ("backtrace", {"maxFrames": 0}, "maxFrames"),
    ("backtrace", {"start": -1}, "start"),
    ("backtrace", {"thread": 1.5}, "thread"),
    ("backtrace", {"thread": 1e300}, "thread"),
    ("threads", {"target": "1"}, "target"),
    ("threads", {"target": 0}, "target"),
    ("detach", {"stay": 1}, "stay"),
    ("resume", {"until": ""}, "until"),
    ("resume", {"until": -4}, "until"),
    ("resume", {"timeoutMs": -1}, "timeoutMs"),
    ("readMemory", {"length": 1}, "address"),
    ("readMemory", {"address": "0x10", "length": None}, "length"),
    ("readMemory", {"address": "0x", "length": 1}, "address"),
    ("readMemory", {"address": "main", "length": 1}, "address"),
    ("readMemory", {"address": "0x1" + "0" * 16, "length": 1}, "address"),
    ("readMemory", {"address": -1, "length": 1}, "address"),
    ("attach", {}, "endpoint"),
    ("attach", {"endpoint": 1234}, "endpoint"),
    ("attach", {"endpoint": "unix:a\0b"}, "endpoint"),
    ("attach", {"endpoint": "unix:a", "elf": "a"}, "elf"),
    ("attach", {"endpoint": "unix:a", "elf": ["a", None]}, "elf[1]"),
    ("attach", {"endpoint": "unix:a", "elf": [{"bias": 0}]}, "elf[0].path"),
    ("attach", {"endpoint": "unix:a", "elf": [{"path": "a", "bias": "x"}]}, "elf[0].bias"),
    ("attach", {"endpoint": "unix:a", "elf": [{"path": "a", "base": 0}]}, "elf[0].base"),
    ("attach", {"endpoint": "unix:a", "debugDirs": [3]}, "debugDirs[0]"),
    ("$/cancelRequest", {"id": {}}, "id"),
]


def test_bad_parameters_are_named(client):
    for method, params, named in BAD_PARAMETERS:
        error = client.error(method, **params)
        assert (error.code, error.kind) == (-32602, "invalidParams"), (method, params)
        assert f"'{named}'" in error.message


def test_methods_need_a_target(client):
    for method in "detach threads modules backtrace interrupt resume step stats".split():
        assert client.error(method).kind == "noTarget"
        assert client.error(method, target=5).kind == "noTarget"


def test_cancelling_what_is_not_under_way_does_nothing(client):
    client.write(request("$/cancelRequest", params={"id": 1}))
    assert client.call("hello")["name"] == "farstack"


def test_call_prints_the_result_or_the_servers_message(farstack, server, client):
    assert farstack.run("call", "--socket", server.path, "hello").json == client.call("hello")
    params = {"maxFrames": "many"}
    result = farstack.run("call", "--socket", server.path, "backtrace", json.dumps(params),
                          status=None)
    assert result.status != 0
    assert client.error("backtrace", **params).message in result.stderr
