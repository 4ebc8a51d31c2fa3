"""The tasks of real FreeRTOS. What each must be doing comes from guests/rtos/stories.c."""

import os
import random
import struct

import pytest

from harness import chain, probes, wait_for
from harness.rtos import (PORTS, build_freertos, by_task, functions, is_whole, kinds,
                          read_word, tell, without_dwarf)
from harness.snapshot import freeze

STACKS = {
    "left": ("take_both", "left"),
    "right": ("take_both", "right"),
    "reader": ("receive", "reader"),
    "patient": ("patient",),
    "sleeper": ("nap", "sleeper"),
    "notified": ("notified",),
    "flagged": ("flagged",),
    "paused": ("paused",),
    "spinner": ("spinner",),
    "director": ("director",),
}
WAITERS = list(STACKS)[:8]
# The state, the priority, and what it waits on.
FACTS = {
    "left": ("blocked", 2, "mutex"),
    "right": ("blocked", 2, "mutex"),
    "reader": ("blocked", 2, "queue"),
    "patient": ("blocked", 2, "semaphore"),
    "sleeper": ("blocked", 2, None),
    "notified": ("blocked", 2, "notification"),
    "flagged": ("blocked", 2, "event group"),
    "paused": ("suspended", 2, None),
    "spinner": ("ready", 1, None),
    "unborn": ("ready", 1, None),
    "director": ("running", 3, None),
    "IDLE": ("ready", 0, None),
}
VTOR = 0xe000ed08
KERNEL_CALLS = {"left": "xQueueGenericReceive", "flagged": "xEventGroupWaitBits"}


def check_still(result, guest, has_lines=True):
    tasks = by_task(result)
    assert len(result["threads"]) == len(FACTS)
    assert {name: (thread["task"]["state"], thread["task"]["priority"],
                   thread["task"].get("waitsOn", {}).get("kind"))
            for name, thread in tasks.items()} == FACTS
    assert [name for name, thread in tasks.items() if not is_whole(thread)] == []
    for name, marks in STACKS.items():
        found = chain(tasks[name], last=name)[-len(marks):]
        assert found == (guest.chain(*marks) if has_lines else [(mark, None) for mark in marks])
        assert len(functions(tasks[name])) - functions(tasks[name]).index(name) <= 2
    assert all(call in functions(tasks[name]) for name, call in KERNEL_CALLS.items())
    assert functions(tasks["unborn"])[0] == "unborn"
    assert "prvIdleTask" in functions(tasks["IDLE"])

    left, right = tasks["left"], tasks["right"]
    assert [sorted(circle) for circle in result["deadlocks"]] == [sorted([left["id"], right["id"]])]
    assert left["task"]["waitsOn"]["holder"] == right["id"]
    assert right["task"]["waitsOn"]["holder"] == left["id"]
    assert right["task"]["waitsOn"]["name"] == "knife"
    assert tasks["patient"]["task"]["waitsOn"]["timesOut"]
    assert result["threads"][0] is tasks["director"]
    assert all(0 < thread["id"] < 2**31 for thread in result["threads"])
    assert result["warnings"] == []
    return tasks


def unused_by_kernel(machine, guest, word):
    start = guest.symbol("unused_words")
    return {name: word * read_word(machine, start + 4 * i) for i, name in enumerate(WAITERS)}


@pytest.mark.parametrize("port", PORTS)
def test_every_task_with_dwarf_and_with_symbols_alone(farstack, stubs, folder, port):
    guest = build_freertos(port)
    machine = tell(stubs, guest, port, "still")
    word = 8 if port == "rv64" else 4
    for file in guest, without_dwarf(guest, folder):
        tasks = check_still(farstack.bt(machine, file, "--tasks"), guest, has_lines=file is guest)
        assert {thread["task"]["stack"]["size"] for thread in tasks.values()} == {256 * word}
        # The kernel also counts the saved registers that were never written.
        for name, unused in unused_by_kernel(machine, guest, word).items():
            assert unused - 32 <= tasks[name]["task"]["stack"]["unused"] <= unused


@pytest.mark.parametrize("flags, compiler", [(["-O0"], "gcc"), (["-Os", "-fuse-ld=lld"], "clang")])
def test_other_builds(farstack, stubs, flags, compiler):
    guest = build_freertos("m4-mpu", *flags, compiler=compiler)
    check_still(farstack.bt(tell(stubs, guest, "m4-mpu", "still"), guest, "--tasks"), guest)


@pytest.mark.parametrize("port", ["m3", "m4-floating", "rv32"])
def test_a_wild_store_is_laid_to_the_right_task(farstack, stubs, folder, port):
    guest = build_freertos(port)
    machine = tell(stubs, guest, port, "wild store")
    for file, options in (guest, []), (without_dwarf(guest, folder), []), (guest, ["--tasks"]):
        thread = farstack.bt(machine, file, *options)["threads"][0]
        assert thread["task"]["name"] == "culprit"
        assert is_whole(thread), thread
        beyond = [frame["kind"] for frame in thread["frames"]].index("exception") + 1
        assert functions(thread)[beyond:beyond + 2] == ["store", "culprit"]
    assert chain(thread)[beyond:beyond + 2] == guest.chain("store", "culprit")


@pytest.mark.parametrize("port", ["m3", "m4-mpu", "a15", "rv32"])
def test_an_overflow_names_its_task_and_doubts_its_neighbour(farstack, stubs, folder, port):
    guest = build_freertos(port)
    machine = tell(stubs, guest, port, "overflow")
    for file in guest, without_dwarf(guest, folder):
        result = farstack.bt(machine, file, "--tasks")
        tasks = by_task(result)
        assert [thread["task"]["name"] for thread in result["threads"]
                if thread["task"].get("stack", {}).get("overflowed")] == ["glutton"]
        assert "glutton" in functions(tasks["glutton"]) and is_whole(tasks["glutton"])
        assert tasks["glutton"]["task"]["stack"]["unused"] == 0
        assert is_whole(tasks["patient"])
        [victim] = [thread for thread in result["threads"]
                    if thread["task"].get("name") not in ("glutton", "patient", "IDLE")]
        assert victim["task"].get("name") in ("sleeper", None)
        assert all(frame.get("guess") for frame in victim["frames"])
        assert kinds(result) & {"stackOverflow", "damagedTasks"}
    assert farstack.run("bt", machine.endpoint, guest).stdout.startswith(
        'Stack overflow in thread 1 "glutton"\n')


def test_a_stack_limit_names_the_task_and_doubts_no_other(farstack, stubs):
    guest = build_freertos("m33-trustzone")
    tasks = by_task(farstack.bt(tell(stubs, guest, "m33-trustzone", "overflow"), guest, "--tasks"))
    glutton = tasks.pop("glutton")
    assert glutton["task"]["stack"]["overflowed"]
    assert "STKOF" in glutton["frames"][-1]["cause"]["message"]
    assert len(tasks) == 3 and all(map(is_whole, tasks.values()))


@pytest.fixture
def guest():
    return build_freertos("m3")


def test_a_scheduler_that_has_not_started(farstack, stubs, guest):
    result = farstack.bt(tell(stubs, guest, "m3", "unstarted"), guest, "--tasks")
    processor, *tasks = result["threads"]
    assert "task" not in processor and functions(processor)[:2] == ["park", "main"]
    assert {functions(thread)[0] for thread in tasks} == set(STACKS)
    assert {thread["task"]["state"] for thread in tasks} == {"ready"}
    assert kinds(result) == {"schedulerNotStarted"}


def test_a_machine_at_reset(farstack, stubs, guest):
    result = farstack.bt(stubs.qemu_system(guest, PORTS["m3"].board, "-S"), guest, "--tasks")
    assert len(result["threads"]) == 1 and "schedulerNotStarted" in kinds(result)


def test_what_a_reset_has_left_in_ram_is_not_taken_to_run(farstack, stubs, guest):
    """QEMU's own reset would load the file again."""
    top = guest.symbol("main_stack_top")
    state = freeze(stubs, tell(stubs, guest, "m3", "still"), 0x4000, top)
    state.registers.update(pc=guest.symbol("reset_handler") & ~1, lr=0xffffffff, xpsr=1 << 24,
                           sp=top, msp=top, psp=0)
    [processor] = farstack.bt(stubs.scripted(probes.pyocd(state)), guest)["threads"]
    assert "task" not in processor and functions(processor) == ["reset_handler"]
    result = farstack.bt(stubs.scripted(probes.black_magic(state)), guest, "--tasks")
    tasks = by_task(result)
    assert "schedulerNotStarted" in kinds(result) and tasks["director"]["frames"] == []
    assert "take_both" in functions(tasks["left"]) and not any(map(is_whole, tasks.values()))


@pytest.mark.parametrize("story", ["smashed", "cyclic"])
def test_a_damaged_list_gives_the_other_tasks(farstack, stubs, folder, guest, story):
    link = stubs.relay(tell(stubs, guest, "m3", story))
    for file in guest, without_dwarf(guest, folder):
        result = farstack.bt(link, file, "--tasks")
        tasks = by_task(result)
        assert set(tasks) == set(FACTS) - ({"notified"} if story == "smashed" else set())
        assert all(is_whole(thread) for thread in tasks.values())
        assert len(result["threads"]) == len(FACTS) and len(result["deadlocks"]) == 1
        assert kinds(result) == {"damagedTasks"}
    ram = guest.symbol("story") & ~0xfffff
    assert {address for address, _ in link.reads
            if address >= 0x10000 and address & ~0xfffff != ram} <= {VTOR}


def test_no_kernel_and_no_file_are_said(farstack, stubs, guest):
    result = farstack.run("bt", tell(stubs, guest, "m3", "still").endpoint, "--tasks", "--json")
    assert len(result.json["threads"]) == 1 and "noTasks" in kinds(result.json)


def test_the_text_states_the_deadlock_first_also_through_a_server(farstack, stubs, guest):
    machine = tell(stubs, guest, "m3", "still")
    text = farstack.run("bt", machine.endpoint, guest, "--tasks", "--stay").stdout
    heading, *circle = text.split("\n\n")[0].splitlines()
    assert heading == "Deadlock:" and len(circle) == 2
    assert any('"right" waits on mutex "knife"' in line and line.endswith('"left"')
               for line in circle)
    server = farstack.serve()
    server.connect().attach(machine, guest)
    assert farstack.run("bt", "--socket", server.path, "--tasks").stdout == text


def test_a_snapshot_gives_the_same_tasks(farstack, stubs, folder, guest):
    machine = tell(stubs, guest, "m3", "still")
    farstack.bt(machine, guest, "--save", folder / "snapshot", "--stay")
    live = farstack.bt(machine, guest, "--tasks")
    later = farstack.run("bt", folder / "snapshot", "--tasks", "--json").json
    check_still(later, guest)
    assert later["threads"] == live["threads"]


def test_any_damage_to_the_kernels_memory_is_survived(farstack, stubs, folder, guest):
    """Words that point into RAM become other such pointers, or junk."""
    farstack.bt(tell(stubs, guest, "m3", "still"), guest, "--save", folder / "sound")
    sound = (folder / "sound").read_bytes()
    memory = sound.index(b"\xa5" * 64) - 2048
    words = {at: struct.unpack_from("<I", sound, at)[0] for at in range(memory, len(sound) - 3, 4)}
    pointers = [at for at, word in words.items() if word >> 16 == 0x2000]
    choices, warned = random.Random(1), 0
    for _ in range(int(os.environ.get("FARSTACK_STOPS", 20))):
        damaged = bytearray(sound)
        for at in choices.sample(pointers, choices.choice([2, 8, 30])):
            struct.pack_into("<I", damaged, at, choices.choice(
                [0, 0xffffffff, choices.getrandbits(32), words[choices.choice(pointers)]]))
        (folder / "damaged").write_bytes(damaged)
        result = farstack.run("bt", folder / "damaged", "--tasks", "--json").json
        assert len({thread["id"] for thread in result["threads"]}) == len(result["threads"])
        warned += "damagedTasks" in kinds(result)
    assert warned > 0


def test_tasks_are_threads_with_lasting_ids(client, stubs, guest):
    client.attach(tell(stubs, guest, "m3", "busy"), guest)
    ids, running = {}, set()
    while len(running) < 2:
        client.call("resume", until="vTaskSwitchContext", wait=True)
        for name, thread in by_task(client.call("threads", tasks=True)).items():
            assert ids.setdefault(name, thread["id"]) == thread["id"]
        [processor] = client.call("threads")["threads"]
        running.add(processor["task"]["name"])
    [thread] = client.call("backtrace", thread=ids["ticker"], registers=True)["threads"]
    assert "ticker" in functions(thread) and "sp" in thread["frames"][0]["registers"]
    [thread] = client.call("backtrace", thread=processor["id"], tasks=True)["threads"]
    assert thread["id"] == ids[processor["task"]["name"]]
    assert thread["task"]["cpu"] == processor["id"]


def test_the_profiler_roots_each_stack_in_its_task(client, stubs, guest):
    client.attach(tell(stubs, guest, "m3", "busy"), guest)
    client.call("resume")
    roots = set()
    while len(roots) < 2:
        result = client.call("profile", durationMs=100, rate=500, tasks=True)
        for stack in result["stacks"]:
            root, *rest = (result["frames"][number] for number in stack["frames"])
            assert root["kind"] == "task"
            assert {frame["name"] for frame in rest if frame["name"].startswith("worker_")
                    and not frame.get("guess")} <= {root["name"]}
            roots.add(root["name"])
    assert roots <= {"worker_0", "worker_1", "worker_2", "ticker", "IDLE"}


def test_one_task_can_be_profiled(client, stubs, guest):
    client.attach(tell(stubs, guest, "m3", "busy"), guest)
    client.call("resume")
    thread = wait_for(lambda: by_task(client.call("threads", tasks=True)).get("worker_1"), "it")
    result = wait_for(lambda: (found := client.call(
        "profile", durationMs=50, rate=500, tasks=True, thread=thread["id"]))["stacks"] and found,
        "a sample")
    assert {frame["name"] for frame in result["frames"] if frame["kind"] == "task"} == {"worker_1"}


@pytest.mark.parametrize("options", ["", "-rtos FreeRTOS"])
def test_no_task_comes_twice_from_openocd(farstack, stubs, guest, options):
    machine = tell(stubs, guest, "m3", "still")
    state = freeze(stubs, machine, 0x4000, guest.symbol("main_stack_top"))
    machine.process.end()
    state.registers.update(psp=state.registers["sp"], msp=guest.symbol("main_stack_top"), control=2)
    probe = stubs.openocd(state, options)
    assert len(farstack.bt(probe, guest)["threads"]) == (len(FACTS) if options else 1)
    check_still(farstack.bt(probe, guest, "--tasks"), guest)
    assert probe.core.harm == []


def test_what_twelve_tasks_cost(farstack, stubs, guest):
    machine = tell(stubs, guest, "m3", "still")
    link = stubs.relay(machine)
    check_still(farstack.bt(link, guest, "--tasks"), guest)
    assert link.round_trips <= 20

    sizes = []
    line = stubs.serial_line(machine, baud=4000000,
                             disturb=lambda _, data: sizes.append(len(data)) or data)
    check_still(farstack.bt(line, guest, "--tasks", "--baud", "4000000"), guest)
    assert sum(sizes) < 3 * 115200 // 10
