"""What the integration tests are written with. docs/testing.md shows how."""

from .command import Farstack
from .guests import Guest, build, build_bare
from .packets import encode
from .processes import Processes, wait_for
from .processors import BOARDS, FREESTANDING, HOST, PROCESSORS
from .rpc import Client, RpcError
from .scripted import HangUp
from .settings import FARSTACK, GUESTS, ROOT, TIMEOUT, TOOLS
from .stacks import chain, functions, to_main
from .stubs import Stubs

__all__ = [
    "BOARDS", "Client", "FARSTACK", "FREESTANDING", "Farstack", "GUESTS", "Guest", "HOST", "HangUp",
    "PROCESSORS",
    "Processes", "ROOT", "RpcError", "Stubs", "TIMEOUT", "TOOLS", "build", "build_bare", "chain",
    "encode", "functions", "to_main", "wait_for",
]
