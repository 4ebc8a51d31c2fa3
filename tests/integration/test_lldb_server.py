"""Stacks of native programs behind lldb-server."""

import signal
import subprocess

import pytest

from harness import HOST, build, chain, wait_for
from harness.scenes import check_scene, check_workers


@pytest.mark.parametrize("scene", ["deep", "qsort"])
def test_fault_gives_exact_chain_with_no_file_named(farstack, stubs, scene):
    guest = build("crash.c", HOST)
    stub = stubs.lldb_server(guest, scene)
    check_scene(farstack.run("bt", stub.endpoint, "--continue", "--json").json, guest, scene)


def test_until(farstack, stubs):
    guest = build("crash.c", HOST)
    result = farstack.bt(stubs.lldb_server(guest, "deep"), guest, "--until", "second")
    assert chain(result["threads"][0])[1:] == guest.chain("first", "main.deep")


@pytest.fixture
def guest():
    return build("threads.c", HOST, "-pthread")


@pytest.fixture
def process(processes, guest):
    process = processes.start([guest, "wait"], stdin=subprocess.PIPE)
    process.wait_for_output("parked")
    return process


def test_threads_have_names_and_run_on(client, stubs, guest, process):
    client.call("attach", endpoint=stubs.lldb_server_attached(process).endpoint)
    client.call("resume")
    result = client.call("backtrace")
    assert "signal" not in result
    workers = [thread for thread in result["threads"] if thread["id"] != process.pid]
    for depth, thread in check_workers(workers, guest).items():
        assert thread["name"] == f"worker-{depth}"
    client.call("detach")
    process.stdin.close()
    assert process.status() == 0


@pytest.mark.parametrize("name", ["SIGBUS", "SIGSYS", "SIGUSR1"])
def test_signals_keep_their_meaning(client, stubs, process, name):
    """lldb-server has Linux's numbers, where SIGUSR1 is GDB's SIGBUS."""
    relay = stubs.relay(stubs.lldb_server_attached(process))
    client.call("attach", endpoint=relay.endpoint)
    waiting = client.send("resume", wait=True)
    wait_for(lambda: "c" in relay.requests, "the program to be resumed")
    process.send_signal(getattr(signal, name))
    stop = client.result(waiting)
    assert (stop["signal"], stop["state"]) == (name, "exited" if name == "SIGUSR1" else "stopped")
    client.call("detach")
    assert process.status() == -getattr(signal, name)
