"""Starting stubs. Each has an `endpoint`; a real one also has its `process`."""

import json
import re
from dataclasses import dataclass

from .debug_port import DebugPort
from .guests import build
from .processes import Process, wait_for
from .processors import BOARDS, HOST
from .relay import Relay
from .scripted import ScriptedStub
from .serial_line import SerialLine
from .settings import TIMEOUT, qemu
from .sockets import Listener, connect, socket_path


@dataclass
class Started:
    endpoint: str
    process: Process


@dataclass
class QemuSystem(Started):
    qmp: str

    def monitor(self, command):
        """Asks QEMU's own monitor, which sees the machine without disturbing the stub."""
        with connect(self.qmp) as link, link.makefile("rb") as stream:
            link.settimeout(TIMEOUT)
            for name, arguments in [("qmp_capabilities", {}),
                                    ("human-monitor-command", {"command-line": command})]:
                link.sendall(json.dumps({"execute": name, "arguments": arguments}).encode() + b"\n")
                reply = next(message for message in map(json.loads, stream)
                             if "return" in message or "error" in message)
            return reply["return"]

    def is_running(self):
        return "running" in self.monitor("info status")

    def word_at(self, physical_address):
        return int(self.monitor(f"xp /1wx {physical_address:#x}").split()[-1], 16)


@dataclass
class OpenOcd(Started):
    core: DebugPort


class Gdbserver(Listener):
    """gdbserver would listen on every interface, so it is handed our connection instead."""

    def __init__(self, folder, processes, options, operands, tcp):
        super().__init__(folder, tcp)
        self.processes = processes
        self.command = ["gdbserver", "--no-startup-with-shell", *options, "stdio", *operands]
        self.started = None

    @property
    def process(self):
        return wait_for(lambda: self.started, "a connection to gdbserver")

    def serve(self, link):
        # SIGPIPE stays ignored, as gdbserver arranges for a connection of its own.
        self.started = self.processes.start(self.command, stdin=link, stdout=link,
                                            restore_signals=False)
        # Only gdbserver may hold the connection, so that its death is seen.
        self.links.remove(link)
        link.close()


class Stubs:
    def __init__(self, folder, processes, cleanup):
        self.folder = folder
        self.processes = processes
        self.cleanup = cleanup

    def start_listening(self, command, path, **options):
        process = self.processes.start(command, **options)
        wait_for(lambda: path.exists() or process.poll() is not None, f"{command[0]} to listen")
        assert path.exists(), process.output()
        return process

    def qemu_user(self, guest, *arguments, options=(), sysroot=None, **popen_options):
        """The guest waits at its first instruction. `options` are QEMU's."""
        path = socket_path(self.folder)
        command = [qemu(f"qemu-{guest.processor.arch}"), "-L", sysroot or guest.processor.sysroot,
                   "-g", path, *options, guest, *arguments]
        return Started(f"unix:{path}", self.start_listening(command, path, **popen_options))

    def qemu_system(self, image, board, *options, load="-kernel", **popen_options):
        """The image runs at once, unless `options` has -S. Its console is process.output()."""
        board = BOARDS.get(board, board)
        path, qmp = socket_path(self.folder), socket_path(self.folder)
        command = [qemu(f"qemu-system-{board.processor.arch}"), *board.machine, "-nodefaults",
                   "-display", "none", "-serial", "stdio", load, image,
                   "-qmp", f"unix:{qmp},server=on,wait=off",
                   "-gdb", f"unix:{path},server=on,wait=off", *options]
        process = self.start_listening(command, path, **popen_options)
        return QemuSystem(f"unix:{path}", process, f"unix:{qmp}")

    def gdbserver(self, guest, *arguments, tcp=False):
        """Starts the guest, which must be built for HOST, on the first connection."""
        return self.cleanup.enter_context(
            Gdbserver(self.folder, self.processes, [], [guest, *arguments], tcp))

    def gdbserver_attached(self, process, tcp=False):
        """Attaches to a running process on each connection."""
        return self.cleanup.enter_context(
            Gdbserver(self.folder, self.processes, ["--once", "--attach"], [process.pid], tcp))

    def lasting_gdbserver(self, *operands):
        """One that outlasts a hang-up. Takes `guest, arguments...` or `"--attach", pid`."""
        shim = build("loopback.c", HOST, "-shared", "-fPIC")
        process = self.processes.start(["env", f"LD_PRELOAD={shim}", "gdbserver",
                                        "--no-startup-with-shell", "127.0.0.1:0", *operands])
        port = wait_for(lambda: re.search(r"on port (\d+)\n", process.output()), "gdbserver")[1]
        return Started(f"127.0.0.1:{port}", process)

    def lldb_server(self, guest, *arguments):
        path = socket_path(self.folder)
        command = ["lldb-server", "gdbserver", f"unix://{path}", "--", guest, *arguments]
        return Started(f"unix:{path}", self.start_listening(command, path))

    def lldb_server_attached(self, process):
        """lldb-server gives up, before any client comes, if a thread ends just as it attaches."""
        def attach():
            assert process.poll() is None, f"the program has ended: {process.output()}"
            wait_for(lambda: process.figure("TracerPid") == "0", "the last tracer to let go")
            path = socket_path(self.folder)
            server = self.processes.start(
                ["lldb-server", "gdbserver", f"unix://{path}", "--attach", process.pid])
            wait_for(lambda: path.exists() or server.poll() is not None, "lldb-server to listen")
            return path.exists() and Started(f"unix:{path}", server)

        return wait_for(attach, "lldb-server to attach")

    def openocd(self, snapshot, target_options=""):
        """The real OpenOCD, in front of a model of a Cortex-M3 that holds the snapshot."""
        core = self.cleanup.enter_context(DebugPort(self.folder, snapshot))
        commands = [
            "bindto 127.0.0.1", "gdb_port 0", "tcl_port disabled", "telnet_port disabled",
            "adapter driver remote_bitbang", "remote_bitbang port 0",
            f"remote_bitbang host {core.endpoint.removeprefix('unix:')}", "transport select jtag",
            "jtag newtap chip cpu -irlen 4", "dap create chip.dap -chain-position chip.cpu",
            f"target create chip.cpu cortex_m -dap chip.dap {target_options}",
            "init", "chip.dap memaccess 0"]
        process = self.processes.start(["openocd", *(f"--command={text}" for text in commands)])
        port = wait_for(lambda: re.search(r"port (\d+) for gdb", process.output()), "OpenOCD")[1]
        return OpenOcd(f"127.0.0.1:{port}", process, core)

    def serial_line(self, stub, **options):
        return self.cleanup.enter_context(SerialLine(stub, **options))

    def relay(self, stub, disturb=None, tcp=False):
        return self.cleanup.enter_context(Relay(self.folder, stub, disturb, tcp))

    def scripted(self, script, tcp=False):
        return self.cleanup.enter_context(ScriptedStub(self.folder, script, tcp))
