"""Child processes that cannot outlive their test."""

import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path

from .settings import TIMEOUT


def wait_for(condition, what="a condition", pause=0.005, seconds=TIMEOUT):
    """Polls until condition() gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return value


class Process(subprocess.Popen):
    """A process in a session of its own. What it prints goes to `log`, unless redirected."""

    def __init__(self, command, log, **options):
        self.log = log
        with open(log, "wb") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            super().__init__([str(word) for word in command], start_new_session=True,
                             **{**streams, **options})

    def output(self):
        return self.log.read_text(errors="replace")

    def wait_for_output(self, text):
        wait_for(lambda: text in self.output(), f"{self.args[0]} to print {text!r}")

    def status(self):
        """Waits for the process to end."""
        return self.wait(TIMEOUT)

    def figure(self, name, pid=None):
        """The first word of a field of /proc/PID/status."""
        status = Path(f"/proc/{pid or self.pid}/status").read_text()
        return re.search(rf"^{name}:\s*(\w+)", status, re.M)[1]

    def memory(self, name="VmRSS"):
        """In bytes."""
        return int(self.figure(name)) << 10

    def session(self):
        """The ids of the processes in its session, which is where its descendants are."""
        members = []
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                if os.getsid(pid) == self.pid:
                    members.append(pid)
        # Once it has been reaped and its session is empty, its id may go to a stranger.
        return [] if self.returncode is not None and self.pid in members else members

    def living(self):
        """The members of its session, without those that only wait to be reaped."""
        def is_alive(pid):
            with contextlib.suppress(OSError):
                return self.figure("State", pid) != "Z"
        return list(filter(is_alive, self.session()))

    def end(self):
        for pid in self.session():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.wait()
        for pipe in filter(None, (self.stdin, self.stdout, self.stderr)):
            with contextlib.suppress(BrokenPipeError):
                pipe.close()


class Processes(contextlib.AbstractContextManager):
    def __init__(self, folder, quiet=False):
        self.folder = folder
        self.quiet = quiet
        self.started = []

    def start(self, command, **options):
        """Takes Popen's options."""
        log = self.folder / f"{os.urandom(4).hex()}.log"
        process = Process(command, log, **{"cwd": self.folder, **options})
        self.started.append(process)
        return process

    def __exit__(self, *exception):
        for process in reversed(self.started):
            process.end()
            if not self.quiet:  # pytest shows this if the test failed
                print("$", *process.args)
                print(process.output()[-4000:], end="")
