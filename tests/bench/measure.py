"""Running one tool against one stub, directly or over a slow link."""

import contextlib
import io
import queue
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from harness import FARSTACK, Processes, Stubs, encode
from harness.packets import body, read_tokens
from harness.relay import Relay
from harness.sockets import connect, shut

PROGRAMS = FARSTACK.parent / "tests" / "bench"
LINK_DELAY = 0.005
PATIENCE = 600  # seconds for one run


@contextlib.contextmanager
def stage():
    """Gives a Stubs. Whatever it starts is ended afterwards."""
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="farstack-")))
        cleanup.enter_context(contextlib.redirect_stdout(io.StringIO()))  # the processes' logs
        yield Stubs(folder, cleanup.enter_context(Processes(folder)), cleanup)


class DelayLine:
    """Stands for a socket. Bytes take LINK_DELAY to get there, however many are on their way."""

    def __init__(self):
        self.queue = queue.SimpleQueue()

    def sendall(self, data):
        self.queue.put((time.monotonic() + LINK_DELAY, data))

    def shutdown(self, how):
        self.sendall(b"")

    def deliver(self, sink):
        while True:
            due, data = self.queue.get()
            time.sleep(max(0, due - time.monotonic()))
            if not data:
                return shut(sink)
            sink.sendall(data)


class SlowLink(Relay):
    def pump(self, source, sink, is_request):
        if is_request:
            line = DelayLine()
            self.spawn(line.deliver, sink)
            sink = line
        super().pump(source, sink, is_request)


@dataclass
class Run:
    seconds: float
    cpu: float
    memory: float  # MiB at the peak
    text: str
    packets: int = None
    round_trips: int = None


def run_command(stubs, command):
    output = stubs.folder / "output"
    process = stubs.processes.start([PROGRAMS / "stopwatch", output, *command],
                                    stdout=subprocess.PIPE)
    seconds, cpu, kibibytes, _ = map(float, process.communicate(timeout=PATIENCE)[0].split())
    return Run(seconds, cpu, kibibytes / 1024, output.read_text(errors="replace"))


def run_race(race, tool, is_slow=False):
    """None if the tool did not print every frame."""
    with stage() as stubs:
        stub = race.start(stubs)
        if is_slow:
            stub = stubs.cleanup.enter_context(SlowLink(stubs.folder, stub))
        run = run_command(stubs, tool(race, stub.endpoint))
        if is_slow:
            run.packets, run.round_trips = stub.packets, stub.round_trips
    return run if race.is_whole(run.text) else None


def run_bare(race):
    """The seconds that it takes to connect, continue, and hear of the fault."""
    with stage() as stubs:
        endpoint = race.start(stubs).endpoint
        start = time.monotonic()
        with connect(endpoint) as link:
            link.sendall(encode("vCont;c"))
            reply = next(filter(None, (body(token) for tokens in read_tokens(link)
                                       for token in tokens)))
            seconds = time.monotonic() - start
    assert reply.startswith("T0b"), reply
    return seconds


def median(runs, field):
    return statistics.median(getattr(run, field) for run in runs)
