"""Fixtures. Whatever one of them starts is ended when its test is over."""

import contextlib
import resource
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "faults", "slots")

from harness import PROCESSORS, Farstack, Processes, Stubs  # noqa: E402
from harness.names import Names  # noqa: E402


def pytest_configure():
    # A shell's background job ignores SIGINT, and farstack would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Guests crash on purpose, and QEMU would leave a core file for each.
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))


@pytest.fixture
def cleanup():
    """An ExitStack that is unwound after the test."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def folder(cleanup):
    """A private folder whose path, unlike tmp_path, is short enough for Unix sockets."""
    return Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="farstack-")))


@pytest.fixture
def processes(folder, cleanup):
    return cleanup.enter_context(Processes(folder))


@pytest.fixture
def stubs(folder, processes, cleanup):
    return Stubs(folder, processes, cleanup)


@pytest.fixture
def farstack(folder, processes, cleanup):
    return cleanup.enter_context(Farstack(folder, processes))


@pytest.fixture
def server(farstack):
    """A running `farstack serve`."""
    return farstack.serve()


@pytest.fixture
def capped_server(farstack):
    """A server that fails its test by taking 30 s of processor time or 512 MiB of memory."""
    server = farstack.serve(env={"ASAN_OPTIONS": "quarantine_size_mb=16:hard_rss_limit_mb=512"})
    resource.prlimit(server.process.pid, resource.RLIMIT_CPU, (30, 30))
    yield server
    assert server.process.memory("VmHWM") < 512 << 20


@pytest.fixture
def client(server):
    """A connection to `server`."""
    return server.connect()


@pytest.fixture
def door(folder):
    """A path for `share`."""
    return folder / "gdb.sock"


@pytest.fixture
def crash(farstack, stubs):
    """crash(guest, *arguments) runs it under qemu-user, and gives the thread that faulted."""
    def run(guest, *arguments, options=()):
        stub = stubs.qemu_user(guest, *arguments)
        return farstack.bt(stub, guest, "--continue", *options)["threads"][0]
    return run


@pytest.fixture
def names(processes):
    """A running tests/tools/dump_names, which must end cleanly."""
    tool = Names(processes)
    yield tool
    tool.finish()


@pytest.fixture(params=PROCESSORS)
def processor(request):
    """Runs the test once for each row of the table of processors."""
    return PROCESSORS[request.param]
