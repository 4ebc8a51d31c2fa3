"""ThreadX and Zephyr, as the models in guests/rtos/models have them."""

import pytest

from harness import chain
from harness.rtos import (PORTS, build_model, by_task, functions, is_whole, kinds, tell,
                          without_dwarf)

WAITS = {"left": ("blocked", "mutex", "spoon"), "right": ("blocked", "mutex", "knife"),
         "patient": ("blocked", "semaphore", "bell"), "sleeper": ("sleeping", None, None),
         "last": ("running", None, None)}


def check(result, guest, others, has_lines):
    tasks = by_task(result)
    waits = {name: thread["task"].get("waitsOn", {}) for name, thread in tasks.items()}
    assert {name: (thread["task"]["state"], waits[name].get("kind"), waits[name].get("name"))
            for name, thread in tasks.items()} == {**WAITS, **others}
    assert len(result["threads"]) == len(tasks) and result["warnings"] == []
    assert all(is_whole(thread) for thread in tasks.values())
    for name in "left", "right", "patient", "sleeper":
        assert chain(tasks[name])[-2] == (name, guest.line(name) if has_lines else None)
    assert ([sorted(circle) for circle in result["deadlocks"]]
            == [sorted([tasks["left"]["id"], tasks["right"]["id"]])])
    return tasks


def test_threadx(farstack, stubs, folder):
    guest = build_model("threadx", "m4-floating", "__tx_PendSVHandler")
    machine = tell(stubs, guest, "m4-floating", "still")
    for file in guest, without_dwarf(guest, folder):
        tasks = check(farstack.bt(machine, file, "--tasks"), guest,
                      {"done": ("completed", None, None)}, file is guest)
        assert tasks["done"]["frames"] == [] and tasks["patient"]["task"]["waitsOn"]["timesOut"]
        assert tasks["sleeper"]["task"]["priority"] == 3
        stack = tasks["left"]["task"]["stack"]
        assert stack["size"] == 640 and 400 < stack["unused"] < 640 - 17 * 4


def test_threadx_with_a_smashed_thread(farstack, stubs):
    guest = build_model("threadx", "m4-floating", "__tx_PendSVHandler")
    result = farstack.bt(tell(stubs, guest, "m4-floating", "smashed"), guest, "--tasks")
    assert set(by_task(result)) == set(WAITS) - {"patient"} | {"done"}
    assert len(result["threads"]) == 6 and len(result["deadlocks"]) == 1
    assert kinds(result) == {"damagedTasks"}


def test_an_idle_threadx_runs_no_task(farstack, stubs):
    guest = build_model("threadx", "m4-floating", "__tx_PendSVHandler")
    result = farstack.bt(tell(stubs, guest, "m4-floating", "idle"), guest, "--tasks")
    processor, *threads = result["threads"]
    assert "task" not in processor and functions(processor) == ["__tx_ts_wait", None]
    assert len(threads) == 6 and all(map(is_whole, result["threads"]))


def test_threadx_shows_no_stale_context_while_it_saves_one(client, stubs):
    """It has no current thread from before the last one's stack pointer is stored."""
    guest = build_model("threadx", "m4-floating", "__tx_PendSVHandler")
    client.attach(stubs.qemu_system(guest, PORTS["m4-floating"].board, "-S"), guest)
    client.call("resume", until="right", wait=True)
    right = by_task(client.call("threads", tasks=True))["right"]["id"]
    client.call("resume", until="__tx_PendSVHandler", wait=True)
    for _ in range(30):
        [thread] = client.call("backtrace", thread=right)["threads"]
        assert not is_whole(thread) or "right" in functions(thread)
        client.call("step")
    assert is_whole(thread)


@pytest.mark.parametrize("port, handler", [("m4-floating", "z_arm_pendsv"), ("rv64", None)])
def test_zephyr(farstack, stubs, folder, port, handler):
    guest = build_model("zephyr", port, handler)
    machine = tell(stubs, guest, port, "still")
    for file in without_dwarf(guest, folder), guest:
        tasks = check(farstack.bt(machine, file, "--tasks"), guest,
                      {"unborn": ("not started", None, None)}, file is guest)
        assert tasks["left"]["task"]["priority"] == -1
    stack = tasks["left"]["task"]["stack"]
    assert stack["size"] == (640 if handler else 1280) and 400 < stack["unused"] < stack["size"]


def test_zephyr_is_not_misled_while_it_switches_by_a_call(client, stubs):
    guest = build_model("zephyr", "rv64", None)
    client.attach(stubs.qemu_system(guest, PORTS["rv64"].board, "-S"), guest)
    client.call("resume", until="right", wait=True)
    while functions((result := client.call("backtrace", tasks=True))["threads"][0])[0] != "patient":
        for name, thread in by_task(result).items():
            sure = {frame["function"] for frame in thread["frames"] if not frame.get("guess")}
            assert sure & set(WAITS) <= {name}
            assert name != "right" or not is_whole(thread) or "right" in sure
        client.call("step")


def test_zephyr_without_its_list_names_the_option(farstack, stubs, folder):
    guest = build_model("zephyr", "m4-floating", "z_arm_pendsv", "-DUNCHAINED")
    machine = tell(stubs, guest, "m4-floating", "still")
    for file, option, names in [(guest, "CONFIG_THREAD_MONITOR=y", ["last"]),
                                (without_dwarf(guest, folder), "CONFIG_DEBUG_THREAD_INFO=y", [])]:
        result = farstack.bt(machine, file, "--tasks")
        assert list(by_task(result)) == names
        assert kinds(result) == {"noTasks"} and option in result["warnings"][0]["message"]
