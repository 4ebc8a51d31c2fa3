"""Stacks of native programs behind gdbserver."""

import subprocess

import pytest

from harness import HOST, build, chain, functions
from harness.scenes import SCENES, check_scene, check_workers


@pytest.mark.parametrize("scene", SCENES)
def test_fault_gives_exact_chain(farstack, stubs, scene):
    guest = build("crash.c", HOST)
    check_scene(farstack.bt(stubs.gdbserver(guest, scene), guest, "--continue"), guest, scene)


def test_stub_names_the_program_over_tcp(farstack, stubs):
    guest = build("crash.c", HOST)
    stub = stubs.gdbserver(guest, "deep", tcp=True)
    check_scene(farstack.run("bt", stub.endpoint, "--continue", "--json").json, guest, "deep")


def test_abort_is_traced_through_libc(farstack, stubs):
    guest = build("crash.c", HOST)
    result = farstack.bt(stubs.gdbserver(guest, "abort"), guest, "--continue")
    assert result["signal"] == "SIGABRT"
    [thread] = result["threads"]
    assert "abort" in functions(thread)[-3]
    assert chain(thread)[-2:] == guest.chain("give_up", "main.abort")


def test_32_threads(farstack, stubs):
    guest = build("threads.c", HOST, "-pthread")
    threads = farstack.bt(stubs.gdbserver(guest), guest, "--continue")["threads"]
    assert len({thread["id"] for thread in threads}) == 32
    assert chain(threads[0]) == guest.chain("fault", "main.fault")
    for depth, thread in check_workers(threads[1:], guest).items():
        assert thread["name"] == f"worker-{depth}"
    assert {thread["end"]["reason"] for thread in threads} == {"outermost"}
    assert not any(thread.get("unstable") for thread in threads)


def test_running_process_goes_on_afterwards(farstack, stubs, processes):
    guest = build("threads.c", HOST, "-pthread")
    process = processes.start([guest, "wait"], stdin=subprocess.PIPE)
    process.wait_for_output("parked")
    result = farstack.bt(stubs.gdbserver_attached(process), guest)
    assert "signal" not in result
    check_workers([thread for thread in result["threads"] if thread["id"] != process.pid], guest)
    process.stdin.close()
    assert process.status() == 0


def test_timeout_shows_where_a_hung_program_is(farstack, stubs, processes):
    guest = build("crash.c", HOST)
    process = processes.start([guest, "spin"])
    process.wait_for_output("spinning")
    result = farstack.bt(stubs.gdbserver_attached(process), guest, "--continue", "--timeout", 0.1)
    assert "signal" not in result
    assert functions(result["threads"][0])[-2:] == ["spin", "main"]


def test_until_stops_in_a_library_loaded_later(farstack, stubs):
    plugin = build("plugin.c", HOST, "-shared", "-fPIC", name="libplugin.so")
    guest = build("plugin_loader.c", HOST)
    stub = stubs.gdbserver(guest, plugin)
    [thread] = farstack.bt(stub, guest, "--until", "plugin_helper")["threads"]
    assert functions(thread)[0] == "plugin_helper"
    assert chain(thread)[1:] == plugin.chain("plugin_entry") + guest.chain("main")


def test_second_backtrace_at_a_stop_costs_no_packet(client, stubs):
    guest = build("threads.c", HOST, "-pthread")
    relay = stubs.relay(stubs.gdbserver(guest))
    client.attach(relay, guest)
    client.call("resume", wait=True)
    first = client.call("backtrace")
    packets = relay.packets
    assert len(first["threads"]) == 32
    assert client.call("backtrace") == first
    assert relay.packets == packets, relay.transcript()


def test_a_plugin_that_was_rebuilt_and_reloaded_is_read_afresh(client, stubs, folder):
    names = ["first_build", "other_build"]
    plugins = [build("plugin.c", HOST, "-shared", "-fPIC", f"-Dplugin_helper={name}",
                     name="libplugin.so").copy(folder / name) for name in names]
    guest = build("reloader.c", HOST)
    client.attach(stubs.gdbserver(guest, *plugins), guest)
    for name in names:
        client.call("resume", wait=True)
        [thread] = client.call("backtrace")["threads"]
        assert functions(thread) == [name, "plugin_entry", "try_plugin", "main"]


def test_a_goal_that_no_library_brought_is_named_at_another_stop(farstack, stubs):
    plugin = build("plugin.c", HOST, "-shared", "-fPIC", name="libplugin.so")
    guest = build("plugin_loader.c", HOST)
    result = farstack.bt(stubs.gdbserver(guest, plugin), guest, "--until", "misspelt")
    [warning] = result["warnings"]
    assert result["signal"] == "SIGSEGV" and "misspelt" in warning["message"]


@pytest.mark.parametrize("given", [0, 1])
def test_exec_is_no_crash_and_the_new_program_is_named(client, stubs, given):
    programs = build("wrapper.c", HOST), build("crash.c", HOST)
    client.attach(stubs.gdbserver(*programs, "deep"), programs[given])
    client.call("modules")
    client.call("resume", wait=True)
    check_scene(client.call("backtrace"), programs[1], "deep")


def test_a_goal_is_looked_for_again_after_exec(farstack, stubs):
    guest = build("crash.c", HOST)
    stub = stubs.gdbserver(build("wrapper.c", HOST), guest, "abort")
    result = farstack.bt(stub, guest, "--until", "give_up")
    assert "signal" not in result and functions(result["threads"][0]) == ["give_up", "main"]
