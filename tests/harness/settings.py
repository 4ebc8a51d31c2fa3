"""Where things are, and what the environment may change."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
GUESTS = ROOT / "tests" / "guests"
GUEST_CACHE = (ROOT / "build" / "guests").resolve()
FREERTOS = (ROOT / "build" / "freertos").resolve()
KERNELS = Path(os.environ.get("FARSTACK_KERNELS") or ROOT / "build" / "kernels").resolve()
FARSTACK = Path(os.environ.get("FARSTACK") or ROOT / "build" / "farstack").resolve()
TOOLS = FARSTACK.parent / "tests" / "tools"  # built from tests/tools, as FARSTACK was
QEMU_DIR = os.environ.get("FARSTACK_QEMU_DIR", "")
RUNS = int(os.environ.get("FARSTACK_RUNS", 1))  # of the cases that may race

# Seconds after which a wait counts as a hang. No test measures time.
TIMEOUT = float(os.environ.get("FARSTACK_TEST_TIMEOUT", 60))


def qemu(name):
    """The command for one of QEMU's programs."""
    return os.path.join(QEMU_DIR, name)
