"""A hung Linux guest with about 64 tasks: every stack with no kernel file, and a profile."""

from harness import FARSTACK
from harness.linux import ARM, Guest
from kernels.stock import PPC64EL

from .measure import median, run_command, stage
from .report import Row, compare, count, duration, size
from .tools import gdb_session

RATE, SECONDS = 200, 5
# As much as GDB can do: the tasks' names, and the stacks of those that run.
LIST_TASKS = """
set $links = init_task.tasks.next
while $links != &init_task.tasks
  print ((struct task_struct *)((char *)$links - (long)&((struct task_struct *)0)->tasks))->comm
  set $links = $links->next
end
thread apply all bt
"""


def look(guest, endpoint):
    return [FARSTACK, "bt", endpoint, "--tasks", "--stay", "--sysroot", guest.root]


def packets(stubs, guest, machine):
    relay = stubs.relay(machine)
    assert "Deadlock" in run_command(stubs, look(guest, relay.endpoint)).text
    return relay.packets


def look_rows(stubs, guest, options):
    machine, vmlinux = guest.start(stubs), guest.kernel.folder / "vmlinux"
    commands = {"farstack": look(guest, machine.endpoint)}
    if vmlinux.exists():
        (stubs.folder / "tasks.gdb").write_text(LIST_TASKS)
        commands["GDB"] = gdb_session(vmlinux, machine.endpoint, "source tasks.gdb", "disconnect")
    runs = {name: [run_command(stubs, command) for _ in range(options.rounds)]
            for name, command in commands.items()}
    assert all("kthreadd" in run.text for each in runs.values() for run in each)
    rows = [compare(measure, {name: median(runs[name], field) for name in runs}, spell, limit=limit)
            for measure, field, spell, limit in [("time", "seconds", duration, 0.5),
                                                 ("peak memory", "memory", size, 40)]]
    rows.append(compare("packets", {"farstack": packets(stubs, guest, machine)}, count, limit=1200))
    machine.qemu.monitor("cont")
    machine.ask("crowd 1000")
    crowded = [run_command(stubs, commands["farstack"]) for _ in range(options.rounds)]
    return rows + [Row("with 1,000 more threads", duration(median(crowded, "seconds")))]


def profile_rows(stubs, guest):
    machine, output = guest.start(stubs), stubs.folder / "profile.folded"
    machine.qemu.monitor("cont")
    for _ in range(2):
        machine.ask("calls")
    run_command(stubs, [FARSTACK, "profile", machine.endpoint, "--sysroot", guest.root, "--rate",
                        str(RATE), "--duration", str(SECONDS), "-o", output])
    lines = [line.rpartition(" ") for line in output.read_text().splitlines()]
    total = sum(int(number) for _, _, number in lines)
    whole = sum(int(number) for stack, _, number in lines
                if "cut short" not in stack and "guess" not in stack) / total
    rate = total / 2 / SECONDS
    return [Row("profile: samples a second", f"{rate:.0f} of {RATE}", goal="≥ 95%",
                holds=rate >= 0.95 * RATE),
            Row("profile: whole stacks", f"{whole:.1%}", goal="≥ 95%", holds=whole >= 0.95)]


def case(kernel):
    def rows(options):
        if not (kernel.folder / "image").exists():
            return [Row("not measured", "", "`make test-kernels` fetches it")]
        guest = Guest(kernel)
        with stage() as stubs:
            found = look_rows(stubs, guest, options)
        with stage() as stubs:
            return found + profile_rows(stubs, guest)
    return rows


CASES = {f"Linux guest, {kernel.name}": case(kernel) for kernel in (ARM, PPC64EL)}
