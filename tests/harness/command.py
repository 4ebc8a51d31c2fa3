"""Running the program under test. A sanitizer's report fails the test that caused it."""

import contextlib
import json
import os
import re
import subprocess
from dataclasses import dataclass

from .processes import wait_for
from .rpc import Client
from .settings import FARSTACK, QEMU_DIR, TIMEOUT
from .sockets import socket_path

SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|: runtime error: ")


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


class Server:
    def __init__(self, process, path):
        self.process = process
        self.path = path
        self.clients = []

    def connect(self, **options):
        self.clients.append(Client(f"unix:{self.path}", **options))
        return self.clients[-1]

    def stop(self):
        """Ends the server as a user would, which is when leaks are looked for."""
        for client in self.clients:
            client.close()
        if self.process.returncode is None:
            assert self.process.poll() is None, f"the server died: {self.process.output()}"
            self.process.terminate()
            if FARSTACK.parent.name == "threads":
                wait_for(self.has_ended_or_is_reminded, "the server to end")
            self.process.status()

    def has_ended_or_is_reminded(self):
        """ThreadSanitizer puts a signal off, and loses it if the fiber that it came to ends."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(1)
        self.process.terminate()
        return self.process.returncode is not None


class Farstack(contextlib.AbstractContextManager):
    def __init__(self, folder, processes):
        self.folder = folder
        self.processes = processes
        self.program = FARSTACK
        self.started = []
        self.servers = []

    def environment(self, changes):
        # The default socket is in the runtime folder, which tests must not share.
        variables = {**os.environ, "XDG_RUNTIME_DIR": str(self.folder)}
        if QEMU_DIR:
            variables["PATH"] = QEMU_DIR + os.pathsep + variables["PATH"]
        for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
            variables[name] = f"{variables.get(name, '')}:log_path={self.folder}/sanitizer"
        variables["ASAN_OPTIONS"] += ":disable_coredump=0"  # `run` hands its limit on
        variables.update(changes or {})
        return {name: str(value) for name, value in variables.items() if value is not None}

    def check_reports(self, text=""):
        # gcc's UBSan ignores log_path when it is linked together with ASan.
        reports = [path.read_text(errors="replace") for path in self.folder.glob("sanitizer.*")]
        for report in [text, *reports]:
            assert not SANITIZER_REPORT.search(report), report

    def start(self, *arguments, env=None, **options):
        """Starts farstack in the background. `env` holds changes; None removes a variable."""
        process = self.processes.start([self.program, *arguments], env=self.environment(env),
                                       **options)
        self.started.append(process)
        return process

    def run(self, *arguments, status=0, input="", **options):
        """Runs farstack to its end, which must be `status` unless that is None. `run` dies of
        its program's signal, which may also be given as a shell would show it."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = self.start(*arguments, **pipes, errors="replace", **options)
        stdout, stderr = process.communicate(input, TIMEOUT)
        self.check_reports(stderr)
        code = process.returncode
        in_shell = 128 - code if code < 0 and arguments[:1] == ("run",) else code
        assert status in (None, code, in_shell), f"{code}\n{stdout}{stderr}"
        return Result(code, stdout, stderr)

    def bt(self, stub, guest, *options):
        """The result of `bt --json`, given the guest's file and sysroot."""
        writes = ["--allow-writes"] if guest.processor.needs_writes else []
        return self.run("bt", stub.endpoint, guest, "--json", *writes,
                        "--sysroot", guest.processor.sysroot, *options).json

    def try_to_serve(self, *arguments, **options):
        path = socket_path(self.folder)
        process = self.start("serve", "--socket", path, *arguments, **options)
        wait_for(lambda: path.exists() or process.poll() is not None, "the server to listen")
        self.servers.append(Server(process, path))
        return self.servers[-1]

    def serve(self, *arguments, **options):
        server = self.try_to_serve(*arguments, **options)
        assert server.path.exists(), server.process.output()
        return server

    def __exit__(self, *exception):
        for server in self.servers:
            server.stop()
        self.check_reports("".join(process.output() for process in self.started))
