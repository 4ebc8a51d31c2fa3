"""What a plugin lives on: news of each change, cheap pages, and targets that come and go."""

import os

import pytest
from jsonschema import Draft7Validator

from harness import GUESTS, HOST, ROOT, build, chain, functions, schemas
from harness.scenes import DEEP


@pytest.fixture
def guest():
    return build("crash.c", "thumb")


def changes(client, count):
    return [client.notification()["params"] for _ in range(count)]


def crash(client, stub, guest, **params):
    target = client.attach(stub, guest, **params)
    assert client.call("resume", target=target, wait=True)["signal"] == "SIGSEGV"
    return target


def test_every_client_hears_of_every_change(server, client, stubs, guest):
    framed, silent = server.connect(headers=True), server.connect()
    framed.call("hello")
    client.attach(stubs.qemu_user(guest, "deep"), guest)
    stops = [client.call("resume", until="second", wait=True), client.call("step"),
             client.call("resume", wait=True), client.call("resume", wait=True)]
    for listener in (client, framed, silent):
        heard = changes(listener, 9)
        assert [stop.get("reason", stop["state"]) for stop in heard] == [
            "attach", "running", "breakpoint", "running", "step", "running", "signal", "running",
            "exit"]
        assert heard[2::2] == stops


def test_a_brief_halt_is_no_change_but_a_detach_is(client, stubs):
    guest = build("crash.c", HOST)
    client.attach(stubs.gdbserver(guest, "spin"), guest)
    for method in ("resume", "backtrace", "threads", "interrupt", "detach"):
        client.call(method)
    assert [each["params"]["state"] for each in client.notifications] == [
        "stopped", "running", "stopped", "disconnected"]


def test_the_first_page_of_a_deep_stack_is_cheap(client, stubs, guest):
    def cost(depth, **params):
        relay = stubs.relay(stubs.qemu_user(guest, "recurse", depth))
        target = crash(client, relay, guest)
        before = relay.packets
        [thread] = client.call("backtrace", target=target, **params)["threads"]
        return thread, relay.packets - before

    page, page_cost = cost(5000, maxFrames=20)
    whole, whole_cost = cost(62)
    assert len(chain(whole)) == 64
    assert (chain(page), page["end"]["reason"]) == (chain(whole)[:20], "limit")
    assert page_cost <= whole_cost


def test_a_restarted_stub_and_a_file_rebuilt_in_place(client, stubs, guest, folder):
    held = guest.copy(folder / "bin")
    endpoint = folder / "stub"

    def start(program):
        stub = stubs.qemu_user(program, "deep")
        endpoint.unlink(missing_ok=True)
        endpoint.symlink_to(stub.endpoint.removeprefix("unix:"))
        stub.endpoint = f"unix:{endpoint}"
        return stub

    stub = start(guest)
    old = crash(client, stub, held)
    times = held.path.stat()
    rebuilt = build("crash.c", "thumb", "-O0", "-Dsecond=renamed")
    held.path.write_bytes(rebuilt.path.read_bytes())
    os.utime(held, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert chain(client.call("backtrace")["threads"][0]) == guest.chain(*DEEP)

    stub.process.kill()
    assert changes(client, 4)[-1]["state"] == "disconnected"
    assert crash(client, start(rebuilt), held) != old
    assert len(client.call("targets")["targets"]) == 1
    result = client.call("backtrace")
    assert functions(result["threads"][0]) == ["third", "renamed", "first", "main"]
    assert result["warnings"] == []


def test_a_hung_stub_and_a_huge_debug_file_do_not_hold_up_a_third(client, stubs, guest):
    bulky = build(["crash.c", "bulk.S"], "thumb", "-Wl,--compress-debug-sections=zlib")
    healthy = crash(client, stubs.qemu_user(guest, "deep"), guest)
    client.call("backtrace", target=healthy)
    loading = crash(client, stubs.qemu_user(bulky, "deep"), bulky)
    hung = client.send("attach", endpoint=stubs.scripted({".*": None}).endpoint)
    slow = client.send("backtrace", target=loading)
    # Once its packets are out, what is left of that request is reading the file.
    counts = [None]
    while len(counts) < 20 or len(set(counts[-20:])) > 1:
        counts.append(client.call("stats", target=loading)["packets"])
    assert chain(client.call("backtrace", target=healthy)["threads"][0]) == guest.chain(*DEEP)
    assert client.replies == {}
    assert chain(client.result(slow)["threads"][0]) == bulky.chain(*DEEP)
    assert "result" not in client.replies.get(hung, {})


def test_source_maps_registers_and_a_saved_context(farstack, server, client, stubs, guest):
    crash(client, stubs.qemu_user(guest, "deep"), guest, sourceMap={str(GUESTS): "/here"})
    frames = client.call("backtrace", registers=True)["threads"][0]["frames"]
    assert frames[0]["file"] == "/here/crash.c"
    assert [frame["registers"]["sp"] for frame in frames] == [frame["sp"] for frame in frames]
    saved = client.call("backtrace", **{"from": frames[0]["registers"]})["threads"][0]
    assert chain(saved) == guest.chain(*DEEP)

    options = ["--continue", "--registers", "--source-map", f"{GUESTS}=/there"]
    held = farstack.run("bt", "--socket", server.path, "--source-map", "/here=/mine")
    assert "/mine/crash.c" in held.stdout and "/here" not in held.stdout and not held.stderr
    assert client.call("backtrace")["threads"][0]["frames"][0]["file"] == "/here/crash.c"
    for way in ([], ["--socket", server.path]):
        result = farstack.bt(stubs.qemu_user(guest, "deep"), guest, *options, *way)
        frame = result["threads"][0]["frames"][0]
        assert (frame["file"], frame["registers"]["pc"]) == ("/there/crash.c", frame["pc"])


@pytest.mark.parametrize("params, named", [
    ({"sourceMap": ["a"]}, "'sourceMap'"), ({"sourceMap": {"/a": 1}}, "'sourceMap./a'"),
    ({"baud": 0}, "'baud'"), ({"ram": ["0x10"]}, "'ram[0]'"),
    ({"ram": [{"start": 8, "end": "0X8"}]}, "'ram[0].end'"),
    ({"registers": {"psp": "high"}}, "'registers.psp'"), ({"allowWrites": 1}, "'allowWrites'"),
])
def test_bad_settings_for_a_board_are_named(client, folder, params, named):
    error = client.error("attach", endpoint=folder / "stub", **params)
    assert error.code == -32602 and named in error.message


@pytest.mark.parametrize("option, value", [
    ("--source-map", "/build"), ("--source-map", "=/src"), ("--baud", "fast"), ("--ram", "16"),
    ("--ram", "0x20-0x10"), ("--reg", "psp"), ("--reg", "psp=high"),
])
def test_bad_options_for_a_board_are_named(farstack, folder, option, value):
    assert f"{option} needs" in farstack.run("bt", folder / "stub", option, value, status=2).stderr


def test_discovery_describes_what_the_server_takes_and_the_manual_names(client):
    document = client.call("rpc.discover")
    assert document == schemas.document()
    known = client.error("absent").message.partition("one of ")[2].split(", ")
    assert [method["name"] for method in document["methods"]] == known
    manual = (ROOT / "docs" / "rpc.md").read_text()
    for method in document["methods"] + document["x-notifications"]:
        Draft7Validator.check_schema(schemas.params_schema(method))
        Draft7Validator.check_schema(method.get("result", {}).get("schema", {}))
        for name in [method["name"], *(param["name"] for param in method["params"])]:
            assert f"`{name}`" in manual
    attach = schemas.validator("params", "attach")
    assert attach.is_valid({"endpoint": ":1", "elf": ["a", {"path": "b", "bias": "0x10"}]})
    assert not attach.is_valid({"endpoint": ":1", "elf": [{"bias": 1}]})
    assert not schemas.validator("result", "readMemory").is_valid({"data": "00", "more": 1})
