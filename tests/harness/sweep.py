"""Reruns a scenario many times, each with one fault, and reports all the runs that went wrong."""

import contextlib
import os
import tempfile
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from .command import Farstack
from .processes import Processes
from .stubs import Stubs

WANTED = os.environ.get("FARSTACK_SWEEP")


@dataclass
class Rig:
    """The fixtures of one run."""

    folder: Path
    processes: Processes
    stubs: Stubs
    farstack: Farstack
    cleanup: contextlib.ExitStack


@contextlib.contextmanager
def new_rig():
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="farstack-")))
        processes = cleanup.enter_context(Processes(folder, quiet=True))
        farstack = cleanup.enter_context(Farstack(folder, processes))
        yield Rig(folder, processes, Stubs(folder, processes, cleanup), farstack, cleanup)


def sample(cases, count):
    """`count` of the cases, evenly spaced, unless FARSTACK_SWEEP asks for another number."""
    wanted = WANTED or count
    count = len(cases) if wanted == "all" else min(int(wanted), len(cases))
    return [cases[(2 * index + 1) * len(cases) // (2 * count)] for index in range(count)]


def sweep(run, cases, overlap=1):
    """Calls run(rig, case) for each case, `overlap` at a time."""
    def attempt(case):
        logs = []
        try:
            with new_rig() as rig:
                try:
                    run(rig, case)
                finally:
                    logs = [log.read_text(errors="replace") for log in rig.folder.glob("*.log")]
        except Exception:
            parts = [str(case), traceback.format_exc(limit=-3), *filter(None, logs)]
            return "\n".join(part[:3000] for part in parts)

    with ThreadPoolExecutor(overlap) as pool:
        failures = list(filter(None, pool.map(attempt, cases)))
    summary = f"{len(failures)} of {len(cases)} runs went wrong"
    print(summary)
    if failures or not cases:
        pytest.fail("\n=== ".join([summary, *failures]), pytrace=False)
