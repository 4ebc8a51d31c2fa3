"""Real scenarios, rerun with one allocation failing or one packet damaged.

Each run must give the right stack, its beginning with a reason, or a clear error. Under the
sanitizers it must also leak nothing. FARSTACK_SWEEP=all tries every fault, not just a sample.
"""

import contextlib
import re
import signal
import socket
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import HOST, RpcError, build, build_bare, chain, wait_for
from harness.dap import Editor, Refusal
from harness.debuggers import RawDebugger
from harness.faults import DAMAGE, STARVED, Damage, Starvation
from harness.scenes import check_qsort, check_workers
from harness.sweep import new_rig, sample, sweep


def outline(thread):
    """A sleeping thread is sometimes caught one instruction early, restarting its system call."""
    def place(frame):
        is_in_system_call = frame.get("module") == "libc.so.6" and frame["method"] == "registers"
        return None if is_in_system_call else frame.get("fileAddress")

    return [[frame.get("function"), frame.get("line"), frame.get("module"), place(frame)]
            for frame in thread["frames"]]


def check_beginning(result, truth):
    """Each thread has one of the true stacks, or admits that it has only the beginning."""
    stacks = [outline(thread) for thread in truth["threads"]]
    assert len(result["threads"]) == len(stacks)
    for thread in result["threads"]:
        found = outline(thread)
        if found not in stacks:
            assert any(found == stack[:len(found)] for stack in stacks), (found, stacks)
            assert thread["end"]["reason"] != "outermost" and thread["end"]["message"]


def is_asleep(process):
    tasks = Path(f"/proc/{process.pid}/task").iterdir()
    return all("\nState:\tS" in (task / "status").read_text() for task in tasks)


def check_complaint(result, fault):
    assert result.status == 1 and result.stderr.startswith("farstack: "), result
    assert fault.cause in result.stderr, result


def judge_bt(result, truth, fault):
    if result.stdout:
        check_beginning(result.json, truth)
    if result.status != 0 or not result.stdout:
        check_complaint(result, fault)


class Crash:
    """`bt --continue` on qemu-user, with a dynamic program that faults below the C library."""

    def __init__(self):
        self.guest = build("crash.c", "thumb")

    def run(self, rig, fault, truth):
        stub = fault.link(rig, rig.stubs.qemu_user(self.guest, "qsort"))
        result = rig.farstack.run("bt", stub.endpoint, self.guest, "--json", "--continue",
                                  "--sysroot", self.guest.processor.sysroot, "--timeout", 10,
                                  status=None, env=fault.environment(rig))
        if truth:
            return judge_bt(result, truth, fault)
        check_qsort(result.json["threads"][0], self.guest)
        return result.json


class Threads:
    """`bt` on gdbserver, attached to a process with threads, which must run on."""

    def __init__(self):
        self.guest = build("threads.c", HOST, "-DWORKERS=2")

    def run(self, rig, fault, truth):
        process = rig.processes.start([self.guest, "wait"], stdin=subprocess.PIPE)
        process.wait_for_output("parked")
        wait_for(lambda: is_asleep(process), "its stacks to settle")
        gdbserver = rig.stubs.gdbserver_attached(process)
        stub = fault.link(rig, gdbserver)
        result = rig.farstack.run("bt", stub.endpoint, self.guest, "--json", status=None,
                                  env=fault.environment(rig))
        process.stdin.close()
        assert process.status() == 0
        if result.status == 0 and not (result.json["warnings"] or "may still be" in result.stderr):
            # Otherwise gdbserver may have had to let go by itself
            gdbserver.process.wait_for_output("Detaching from process")
        if truth:
            return judge_bt(result, truth, fault)
        check_workers(result.json["threads"][1:], self.guest, 2)
        return result.json


class Serving:
    """A server attaches to a machine and takes stacks as it runs. Then it is asked again."""

    def __init__(self):
        self.image = build_bare("bare.c", "arm-virt", "-DIDLE")

    def stack(self, client, stub):
        target = client.call("attach", endpoint=stub.endpoint, elf=[self.image])["target"]
        client.call("resume", target=target)
        result = client.call("backtrace", target=target)
        client.call("detach", target=target)
        return result

    def ask(self, server, stub, fault):
        """None after an error. A server with no memory for a client may also close it."""
        client = server.connect(one_at_a_time=True)
        try:
            return self.stack(client, stub)
        except RpcError as error:
            assert error.kind in fault.errors, error
        except ConnectionError:
            assert server.process.poll() is None, server.process.output()
        for left in server.connect().call("targets")["targets"]:
            with contextlib.suppress(RpcError):
                server.connect().call("detach", target=left["target"])

    def run(self, rig, fault, truth):
        machine = idle_machine(rig, self.image)
        server = rig.farstack.try_to_serve(env=fault.environment(rig))
        if not server.path.exists():
            assert server.process.status() == 1, server.process.output()
            assert "memory" in server.process.output()
            return None
        result = self.ask(server, fault.link(rig, machine), fault)
        if not truth:
            assert chain(result["threads"][0]) == self.image.chain("third.idle", "second",
                                                                   "first", "main")
            server.stop()
            return result
        if result:
            check_beginning(result, truth)
        if not fault.ends_link:
            wait_for(machine.is_running, "the machine to run on")
        again = self.ask(server, machine, fault)
        if not again and fault.may_come_later:
            again = self.ask(server, machine, fault)
        assert outline(again["threads"][0]) == outline(truth["threads"][0])
        server.stop()


class Fetching:
    """`bt` on gdbserver, which has to send the file of a plug-in."""

    def __init__(self):
        self.guest = build("plugin_loader.c", HOST)
        self.plugin = build("plugin.c", HOST, "-shared", "-fPIC", name="libplugin.so")

    def run(self, rig, fault, truth):
        plugin = self.plugin.copy(rig.folder / "far")
        gdbserver = rig.stubs.gdbserver(self.guest, "./libplugin.so")
        gdbserver.command = ["env", "-C", plugin.path.parent, *gdbserver.command]
        result = rig.farstack.run("bt", fault.link(rig, gdbserver).endpoint, self.guest, "--json",
                                  "--continue", "--timeout", 10, status=None,
                                  env=fault.environment(rig))
        if truth:
            return judge_bt(result, truth, fault)
        assert chain(result.json["threads"][0])[:2] == plugin.chain("plugin_helper", "plugin_entry")
        return result.json


class Firmware:
    """`bt` on a Cortex-M that rests in its fault handler."""

    def __init__(self):
        self.image = build_bare("firmware/cortex_m.c", "cortex-m4")

    def run(self, rig, fault, truth):
        machine = rig.stubs.qemu_system(self.image, "cortex-m4")
        wait_for(lambda: machine.word_at(self.image.symbol("parked")), "the fault")
        result = rig.farstack.run("bt", fault.link(rig, machine).endpoint, self.image, "--json",
                                  "--registers", status=None, env=fault.environment(rig))
        if not fault.ends_link:
            wait_for(machine.is_running, "the machine to run on")
        if truth:
            return judge_bt(result, truth, fault)
        assert chain(result.json["threads"][0])[3:6] == self.image.chain("third", "second", "first")
        return result.json


class Launching:
    """`run`, with text output, on a C++ program that throws."""

    def __init__(self):
        self.guest = build("exception.cpp", "thumb")

    def run(self, rig, fault, truth):
        output = rig.folder / "stack.txt"
        result = rig.farstack.run("run", "-o", output, self.guest, status=None,
                                  env=fault.environment(rig))
        wait_for(lambda: not rig.farstack.started[-1].session(), "QEMU to end")
        text = output.read_text() if output.exists() else ""
        frames = [line for line in text.splitlines() if line.startswith("#")]
        if not truth:
            assert frames[-1].endswith(f"exception.cpp:{self.guest.line('main')}"), text
            return frames
        assert frames == truth[:len(frames)], text
        assert result.status in (125, -signal.SIGABRT), result
        if frames != truth or result.status == 125:
            assert fault.cause in result.stderr + text, result


def idle_machine(rig, image):
    machine = rig.stubs.qemu_system(image, "arm-virt")
    wait_for(lambda: machine.word_at(image.symbol("ticks")), "the firmware to start")
    return machine


class Profiling:
    """`profile` draws a few samples of a machine."""

    def __init__(self):
        self.image = build_bare("bare.c", "arm-virt", "-DIDLE")

    def run(self, rig, fault, truth):
        machine, output = idle_machine(rig, self.image), rig.folder / "flame.svg"
        result = rig.farstack.run("profile", fault.link(rig, machine).endpoint, self.image, "-o",
                                  output, "--duration", 0.1, "--rate", 30, status=None,
                                  env=fault.environment(rig))
        if not fault.ends_link:
            wait_for(machine.is_running, "the machine to run on")
        if truth and result.status != 0:
            return check_complaint(result, fault)
        titles = ElementTree.parse(output).iterfind(".//{*}g/{*}title")
        names = {title.text.split()[0] for title in titles}
        assert names >= {"main", "first", "second", "third"} or (truth and result.stderr), names
        return names


class Editing:
    """An editor attaches to a machine, and asks for its stack and variables."""

    def __init__(self):
        self.image = build_bare("bare.c", "arm-virt", "-DIDLE")

    def converse(self, editor, stub):
        editor.call("attach", endpoint=stub.endpoint, elf=[self.image])
        editor.call("configurationDone")
        threads = editor.call("threads")["threads"]
        if not threads:
            editor.event("terminated")
            return []
        frames = editor.call("stackTrace", threadId=threads[0]["id"])["stackFrames"]
        for scope in editor.scopes(frames[0]).values():
            editor.children(scope)
        editor.call("disconnect")
        return [(frame["name"], frame["line"]) for frame in frames if "source" in frame]

    def run(self, rig, fault, truth):
        machine, frames = idle_machine(rig, self.image), []
        with contextlib.suppress(ConnectionError):
            editor = Editor(rig.farstack, env=fault.environment(rig), greets=False)
            try:
                editor.call("initialize", adapterID="farstack")
                frames = self.converse(editor, fault.link(rig, machine))
            except Refusal as refusal:
                assert truth and fault.cause in refusal.message, refusal
            editor.socket.shutdown(socket.SHUT_RDWR)
        assert rig.farstack.started[-1].status() in (0, 1)
        if not fault.ends_link:
            wait_for(machine.is_running, "the machine to run on")
        expected = self.image.chain("third.idle", "second", "first", "main")
        assert frames[:4] == (expected[:len(frames)] if truth else expected)
        return frames


class Sharing:
    """A debugger reads through a server, sets a breakpoint, and vanishes."""

    def __init__(self):
        self.image = build_bare("bare.c", "arm-virt", "-DIDLE")

    def converse(self, debugger):
        main = self.image.symbol("main")
        debugger.ask("qSupported:multiprocess+")
        debugger.ask("?")
        debugger.ask(f"Z0,{main:x},4")
        return [debugger.ask(f"m{main + offset:x},8") for offset in (0, 8, 16)]

    def run(self, rig, fault, truth):
        machine, door, code = idle_machine(rig, self.image), rig.folder / "gdb.sock", []
        server = rig.farstack.start("serve", "--socket", rig.folder / "rpc.sock", "--share", door,
                                    fault.link(rig, machine).endpoint, self.image,
                                    env=fault.environment(rig))
        wait_for(lambda: "listening" in server.output() or server.poll() is not None, "the server")
        if door.exists():
            with contextlib.closing(RawDebugger(f"unix:{door}", None)) as debugger:
                with contextlib.suppress(ConnectionError):
                    code = self.converse(debugger)
        server.terminate()
        assert server.status() in (0, 1, -signal.SIGTERM), server.output()
        if not fault.ends_link:
            wait_for(machine.is_running, "the machine to run on")
        if not truth:
            assert len(set(code)) == 3
            return code
        for found, expected in zip(code, truth):
            assert found in (expected, None) or re.fullmatch("E..", found)


LINKED = [Crash, Threads, Fetching, Serving, Firmware, Profiling, Editing, Sharing]


@pytest.fixture
def scenario(request):
    return request.param()


@pytest.mark.parametrize("scenario", [*LINKED, Launching], indirect=True)
def test_each_allocation_fails(scenario):
    def starve(rig, fault, truth=None):
        rig.farstack.program = STARVED
        return scenario.run(rig, fault, truth), (rig.folder / "count.log").read_text()

    with new_rig() as rig:
        truth, count = starve(rig, Starvation(0))
    reports = []
    faults = sample([Starvation(number + 1) for number in range(int(count))], 25)
    sweep(lambda rig, fault: reports.append(starve(rig, fault, truth)[1]), faults, overlap=2)
    # The count varies a little from run to run, with the way that replies arrive.
    assert sum("failed" in report for report in reports) > 0.9 * len(faults)


def test_a_long_text_is_printed_whole_or_not_at_all():
    guest = build("crash.c", "thumb", "-static")

    def run(rig, fault):
        rig.farstack.program = STARVED
        stub = rig.stubs.qemu_user(guest, "recurse", 900)
        return rig.farstack.run("bt", stub.endpoint, guest, "--continue", "--no-fold", status=None,
                                env=fault.environment(rig))

    def judge(rig, fault):
        result = run(rig, fault)
        if result.status == 0:
            assert result.stdout.splitlines()[1:] == whole.splitlines()[1:]
        else:
            check_complaint(result, fault)

    with new_rig() as rig:
        whole = run(rig, Starvation(0)).stdout
        count = int((rig.folder / "count.log").read_text())
    assert whole.count("recurse") == 900
    sweep(judge, [Starvation(count - back) for back in range(16)], overlap=2)


@pytest.mark.parametrize("form", ["text", "text through a server", "JSON through a server"])
def test_an_overflow_is_reported_whole_or_not_at_all(farstack, stubs, form):
    guest = build("causes.c", "aarch64", "-static")

    def start(stubs):
        return stubs.qemu_user(guest, "main", options=("-s", "128k"))

    def run(rig, fault):
        rig.farstack.program = STARVED
        source = ["--socket", server.path] if server else [start(rig.stubs).endpoint, guest]
        result = rig.farstack.run("bt", *source, *["--continue"] * (not server),
                                  *["--json"] * ("JSON" in form), status=None,
                                  env=fault.environment(rig))
        return result, re.sub(r"^Thread.*: ", "", result.stdout)

    def judge(rig, fault):
        result, text = run(rig, fault)
        if result.status != 0:
            check_complaint(result, fault)
        elif "warning" not in result.stderr:
            assert text == whole

    server = farstack.serve() if "server" in form else None
    if server:
        client = server.connect()
        client.attach(start(stubs), guest)
        client.call("resume", wait=True)
    with new_rig() as rig:
        _, whole = run(rig, Starvation(0))
        count = int((rig.folder / "count.log").read_text())
    assert "stack overflow" in whole
    sweep(judge, sample([Starvation(number + 1) for number in range(count)], 12), overlap=2)


def is_unnoticeable(scenario, kind, packet):
    """Without acks gdbserver obeys a corrupted request. QEMU silently halts at a byte after `D`,
    and nothing but its first stop reply tells that the machine was running."""
    if (packet.is_request, packet.number, packet.text[:3], kind) == (False, 0, "T02", "dropped"):
        return True
    if isinstance(scenario, (Threads, Fetching)):
        return packet.is_request and kind == "corrupted"
    return not isinstance(scenario, Crash) and packet.text.startswith("D") and kind == "duplicated"


@pytest.mark.parametrize("scenario", LINKED, indirect=True)
def test_each_packet_is_damaged(scenario):
    harmless = Damage()
    with new_rig() as rig:
        truth = scenario.run(rig, harmless, None)
    packets = sorted(harmless.relay.log, key=lambda packet: (packet.is_request, packet.number))
    faults = sample([Damage(kind, packet) for kind in DAMAGE for packet in packets
                     if not is_unnoticeable(scenario, kind, packet)], 23)
    # Most of these runs wait for a time-out.
    sweep(lambda rig, fault: scenario.run(rig, fault, truth), faults, overlap=23)


def test_a_machine_that_wakes_after_we_gave_up_runs_on(farstack, stubs):
    image = build_bare("bare.c", "arm-virt", "-DIDLE")
    machine = stubs.qemu_system(image, "arm-virt")
    wait_for(machine.is_running)
    machine.process.send_signal(signal.SIGSTOP)
    farstack.run("bt", machine.endpoint, image, "--timeout", 0.1, status=1)
    machine.process.send_signal(signal.SIGCONT)
    # By the time that it has served a request of its own, it has accepted our connection.
    machine.is_running()
    wait_for(machine.is_running, "the machine to run on")
