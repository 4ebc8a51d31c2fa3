"""Values, snapshots and an editor's steps, where there are many threads or many units."""

from harness import FARSTACK, HOST, Farstack, build
from harness.cores import host_core
from harness.dap import Editor

from . import ceph
from .crashes import medians
from .growth import growth_row
from .large import cpu_seconds
from .measure import run_command, stage
from .report import Row, compare, duration, size
from .tools import gdb_session

DEPTH, THREADS = 20, 3000
STEPS = 20
PLACE = ("global_init.cc", 200)


def threads(options):
    guest = build("race.c", HOST)
    with stage() as stubs:
        few, many = (host_core(stubs.folder, guest, str(DEPTH), str(count))
                     for count in (THREADS // 10, THREADS))

        def ours(core, *more):
            return min((run_command(stubs, [FARSTACK, "bt", core, guest, *more])
                        for _ in range(min(options.rounds, 3))), key=lambda run: run.cpu)

        runs = {"farstack": [ours(many, "--locals")],
                "GDB": [run_command(stubs, [
                    "gdb-multiarch", "-nx", "-batch", "-iex", "set debuginfod enabled off", guest,
                    many, "-ex", "thread apply all bt full"])]}
        assert all(run.text.count(" locals = {") == THREADS * DEPTH for run, in runs.values())
        growth = [growth_row(f"{more[0]}: from a tenth", ours(few, *more).cpu,
                             ours(many, *more).cpu, duration)
                  for more in (["--locals"], ["--save", stubs.folder / "saved"])]
    return [compare("--locals: CPU time", medians(runs, "cpu"), duration, factor=10),
            compare("--locals: peak memory", medians(runs, "memory"), size), *growth]


def step_in_editor(steps):
    """The CPU time to the breakpoint, and that of the steps, with the locals after each."""
    with stage() as stubs, Farstack(stubs.folder, stubs.processes) as program:
        with Editor(program) as editor:
            editor.call("attach", endpoint=ceph.start(stubs).endpoint, elf=[ceph.PROGRAM],
                        debugDirs=[ceph.DEBUG])
            editor.break_at_lines(*PLACE)
            editor.call("configurationDone")
            stop, times = editor.event("stopped"), []
            for command in ["continue"] + ["next"] * steps:
                stop = editor.resume(command, threadId=stop["threadId"])
                editor.children(editor.scopes(editor.stack(stop, levels=20)[0])["Locals"])
                times.append(cpu_seconds(editor.process))
            editor.call("disconnect")
    return times[0], times[-1] - times[0]


def step_in_gdb(steps):
    look = ["bt 20", "info locals"]
    with stage() as stubs:
        command = gdb_session(ceph.PROGRAM, ceph.start(stubs).endpoint, "break %s:%d" % PLACE,
                              "continue", *look, *["next", *look] * steps)
        return run_command(stubs, [*command, "-iex", f"set debug-file-directory {ceph.DEBUG}"]).cpu


def editor_rows(options):
    if not ceph.PROGRAM.exists():
        return [Row("not measured", "", "`tests/bench/fetch-ceph build/ceph` fetches it")]
    first, steps = step_in_editor(STEPS)
    return [compare("CPU time", {"farstack": first + steps, "GDB": step_in_gdb(STEPS)}, duration),
            compare("of that, a step", {"farstack": steps / STEPS}, duration, limit=0.02)]


CASES = {f"core file, {THREADS:,} threads": threads,
         f"an editor takes {STEPS} steps in ceph-osd": editor_rows}
