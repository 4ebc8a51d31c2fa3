"""Clients of a server, and editors."""

import contextlib
import re
import signal
import socket

from harness import GUESTS, RpcError, build, build_bare, chain, wait_for
from harness.cores import qemu_core
from harness.dap import Editor, Refusal
from harness.debuggers import RawDebugger
from harness.saved import unwind_calls
from harness.scenes import check_deep

from .judge import check_part, is_beginning, outline
from .scenario import Costly, Scenario, check_runs_on, idle_machine, start_server, visit


class Serving(Scenario):
    """A server attaches to a machine and takes stacks as it runs. Then it is asked again."""

    def prepare(self, rig):
        self.image = build_bare("bare.c", "arm-virt", "-DIDLE")

    def stack(self, client, stub):
        target = client.call("attach", endpoint=stub.endpoint, elf=[self.image])["target"]
        client.call("resume", target=target)
        result = client.call("backtrace", target=target)
        client.call("detach", target=target)
        return result

    def ask(self, server, stub, fault):
        result = visit(server, fault, lambda client: self.stack(client, stub))
        for left in [] if result else server.connect().call("targets")["targets"]:
            with contextlib.suppress(RpcError):
                server.connect().call("detach", target=left["target"])
        return result

    def run(self, rig, fault, truth):
        machine = idle_machine(rig, self.image)
        if not (server := start_server(rig, fault)):
            return None
        result = self.ask(server, fault.link(rig, machine), fault)
        if not truth:
            assert chain(result["threads"][0]) == self.image.chain("third.idle", "second",
                                                                   "first", "main")
            server.stop()
            return result
        if result:
            check_part(result, truth)
        check_runs_on(machine, fault)
        again = self.ask(server, machine, fault)
        if not again and fault.may_come_later:
            again = self.ask(server, machine, fault)
        assert outline(again["threads"][0]) == outline(truth["threads"][0])
        server.stop()


class Unwinding(Costly):
    """A client sends its own bytes, and the server tells what more it needs."""

    def prepare(self, rig):
        self.guest = build("crash.c", "thumb", "-static")
        self.calls = unwind_calls(rig.farstack.serve().connect(), self.guest,
                                  qemu_core(rig.folder, self.guest, "deep"))

    def run(self, rig, fault, truth):
        if not (server := start_server(rig, fault)):
            return None
        results = visit(server, fault, lambda client: [client.call("unwind", **params)
                                                       for params in self.calls])
        server.stop()
        if not truth:
            check_deep(results[-1]["threads"][0], self.guest)
            return results
        for result, true in zip(results or [], truth):
            doubts = result["warnings"] or result.get("needs")  # which stand in for warnings
            check_part({**result, "warnings": doubts}, true)
            assert result == true or doubts


class Stepping(Costly):
    """A client runs a program to a line, steps in, out and over, and lets it go on to its end."""

    stub, awaits_stops = "qemu-user", True

    def prepare(self, rig):
        self.guest = build("laps.c", "thumb", "-O0", "-static")

    def converse(self, client, stub, seen):
        client.attach(stub, self.guest)
        client.call("resume", until=f"laps.c:{self.guest.line('lap')}", wait=True)
        for by in "line", "out", "over":
            stop = client.call("step", by=by)
            if stop["state"] == "disconnected":
                return
            frames = client.call("backtrace", maxFrames=1)["threads"][0]["frames"]
            seen += [(frame["function"], frame["line"]) for frame in frames] or [None]
        seen.append(client.call("evaluate", expression="next").get("value"))

    def run(self, rig, fault, truth):
        program, seen = rig.stubs.qemu_user(self.guest), []
        if not (server := start_server(rig, fault)):
            return None
        visit(server, fault, lambda client: self.converse(client, fault.link(rig, program), seen))
        was_attached = visit(server, fault, lambda client: client.states()) == ["stopped"]
        server.stop()
        if was_attached and not fault.ends_link and "may be left" not in server.process.output():
            assert program.process.status() == 0, "a breakpoint was left"
        expected = [*self.guest.chain("successor", "lap", "lap.end"), "1"]
        assert all(found in (None, true) for found, true in zip(seen, expected)), seen
        assert truth or seen == expected
        return seen


def edit(rig, fault, truth, converse):
    """converse(editor), or None after a refusal. Then the editor leaves."""
    result = None
    with contextlib.suppress(ConnectionError):
        editor = Editor(rig.farstack, env=fault.environment(rig), greets=False)
        try:
            editor.call("initialize", adapterID="farstack")
            result = converse(editor)
        except Refusal as refusal:
            assert truth and fault.cause in refusal.message, refusal
        editor.socket.shutdown(socket.SHUT_RDWR)
    assert rig.farstack.started[-1].status() in (0, 1)
    return result


class Editing(Scenario):
    """An editor attaches to a machine, and asks for its stack and variables."""

    def prepare(self, rig):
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
        machine = idle_machine(rig, self.image)
        frames = edit(rig, fault, truth,
                      lambda editor: self.converse(editor, fault.link(rig, machine))) or []
        check_runs_on(machine, fault)
        expected = self.image.chain("third.idle", "second", "first", "main")
        assert frames[:4] == (expected[:len(frames)] if truth else expected)
        return frames


class Debugging(Costly):
    """An editor runs firmware to a line, steps, and looks at variables, modules and memory."""

    awaits_stops = True

    def prepare(self, rig):
        self.image = build_bare("laps.c", "arm-virt", "-O0")

    def stop(self, editor):
        """None if the adapter has told of trouble, or has paused for it."""
        while not (names := {"stopped", "terminated", "output", "failed"}
                   & {each["body"].get("breakpoint", {}).get("reason", each["event"])
                      for each in editor.events}):
            editor.receive()
        stop = names == {"stopped"} and editor.event("stopped")
        return stop if stop and stop["reason"] != "pause" else None

    def converse(self, editor, stub, seen):
        editor.call("attach", endpoint=stub.endpoint, elf=[self.image], stopOnEntry=False)
        [line] = editor.break_at_lines(GUESTS / "laps.c", self.image.line("lap"))
        if not line["verified"] and line["reason"] == "failed":
            return
        for command in "configurationDone", "stepIn", "stepOut", "next":
            editor.call(command, threadId=1)
            if not (stop := self.stop(editor)) or not (frames := editor.stack(stop, levels=1)):
                return
            if editor.output("console") or editor.output("important"):  # why a run ended early
                return
            seen.append((frames[0]["name"], frames[0]["line"]))
        seen.append(editor.children(editor.scopes(frames[0])["Locals"])["next"]["value"])
        tally = editor.call("evaluate", expression="tally", frameId=frames[0]["id"])
        seen.append(editor.children(tally)["laps"]["value"])
        seen.append(editor.call("readMemory", memoryReference=hex(self.image.symbol("tally")),
                                count=3).get("data"))
        seen.append(editor.call("modules")["modules"][0]["name"])

    def run(self, rig, fault, truth):
        machine, seen = rig.stubs.qemu_system(self.image, "arm-virt", "-S"), []
        edit(rig, fault, truth,
             lambda editor: self.converse(editor, fault.link(rig, machine), seen))
        expected = [*self.image.chain("lap", "successor", "lap", "lap.end"),
                    "1", "0", "AAAA", "laps"]
        assert is_beginning(seen, expected) if truth else seen == expected, seen
        return seen


class Sharing(Scenario):
    """A debugger reads through a server, sets a breakpoint, and vanishes."""

    def prepare(self, rig):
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
        check_runs_on(machine, fault)
        if not truth:
            assert len(set(code)) == 3
            return code
        for found, expected in zip(code, truth):
            assert found in (expected, None) or re.fullmatch("E..", found)
