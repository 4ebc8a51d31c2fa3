"""Just enough of the remote protocol's framing to watch it and to play a stub."""

import re

# A packet or a notification, or else one byte outside any: an acknowledgement, 0x03 or noise.
TOKEN = re.compile(rb"[$%][^#]*#..|[^$%]", re.S)


def encode(text):
    """The bytes of the packet that holds `text`, which must already be escaped."""
    data = text.encode("latin-1")
    return b"$%s#%02x" % (data, sum(data) % 256)


def body(token):
    """The text inside a packet, or None if the token is not one."""
    return token[1:-3].decode("latin-1") if token.startswith(b"$") else None


def read_tokens(link):
    """Yields a list of whole tokens for each read, until the connection ends."""
    pending = b""
    while data := link.recv(1 << 16):
        pending += data
        tokens, position = [], 0
        while match := TOKEN.match(pending, position):
            tokens.append(match[0])
            position = match.end()
        pending = pending[position:]
        yield tokens
