"""Commands on programs, and on their cores."""

import gzip
import signal
import subprocess
from pathlib import Path

from harness import HOST, build, chain, wait_for
from harness.cores import qemu_core
from harness.flames import read_folded
from harness.scenes import check_qsort, check_workers

from .judge import check_part, plain, variables
from .scenario import Costly, Scenario, judge_bt


def is_asleep(process):
    tasks = Path(f"/proc/{process.pid}/task").iterdir()
    return all("\nState:\tS" in (task / "status").read_text() for task in tasks)


class Crash(Scenario):
    """`bt --continue` on qemu-user, with a dynamic program that faults below the C library."""

    stub = "qemu-user"

    def prepare(self, rig):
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


class Threads(Scenario):
    """`bt` on gdbserver, attached to a process with threads, which must run on."""

    stub = "gdbserver"

    def prepare(self, rig):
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


class Fetching(Scenario):
    """`bt` on gdbserver, which has to send the file of a plug-in."""

    stub = "gdbserver"

    def prepare(self, rig):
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


class Values(Costly):
    """`bt` with variables and expressions. It saves a snapshot, which must tell the same."""

    stub = "qemu-user"
    PRINTED = {"ring.next->key": "-2", "corner": "@ <grid+24>", "wide": '@ "été"',
               "sum_row::calls": "617", "colours": "{GREEN, BLUE, 7}"}
    OPTIONS = ["--json", "--locals", *(f"--print={expression}" for expression in PRINTED)]

    def prepare(self, rig):
        self.guest = build("values/kinds.c", "thumb")
        self.reader = rig.farstack

    def run(self, rig, fault, truth):
        stub, saved = fault.link(rig, rig.stubs.qemu_user(self.guest)), rig.folder / "saved"
        result = rig.farstack.run("bt", stub.endpoint, self.guest, "--continue", "--timeout", 10,
                                  "--sysroot", self.guest.processor.sysroot, "--save", saved,
                                  *self.OPTIONS, status=None, env=fault.environment(rig))
        if result.status == 0 and not result.json["warnings"]:
            check_part(self.reader.run("bt", saved, *self.OPTIONS).json, result.json)
        if truth:
            return judge_bt(result, truth, fault)
        assert plain(result.json["values"]) == self.PRINTED
        assert variables(result.json["threads"][0]["frames"][2]).items() >= {
            ("count", "4"), ("name", '@ "row"'), ("level", "2")}
        return result.json


class Core(Costly):
    """`bt` on the compressed core of a program with threads."""

    def prepare(self, rig):
        self.guest, self.core = build("dumper.c", "aarch64", "-pthread"), rig.folder / "core.gz"
        self.core.write_bytes(gzip.compress(qemu_core(rig.folder, self.guest).read_bytes(), 1))

    def run(self, rig, fault, truth):
        result = rig.farstack.run("bt", self.core, self.guest, "--json", "--args", "--sysroot",
                                  self.guest.processor.sysroot, status=None,
                                  env=fault.environment(rig))
        if truth:
            return judge_bt(result, truth, fault)
        assert len(result.json["threads"]) == 4
        assert chain(result.json["threads"][0])[:2] == self.guest.chain("fault", "crasher")
        return result.json


class Launching(Scenario):
    """`run`, with text output, on a C++ program that throws."""

    def prepare(self, rig):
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


class Sampling(Costly):
    """`run --profile`, on a program that works for a while and exits."""

    is_steady = False

    def prepare(self, rig):
        self.guest = build("split.c", "thumb", "-pthread")

    def run(self, rig, fault, truth):
        output = rig.folder / "profile.folded"
        result = rig.farstack.run("run", "--profile", output, "--rate", 200, self.guest, "exit",
                                  status=None, env=fault.environment(rig))
        wait_for(lambda: not rig.farstack.started[-1].session(), "QEMU to end")
        stacks = read_folded(output) if output.exists() else {}
        assert result.status in (7, 125), result
        spinning = {stack.partition(";main;")[2] for stack in stacks
                    if stack.endswith(";spin") and "[cut" not in stack}
        if result.status != 7 or spinning != {"work_briefly;heavy;wrapper;spin"}:
            assert fault.cause in result.stderr or "hardly ran" in result.stderr, (result, stacks)
        return stacks
