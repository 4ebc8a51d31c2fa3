"""A pseudo-terminal in front of a stub, as slow and as unreliable as a serial line."""

import contextlib
import os
import select
import termios
import threading
import time
import tty

from .sockets import connect

BITS_PER_BYTE = 10


class SerialLine(contextlib.AbstractContextManager):
    """`disturb(is_request, data)` gives the bytes that arrive. If the terminal is set to another
    rate than `baud`, only nonsense gets through."""

    def __init__(self, stub, baud=115200, disturb=None):
        self.baud = baud
        self.disturb = disturb or (lambda is_request, data: data)
        self.link = connect(stub.endpoint)
        self.master, self.terminal = os.openpty()
        tty.setraw(self.terminal)
        self.endpoint = os.ttyname(self.terminal)
        self.open = True
        self.thread = threading.Thread(target=self.pump, daemon=True)

    def carry(self, is_request, data):
        time.sleep(len(data) * BITS_PER_BYTE / self.baud)
        if termios.tcgetattr(self.terminal)[5] != getattr(termios, f"B{self.baud}"):
            return bytes(byte | 0x80 for byte in data[::2])
        return self.disturb(is_request, data)

    def pump(self):
        with contextlib.suppress(ConnectionError):
            while self.open:
                ready = select.select([self.master, self.link], [], [], 0.05)[0]
                if self.master in ready:
                    self.link.sendall(self.carry(True, os.read(self.master, 64)))
                if self.link in ready:
                    if not (data := self.link.recv(64)):
                        return
                    os.write(self.master, self.carry(False, data))

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *exception):
        self.open = False
        self.thread.join()
        self.link.close()
        os.close(self.master)
        os.close(self.terminal)
