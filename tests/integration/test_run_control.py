"""Requests for run control that overlap, fail, or race the target."""

import pytest

from harness import HOST, build, functions, wait_for
from harness.scripted_probe import CODE, RESUME, Probe


@pytest.fixture
def probe(stubs, client):
    probe = Probe(stubs)
    client.call("attach", endpoint=probe.stub.endpoint, arch="arm")
    return probe


def test_a_step_that_was_given_up_does_not_end_the_next_run(probe, client):
    request = client.send("step")
    probe.await_request("s")
    client.write({"jsonrpc": "2.0", "method": "$/cancelRequest", "params": {"id": request}})
    client.call("resume")
    probe.say("T05thread:1;")
    probe.await_request("c")
    assert client.call("interrupt")["reason"] == "interrupt"


def test_a_halt_in_a_step_does_not_change_its_thread(probe, client):
    request = client.send("step", thread=2)
    probe.await_request("s")
    client.call("threads")
    probe.await_request("s", 2)
    assert [each for each in probe.requests if each.startswith("Hc")] == ["Hc2", "Hc2"]
    probe.say("T05thread:2;")
    assert client.result(request)["reason"] == "step"


def test_a_refused_resume_leaves_the_target_stopped(probe, client):
    probe.script[RESUME] = "E22"
    assert "refused" in client.error("resume", wait=True).message
    assert client.state() == "stopped"
    assert client.call("threads")["threads"]


def test_a_refused_goal_keeps_the_earlier_one(stubs, client, folder):
    guest = build("shared.c", HOST, "-O0")
    client.attach(stubs.gdbserver(guest, "await", folder / "go"), guest)
    client.call("resume", until="main", wait=True)
    request = client.send("resume", until="leaf", wait=True)
    assert client.error("resume", until="nowhere").kind == "noSymbol"
    (folder / "go").touch()
    assert client.result(request)["reason"] == "breakpoint"
    assert functions(client.call("backtrace")["threads"][0]) == ["leaf", "middle", "main"]


def test_interrupts_that_lose_to_a_breakpoint_do_no_harm(stubs, client):
    guest = build("shared.c", HOST, "-O0")
    client.attach(stubs.gdbserver(guest, "spin"), guest)
    client.call("resume", until="leaf", wait=True)
    for _ in range(50):
        requests = [client.send("resume", until="middle"), client.send("interrupt")]
        assert client.result(requests[1])["reason"] in ("breakpoint", "interrupt")
        client.result(requests[0])
    client.call("resume")
    wait_for(lambda: functions(client.call("backtrace")["threads"][0])[0] == "leaf", "the loop")
    assert client.call("interrupt")["reason"] == "interrupt"


def test_stepping_another_thread_keeps_the_signal(stubs, client):
    probe = Probe(stubs)
    probe.script.update({"qSupported.*": "PacketSize=200;qXfer:auxv:read+",
                         r"\?": "T06thread:1;", r"vCont\?": "vCont;c;C;s;S"})
    client.call("attach", endpoint=probe.stub.endpoint, arch="arm")
    request = client.send("step", thread=2)
    probe.await_request("vCont;s:2")
    probe.say("T05thread:2;")
    client.result(request)
    client.call("resume")
    probe.await_request("vCont;C06:1;c")


def test_threads_that_wait_in_qemu_user_are_fetched_out(stubs, client):
    """The real one does this only by a race: the first resume frees another thread."""
    probe = Probe(stubs)
    probe.script.update({
        "qSupported.*": "PacketSize=1000;qXfer:auxv:read+;vContSupported+;multiprocess+",
        r"\?": "T05thread:1;", "qC": "QC1"})
    client.call("attach", endpoint=probe.stub.endpoint, arch="arm")
    request = client.send("resume", until=CODE, wait=True)
    probe.await_request("vCont;s:1")
    probe.say("T05thread:1;")
    wait_for(lambda: probe.requests.count("c") > 2, "the resume and two more")
    probe.say("T05thread:2;")
    assert client.result(request)["thread"] == 2
    assert not probe.breakpoints
