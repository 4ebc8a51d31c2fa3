"""Very deep stacks through each interface, and very many."""

import select
import statistics
import time
from pathlib import Path

from harness import FARSTACK, Farstack
from harness.dap import Editor
from harness.large import (CROWD, DEEP, DEEP_MEMORY, MIB, depth_in, send_batch, serve_deep,
                           start_deep)
from harness.races import Race

from .crashes import medians
from .growth import growth_row, peak_memory
from .measure import run_bare, run_command, run_race, stage
from .report import Row, compare, count, duration, size
from .tools import TOOLS

BATCH = 24
BATCH_MEMORY = 64  # MiB, the limit on a batch's results
ANSWER_SECONDS = 0.1
PAGE = 20  # frames, as VS Code asks for them
THREAD_LIMIT = 16_384


def memory_row(measure, mebibytes, limit=DEEP_MEMORY / MIB):
    return compare(measure, {"farstack": mebibytes}, size, limit=limit)


def deep_json(options):
    with stage() as stubs:
        run = run_command(stubs, [FARSTACK, *DEEP.arguments(start_deep(stubs).endpoint), "--json"])
    yield memory_row("peak memory", run.memory if depth_in(run.text) == DEEP.depth else None)
    yield Row("CPU time", duration(run.cpu))
    with stage() as stubs, Farstack(stubs.folder, stubs.processes) as program:
        server = serve_deep(program, stubs)
        run = run_command(stubs, [FARSTACK, "bt", "--socket", server.path, "--json",
                                  "--max-frames", DEEP.depth + 100])
        in_server = peak_memory(server.process)
    yield memory_row("in a server", in_server)
    yield memory_row("in its client", run.memory if depth_in(run.text) == DEEP.depth else None)


def batch(options):
    waits = []
    with stage() as stubs, Farstack(stubs.folder, stubs.processes) as program:
        server = serve_deep(program, stubs)
        greedy, other = server.connect(), server.connect()
        greedy.call("hello")
        send_batch(greedy, BATCH)
        while not select.select([greedy.socket], [], [], 0.005)[0]:
            start = time.monotonic()
            other.call("targets")
            waits.append(time.monotonic() - start)
        assert depth_in(greedy.reader.readline().decode()) >= DEEP.depth
        memory = peak_memory(server.process)
    yield memory_row("peak memory", memory, BATCH_MEMORY)
    yield compare("another's longest wait", {"farstack": max(waits)}, duration,
                  limit=ANSWER_SECONDS)


def crowd(options):
    bare, runs = [], {"farstack": [], "GDB": [run_race(CROWD, TOOLS["GDB"])]}  # 10 s
    for _ in range(options.rounds):
        bare.append(run_bare(CROWD))
        runs["farstack"].append(run_race(CROWD, TOOLS["farstack"]))
    bare = statistics.median(bare)
    yield Row("bare connect and continue", duration(bare))
    yield compare("added time", medians(runs, "seconds", bare), duration, factor=20)
    yield compare("CPU time", medians(runs, "cpu"), duration)
    yield compare("peak memory", medians(runs, "memory"), size, factor=2)


def most_threads(options):
    run = run_race(Race("gdbserver", CROWD.processor, 4, threads=THREAD_LIMIT), TOOLS["farstack"])
    yield Row("whole stacks", count(THREAD_LIMIT) if run else "fails", goal="all", holds=bool(run))
    yield memory_row("peak memory", run and run.memory, None)


def cpu_seconds(process):
    """Of all its threads, in the scheduler's nanoseconds."""
    tasks = Path(f"/proc/{process.pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def page_to(depth):
    with stage() as stubs, Farstack(stubs.folder, stubs.processes) as program:
        with Editor(program) as editor:
            editor.attach(start_deep(stubs), DEEP.guest)
            editor.call("continue", threadId=editor.event("stopped")["threadId"])
            stop = editor.event("stopped")
            before = cpu_seconds(editor.process)
            for start in range(0, depth, PAGE):
                assert editor.stack(stop, startFrame=start, levels=PAGE)[-1]["name"] == "descend"
            return cpu_seconds(editor.process) - before


def paging(options):
    small, large = (min(page_to(depth) for _ in range(options.rounds)) for depth in (2000, 20_000))
    return [growth_row("CPU time", small, large, duration)]


CASES = {
    "large: 200,000 frames as JSON": deep_json,
    f"large: a batch of {BATCH} of those": batch,
    f"large: {CROWD.name}": crowd,
    f"large: gdbserver, {THREAD_LIMIT:,} threads": most_threads,
    "large: an editor pages to frame 2,000, then 20,000": paging,
}
