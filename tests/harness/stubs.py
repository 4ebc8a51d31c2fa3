"""Starting stubs. Each has an `endpoint`; a real one also has its `process`."""

from dataclasses import dataclass

from .processes import Process, wait_for
from .processors import BOARDS
from .relay import Relay
from .scripted import ScriptedStub
from .settings import qemu
from .sockets import Listener, socket_path


@dataclass
class Qemu:
    endpoint: str
    process: Process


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
        self.started = self.processes.start(self.command, stdin=link, stdout=link)
        # Only gdbserver may hold the connection, so that its death is seen.
        self.links.remove(link)
        link.close()


class Stubs:
    def __init__(self, folder, processes, cleanup):
        self.folder = folder
        self.processes = processes
        self.cleanup = cleanup

    def start_qemu(self, command, path, **options):
        process = self.processes.start(command, **options)
        wait_for(lambda: path.exists() or process.poll() is not None, "QEMU to listen")
        assert path.exists(), process.output()
        return Qemu(f"unix:{path}", process)

    def qemu_user(self, guest, *arguments, options=(), sysroot=None, **popen_options):
        """The guest waits at its first instruction. `options` are QEMU's."""
        path = socket_path(self.folder)
        command = [qemu(f"qemu-{guest.processor.arch}"), "-L", sysroot or guest.processor.sysroot,
                   "-g", path, *options, guest, *arguments]
        return self.start_qemu(command, path, **popen_options)

    def qemu_system(self, image, board, *options):
        """The image runs at once, unless `options` has -S. Its console is process.output()."""
        board = BOARDS.get(board, board)
        path = socket_path(self.folder)
        command = [qemu(f"qemu-system-{board.processor.arch}"), *board.machine, "-nodefaults",
                   "-display", "none", "-serial", "stdio", "-kernel", image,
                   "-gdb", f"unix:{path},server=on,wait=off", *options]
        return self.start_qemu(command, path)

    def gdbserver(self, guest, *arguments, tcp=False):
        """Starts the guest, which must be built for HOST, on the first connection."""
        return self.cleanup.enter_context(
            Gdbserver(self.folder, self.processes, [], [guest, *arguments], tcp))

    def gdbserver_attached(self, process, tcp=False):
        """Attaches to a running process on each connection."""
        return self.cleanup.enter_context(
            Gdbserver(self.folder, self.processes, ["--attach"], [process.pid], tcp))

    def relay(self, stub, disturb=None, tcp=False):
        return self.cleanup.enter_context(Relay(self.folder, stub, disturb, tcp))

    def scripted(self, script, tcp=False):
        return self.cleanup.enter_context(ScriptedStub(self.folder, script, tcp))
