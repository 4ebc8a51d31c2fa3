"""A Linux guest with no kernel file. The truth is its own /proc. `make test-kernels` runs these
tests on more kernels."""

import mmap
import re
import signal

import pytest

from harness import build, wait_for
from harness.debuggers import RawDebugger
from harness.linux import ARM, Guest, mode_of_stub

STATES = {"S": "sleeping", "D": "uninterruptible", "I": "idle", "Z": "zombie", "P": "parked"}


@pytest.fixture(scope="module")
def kernel():
    return ARM


@pytest.fixture(scope="module")
def guest(kernel):
    return Guest(kernel)


@pytest.fixture
def machine(guest, stubs):
    return guest.start(stubs)


@pytest.fixture
def look(farstack, guest):
    """look(endpoint, options...) is `bt --json`, and leaves the machine paused."""
    def run(endpoint, *options):
        return farstack.run("bt", endpoint, "--stay", "--json", "--sysroot", guest.root,
                            *options).json
    return run


def by_task(result):
    return {thread["task"]["id"]: thread for thread in result["threads"] if thread["task"]["id"]}


def physical(thread):
    return [frame for frame in thread["frames"] if frame["kind"] not in ("inline", "tailCall")]


def kernel_part(thread):
    frames = physical(thread)
    kinds = [frame["kind"] for frame in frames]
    return frames[:kinds.index("exception")] if "exception" in kinds else frames


def own_part(thread):
    return [(frame["function"], frame["line"]) for frame in thread["frames"]
            if frame.get("module") == "hang" and "line" in frame]


def is_whole(thread):
    return thread["end"]["reason"] == "outermost" and not any(
        frame.get("guess") for frame in thread["frames"])


def stacks(result):
    return {thread["id"]: ([frame["pc"] for frame in thread["frames"]], thread["end"],
                           thread["task"]) for thread in result["threads"]}


def assert_agrees(frames, trace, hidden):
    """/proc leaves the scheduler out, and on PowerPC may begin with a stale address. ARM's traces
    name only callers."""
    ours = [(frame["symbol"], frame["offset"]) for frame in frames
            if not any(start <= int(frame["pc"], 16) < end for start, end in hidden)]
    if ours[-1][1] == 0:  # a label, of which a kernel may have several or name the one before
        ours[-1] = trace[-1]
    assert ours in (trace, trace[1:]) if hidden else ours[1:] == trace


def test_tasks_and_their_kernel_stacks_are_those_of_proc(look, guest, machine):
    result = look(machine.endpoint, "--tasks")
    found, before, after = by_task(result), guest.before.tasks, guest.after.tasks
    assert result["warnings"] == [] and "log" not in result
    assert before.keys() & after.keys() <= found.keys()
    assert all(number in before or max(before) < number for number in found)
    resting = {number: task for number, task in before.items()
               if task == after.get(number) and task.state != "R"}
    assert len(resting) >= 15
    for number, task in resting.items():
        thread = found[number]
        # /proc shows more of a kernel thread's name than the task holds.
        name = thread["task"]["name"]
        assert task.name.startswith(name) or task.name.startswith("kworker") and "kworker" in name
        assert thread["task"].get("process", number) == task.process
        # One that has been woken has not run yet.
        assert thread["task"]["state"] in (STATES[task.state], "ready", "running")
        if task.state == "Z":
            assert thread["frames"] == [] and "exited" in thread["end"]["message"]
        elif "cpu" not in thread["task"]:
            assert is_whole(thread), thread
            assert_agrees(kernel_part(thread), task.stack, guest.before.hidden)


def test_stacks_lead_through_the_system_call_to_main(look, guest, machine):
    found = by_task(look(machine.endpoint, "--tasks"))
    program = guest.kernel.program
    expected = {
        "deadlock": program.chain("deadlock", "main.deadlock"),
        "left": program.chain("take_both", "contend"),
        "terminal": program.chain("read_terminal", "main.terminal"),
        "handler": program.chain("rest", "main.handler"),
        "aged": program.chain("rest", "main.rest"),
    }
    for name, chain in expected.items():
        assert guest.tasks_named(name)
        for number in guest.tasks_named(name):
            assert own_part(found[number]) == chain
            assert is_whole(found[number])
            assert found[number]["frames"][len(kernel_part(found[number]))]["cause"]["name"] == \
                "system call"
    for number in guest.tasks_named("busybox"):
        assert is_whole(found[number]) and found[number]["frames"][-1]["module"] == "busybox"
    for number in guest.tasks_named("kpktgend_0"):
        assert "cpu" in found[number]["task"] or ("pktgen_thread_worker", "pktgen.ko") in [
            (frame["function"], frame["module"]) for frame in found[number]["frames"]]


def test_deadlocks_and_owners_are_named(farstack, look, guest, machine):
    result = look(machine.endpoint, "--tasks")
    found = by_task(result)
    pairs = list(zip(guest.tasks_named("left"), guest.tasks_named("right")))
    assert len(pairs) == 2, "the second is in a namespace, where its threads have other ids"
    assert sorted(map(sorted, result["deadlocks"])) == [
        [found[left]["id"], found[right]["id"]] for left, right in pairs]
    for left, _ in pairs:
        wait = found[guest.before.tasks[left].process]["task"]["waitsOn"]
        assert (wait["kind"], wait["holder"]) == ("join", found[left]["id"])

    waiter, holder = sorted((found[number] for number in guest.tasks_named("terminal")),
                            key=lambda thread: "waitsOn" not in thread["task"])
    assert waiter["task"]["waitsOn"]["kind"] == "kernel mutex"
    assert waiter["task"]["waitsOn"]["holder"] == holder["id"]
    assert sum("waitsOn" in thread["task"] for thread in result["threads"]) == 7

    text = farstack.run("bt", machine.endpoint, "--stay", "--tasks", "--sysroot", guest.root).stdout
    assert text.startswith("Deadlock:\n") and "kthreadd" in text and " in kthreadd+" not in text


def test_mappings_are_those_of_proc(client, guest, machine):
    client.call("attach", endpoint=machine.endpoint, sysroot=str(guest.root))
    for name in ("deadlock", "handler"):
        [number] = guest.tasks_named(name)
        expected = {path: start for start, _, offset, path in reversed(guest.before.maps[number])
                    if path.startswith("/") and offset == 0}
        modules = client.call("modules", process=name)["modules"]
        assert {"/" + module["path"].partition("/root/")[2].rpartition("/root/")[2]:
                int(module["start"], 16) for module in modules if "path" in module} == expected
    assert "/run/hang" in expected, "on a mount of its own"


def test_one_process_alone_and_its_values(look, guest, machine):
    result = look(machine.endpoint, "--process", "deadlock", "--args")
    assert [thread["name"] for thread in result["threads"]] == ["deadlock", "left", "right"]
    assert len(result["deadlocks"]) == 1
    firsts = [frame["arguments"][0].get("value") for thread in result["threads"]
              for frame in thread["frames"] if frame.get("function") == "take_both"]
    assert len(firsts) == 2 and all(value in (None, str(i)) for i, value in enumerate(firsts))


def test_a_process_answers_to_its_whole_name_and_a_kernel_thread_to_its_id(look, machine):
    machine.qemu.monitor("cont")
    machine.ask("longer-than-the-kernel-keeps")
    for process, name in ("longer-than-the-kernel-keeps", "longer-than-the"), ("2", "kthreadd"):
        threads = look(machine.endpoint, "--process", process)["threads"]
        assert [thread["name"] for thread in threads] == [name]


def test_a_whole_look_stays_within_its_budget(client, stubs, guest, machine):
    relay = stubs.relay(machine)
    client.call("attach", endpoint=relay.endpoint, sysroot=str(guest.root))
    client.call("backtrace", tasks=True)
    first = relay.packets
    assert first <= guest.kernel.packets
    client.call("resume")
    client.call("interrupt")
    client.call("backtrace", tasks=True)
    assert relay.packets - first <= first / 2


def test_a_dump_and_a_snapshot_give_the_same(look, guest, machine, folder):
    live = look(machine.endpoint, "--tasks", "--save", folder / "snapshot")
    assert stacks(look(folder / "snapshot", "--tasks")) == stacks(live)
    assert (folder / "snapshot").stat().st_size < 10 << 20
    machine.qemu.monitor(f"dump-guest-memory {folder}/dump")
    dumped = look(folder / "dump", "--tasks", "--save", folder / "second")
    assert dumped["deadlocks"] == live["deadlocks"]
    assert stacks(look(folder / "second", "--tasks")) == stacks(dumped)
    # A dump lacks the registers that lead a CPU out of a vector.
    for result in (live, dumped):
        result["threads"] = [thread for thread in result["threads"] if "cpu" not in thread["task"]]
    assert stacks(dumped) == stacks(live)


def test_every_processor_in_user_space(farstack, guest, machine):
    machine.qemu.monitor("cont")
    for _ in range(2):
        machine.ask("spin")

    def spinning():
        result = farstack.run("bt", machine.endpoint, "--json", "--sysroot", guest.root).json
        threads = result["threads"]
        return all(thread["frames"][0].get("function") == "spin" for thread in threads) and threads

    for thread in wait_for(spinning, "all processors to spin"):
        assert thread["task"]["name"] == "spin" and is_whole(thread)
        assert [function for function, _ in own_part(thread)] == ["spin", "main"]


def test_a_page_that_is_not_present_ends_the_stack(farstack, guest, machine):
    machine.qemu.monitor("cont")
    machine.ask("forgetful")

    def asleep():
        [thread] = farstack.run("bt", machine.endpoint, "--json", "--sysroot", guest.root,
                                "--process", "forgetful").json["threads"]
        return any(frame.get("function", "").endswith("pause") for frame in thread["frames"]) and \
            thread["task"]["state"] == "sleeping" and thread

    thread = wait_for(asleep, "the process to sleep")
    # Some processors keep a return address at the low end of its frame.
    assert [function for function, _ in own_part(thread)] in (["rest", "forget"],
                                                              ["rest", "forget", "main"])
    assert thread["end"]["reason"] == "unreadable" and "not present" in thread["end"]["message"]


def test_a_process_that_hangs_as_it_exits_is_no_idle_kernel_thread(farstack, machine):
    machine.qemu.monitor("cont")
    machine.ask("hinderer")

    def hanging():
        result = farstack.run("bt", machine.endpoint, "--json", "--process", "leaver", status=None)
        return result.stdout and [
            thread["task"] for thread in result.json["threads"]
            if thread["task"]["state"] in ("sleeping", "idle")
            and "zap_pid_ns_processes" in [frame.get("function") for frame in thread["frames"]]]

    [task] = wait_for(hanging, "the process to exit")
    assert task["process"] == task["id"] and "idle" not in task


def test_a_program_that_is_being_replaced_gets_no_frames(client, guest, machine):
    client.call("attach", endpoint=machine.endpoint, sysroot=str(guest.root))
    machine.type("aged")
    local_entry = "+8" if guest.kernel.board.processor.arch == "ppc64le" else ""
    client.call("resume", until=f"finalize_exec{local_entry}", wait=True)
    thread = client.call("backtrace")["threads"][0]
    assert thread["frames"][0]["function"] == "finalize_exec"
    assert thread["frames"][-1]["kind"] == "exception" and "exec" in thread["end"]["message"]


def test_the_log_is_shown_after_a_panic(farstack, machine):
    machine.qemu.monitor("cont")
    machine.type("sysrq c")
    wait_for(lambda: re.search(r"end Kernel panic.*\n", machine.process.output()), "the panic")
    result = farstack.run("bt", machine.endpoint, "--json", "--stay").json
    printed, shown = (re.findall(r"Kernel panic.*\S", text)
                      for text in (machine.process.output(), "\n".join(result["log"])))
    assert shown == printed
    assert farstack.run("bt", machine.endpoint, "--stay").stdout.startswith("The kernel's last")


def test_a_profile_leads_from_main_through_the_kernel(client, guest, machine):
    machine.qemu.monitor("cont")
    machine.ask("calls")
    client.call("attach", endpoint=machine.endpoint, sysroot=str(guest.root))
    client.call("resume")

    def in_read():
        result = client.call("profile", durationMs=300, rate=100)
        named = [[result["frames"][index]["name"] for index in stack["frames"]]
                 for stack in result["stacks"]]
        # A CPU that is just changing tasks gives a stack that says it is cut short.
        return [stack for stack in named
                if "read_zero" in stack and not any("cut short" in name for name in stack)]

    for stack in wait_for(in_read, "a sample in the system call"):
        assert stack[0] == "calls"
        assert stack.index("main") < stack.index("call_kernel") < stack.index("read_zero")


def test_another_build_in_the_sysroot_is_refused(farstack, guest, machine, folder):
    build("linux/hang.c", guest.kernel.board.processor, "-pthread", "-O0").copy(folder / "bin")
    result = farstack.run("bt", machine.endpoint, "--json", "--stay", "--process", "deadlock",
                          "--sysroot", folder).json
    assert any(warning["kind"] == "mismatch" and "bin/hang" in warning["message"]
               for warning in result["warnings"])
    assert not any(own_part(thread) for thread in result["threads"])


def test_a_smashed_task_is_left_out(look, guest, machine, folder):
    """Its name tells where it is."""
    whole = by_task(look(machine.endpoint, "--tasks"))
    machine.qemu.monitor(f"dump-guest-memory {folder}/dump")
    (folder / "dump").chmod(0o600)
    with open(folder / "dump", "r+b") as dump, mmap.mmap(dump.fileno(), 0) as memory:
        at = 0
        while (at := memory.find(b"aged\0", at + 1)) >= 0:
            # Old kernels leave the end of an earlier name, and there is a khugepaged.
            if re.fullmatch(rb"[^a-z]aged\0[!-~\0]{11}", memory[at - 1:at + 16]):
                memory[at:at + 16] = b"A" * 16
    result = look(folder / "dump", "--tasks")
    assert whole.keys() - by_task(result).keys() == set(guest.tasks_named("aged"))
    assert [warning["kind"] for warning in result["warnings"]] == ["badTask"]


def test_a_guest_that_has_not_booted_has_no_tasks(farstack, stubs, guest):
    stub = guest.kernel.start(stubs, guest.folder / "initrd", "-S")
    relay = stubs.relay(stub)
    result = farstack.run("bt", relay.endpoint, "--tasks", "--json", "--stay").json
    assert [warning["kind"] for warning in result["warnings"]] == ["noTasks"]
    assert all(thread["frames"] and "task" not in thread for thread in result["threads"])
    assert "PhyMemMode:1" not in relay.transcript()


def test_physical_mode_is_put_back(farstack, stubs, look, machine):
    look(machine.endpoint)
    assert mode_of_stub(machine.endpoint) == "0"

    commands = []

    def interrupt(packet):
        if packet.text == "Qqemu.PhyMemMode:1" and relay.requests.count(packet.text) == 1:
            wait_for(lambda: commands, "the command")[0].send_signal(signal.SIGINT)

    relay = stubs.relay(machine, interrupt)
    commands.append(farstack.start("bt", relay.endpoint, "--tasks", "--stay"))
    commands[0].status()
    assert "Qqemu.PhyMemMode:1" in relay.requests
    assert mode_of_stub(machine.endpoint) == "0"

    mode_of_stub(machine.endpoint, then="1")
    assert [warning["kind"] for warning in look(machine.endpoint)["warnings"]] == ["physicalMode"]
    assert mode_of_stub(machine.endpoint) == "0"


def test_a_sharing_debugger_keeps_its_own_mode(client, machine, door):
    client.call("attach", endpoint=machine.endpoint, share=str(door))
    debugger = RawDebugger(f"unix:{door}")
    for mode in "010":
        assert debugger.ask(f"Qqemu.PhyMemMode:{mode}") == "OK"
        debugger.ask("m0,4")
        assert "task" in client.call("backtrace", tasks=mode == "1")["threads"][0]
        assert debugger.ask("qqemu.PhyMemMode") == mode
