"""Endpoints as farstack spells them, and a listener that serves them from threads."""

import contextlib
import os
import socket
import threading

from .processes import wait_for
from .settings import TIMEOUT


def socket_path(folder):
    return folder / f"{os.urandom(4).hex()}.sock"


def without_delay(link):
    if link.family != socket.AF_UNIX:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return link


def try_connect(endpoint):
    """A socket connected to unix:PATH or HOST:PORT, or None if nothing listens there."""
    host, _, rest = endpoint.partition(":")
    link = socket.socket(socket.AF_UNIX if host == "unix" else socket.AF_INET)
    if link.connect_ex(rest if host == "unix" else (host, int(rest))) == 0:
        return without_delay(link)
    link.close()
    return None


def connect(endpoint):
    return wait_for(lambda: try_connect(endpoint), f"{endpoint} to listen")


def shut(link):
    """Ends a connection in a way that wakes the threads which read it."""
    with contextlib.suppress(OSError):
        link.shutdown(socket.SHUT_RDWR)


class Listener(contextlib.AbstractContextManager):
    """Calls serve(link) in a thread for each connection. What that raises fails the test."""

    def __init__(self, folder, tcp=False):
        self.socket = socket.socket(socket.AF_INET if tcp else socket.AF_UNIX)
        self.socket.bind(("127.0.0.1", 0) if tcp else str(socket_path(folder)))
        self.socket.listen()
        address = self.socket.getsockname()
        self.endpoint = "%s:%d" % address if tcp else f"unix:{address}"
        self.links = []
        self.threads = []
        self.failures = []

    def serve(self, link):
        raise NotImplementedError

    def hang_up(self):
        for link in self.links:
            shut(link)

    def spawn(self, function, *arguments):
        def run():
            try:
                function(*arguments)
            except ConnectionError:
                pass
            except Exception as failure:
                self.failures.append(failure)
                self.hang_up()

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        self.threads.append(thread)

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                link = without_delay(self.socket.accept()[0])
                self.links.append(link)
                self.spawn(self.serve, link)

    def __enter__(self):
        self.spawn(self.accept)
        return self

    def __exit__(self, *exception):
        shut(self.socket)
        for thread in self.threads:
            self.hang_up()
            thread.join(TIMEOUT)
        for link in [self.socket, *self.links]:
            link.close()
        if self.failures:
            raise self.failures[0]
