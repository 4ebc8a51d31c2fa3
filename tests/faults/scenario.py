"""What the scenarios share."""

import re

from harness import RpcError, wait_for

from .judge import check_complaint, check_part


def passes_for_the_targets_doing(kind, packet):
    """A lost resume or stop looks like a target that runs on. A doubled stop, and a lost or doubled
    line of its monitor, look like one that has moved. A doubled request is obeyed twice."""
    is_lost = kind in ("dropped", "cut short") or (packet.text, kind) == ("c", "corrupted")
    if not packet.is_request:
        return re.match(r"O[0-9a-f]+$|[ST]\d", packet.text) and (is_lost or kind == "duplicated")
    is_resume = re.match("[cs]$|vCont;", packet.text)
    return (is_resume or packet.text[0] == "Z") if kind == "duplicated" else is_resume and is_lost


class Scenario:
    """run(rig, fault, truth) judges one run. Without `truth` it checks the run against the guest's
    source instead, and gives the truth."""

    allocations, packets = 25, 23  # the faults that `make test` tries
    is_steady = True  # it allocates much the same in each run
    stub = "qemu-system"
    awaits_stops = False  # with no time-out

    def __init__(self, rig):
        """The rig lasts for all the runs."""
        self.prepare(rig)

    def is_unnoticeable(self, kind, packet):
        """Without acks gdbserver obeys a corrupted request. QEMU silently halts at a byte after
        `D`, and nothing but its first stop reply tells that the machine was running."""
        if self.awaits_stops and passes_for_the_targets_doing(kind, packet):
            return True
        is_greeting = (packet.is_request, packet.number, packet.text[:3]) == (False, 0, "T02")
        if is_greeting and kind == "dropped":
            return True
        if self.stub == "gdbserver":
            return packet.is_request and kind == "corrupted"
        return self.stub == "qemu-system" and packet.text.startswith("D") and kind == "duplicated"


class Costly(Scenario):
    allocations, packets = 5, 7  # with 6, each kind of damage would hit the same packet


def judge_bt(result, truth, fault):
    if result.stdout:
        check_part(result.json, truth)
    if result.status != 0 or not result.stdout:
        check_complaint(result, fault)


def start_server(rig, fault):
    """None if it had no memory to start with."""
    server = rig.farstack.try_to_serve(env=fault.environment(rig))
    if server.path.exists():
        return server
    assert server.process.status() == 1, server.process.output()
    assert "memory" in server.process.output()
    return None


def visit(server, fault, converse):
    """converse(client), or None after an error. A server with no memory for a client may also close
    it."""
    try:
        return converse(server.connect(one_at_a_time=True))
    except RpcError as error:
        assert error.kind in fault.errors, error
    except ConnectionError:
        assert server.process.poll() is None, server.process.output()
    return None


def idle_machine(rig, image):
    machine = rig.stubs.qemu_system(image, "arm-virt")
    wait_for(lambda: machine.word_at(image.symbol("ticks")), "the firmware to start")
    return machine


def check_runs_on(machine, fault):
    if not fault.ends_link:
        wait_for(machine.is_running, "the machine to run on")
