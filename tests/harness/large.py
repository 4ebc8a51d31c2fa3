"""Stacks that are very deep or very many, and what they may cost."""

from .processors import HOST
from .races import AARCH64, Race

MIB = 1 << 20
DEEP = Race("qemu-user", AARCH64, 200_000)
DEEP_MEMORY = 48 * MIB  # for a command, for a server, and for its client
CROWD = Race("gdbserver", HOST, 20, threads=3000)


def start_deep(stubs, race=DEEP):
    return stubs.qemu_user(race.guest, race.depth, options=("-s", "64M"))


def serve_deep(farstack, stubs, race=DEEP):
    """A server whose one target has stopped at its fault."""
    server = farstack.serve()
    client = server.connect()
    client.attach(start_deep(stubs, race), race.guest)
    client.call("resume", wait=True)
    return server


def depth_in(text):
    """Of JSON, which would take Python long to parse."""
    return text.count('"function":"descend"')


def send_batch(client, count, race=DEEP):
    client.write([{"jsonrpc": "2.0", "id": number, "method": "backtrace",
                   "params": {"maxFrames": race.depth + 100}} for number in range(count)])
