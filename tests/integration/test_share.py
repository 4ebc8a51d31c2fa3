"""Real debuggers use real stubs through --share, while a client watches."""

import shutil

import pytest

from harness import HOST, TIMEOUT, build, build_bare, chain, functions, wait_for
from harness.debuggers import Gdb
from harness.snapshot import COUNTER_CHAIN, build_firmware, take_snapshot

STACK = ["leaf", "middle", "main"]


def start(stubs, kind, *arguments):
    guest = build("shared.c", HOST if kind.endswith("server") else kind, "-O0")
    return guest, getattr(stubs, kind, stubs.qemu_user)(guest, *arguments)


def latest_change(client):
    """A call's reply follows every notification that was due."""
    client.call("targets")
    change = client.notifications[-1]["params"]
    client.notifications.clear()
    return change


def stack(client):
    return client.call("backtrace")["threads"][0]


@pytest.mark.parametrize("kind", ["thumb", "aarch64", "ppc", "gdbserver"])
def test_gdb_debugs_a_program_and_comes_back(kind, stubs, client, processes, door):
    guest, stub = start(stubs, kind)
    client.attach(stub, guest, share=door)
    gdb = Gdb(processes, guest)
    gdb.connect(door)
    gdb.do("break leaf")
    assert "breakpoint-hit" in gdb.run("continue")
    change = latest_change(client)
    assert (change["state"], change["reason"]) == ("stopped", "breakpoint")
    assert chain(stack(client)) == guest.chain("leaf", "middle", "main")
    for method in ("resume", "step", "detach"):
        assert client.error(method).kind == "busy"

    gdb.run("next")
    assert latest_change(client)["stop"] > change["stop"]
    assert chain(stack(client)) == guest.chain("leaf.next", "middle", "main")
    gdb.run("finish")
    assert functions(stack(client)) == STACK[1:]
    assert int(stack(client)["frames"][0]["pc"], 16) == gdb.value("(unsigned long)$pc")

    status = {"address": hex(gdb.value("(unsigned long)&status")), "length": 4}
    assert client.call("readMemory", **status)["data"] == "00000000"
    gdb.do("set var status = 0x2a00002a")  # zeros, and a byte that needs escaping
    assert client.call("readMemory", **status)["data"] == "2a00002a"

    gdb.do("detach")
    assert client.state() == "stopped"
    assert client.call("step")["reason"] == "step"
    gdb.connect(door)
    assert "breakpoint-hit" in gdb.run("continue")
    assert gdb.value("count") == 1
    assert functions(stack(client)) == STACK
    gdb.do("delete")
    assert 'exit-code="052"' in gdb.run("continue")
    assert latest_change(client)["exitCode"] == 42
    assert not door.exists()


def running_process(stubs):
    return *start(stubs, "gdbserver", "spin"), "count", STACK


def running_machine(stubs):
    image = build_bare("bare.c", "arm-virt")
    machine = stubs.qemu_system(image, "arm-virt")
    wait_for(lambda: machine.word_at(image.symbol("ticks")), "the firmware to count")
    return image, machine, "ticks", ["third", "second", "first", "main"]


@pytest.mark.parametrize("scene", [running_process, running_machine])
def test_gdb_joins_a_running_target_and_lets_it_run_on(scene, stubs, farstack, processes, door):
    guest, stub, counter, names = scene(stubs)
    client = farstack.serve(stub.endpoint, guest, "--share", door).connect()
    wait_for(lambda: "main" in functions(stack(client)), "the loop")
    gdb = Gdb(processes, guest)
    for _ in range(2):
        gdb.connect(door)
        assert client.state() == "stopped"
        gdb.do(f"watch {counter}")
        assert "watchpoint-trigger" in gdb.run("continue")
        assert functions(stack(client)) == names
        gdb.do("delete")
        gdb.run("stepi")
        assert latest_change(client)["reason"] == "step"
        gdb.do(f"set var {counter} = 1")

        gdb.do("continue &")
        wait_for(lambda: client.state() == "running", "the resume")
        client.notifications.clear()
        for _ in range(20):
            assert functions(stack(client))[-1] == "main"
        assert client.notifications == []
        assert 'signal-name="SIGINT"' in gdb.run("-exec-interrupt")
        change = latest_change(client)
        assert change["reason"] == "interrupt" and "signal" not in change
        assert int(stack(client)["frames"][0]["pc"], 16) == gdb.value("(unsigned long)$pc")

        gdb.do("continue &")
        wait_for(lambda: client.state() == "running", "the resume")
        assert client.call("interrupt")["reason"] == "interrupt"
        assert 'signal-name="SIGINT"' in gdb.stop()
        gdb.do("detach")
        assert client.state() == "running"


def test_bt_that_may_not_resume_leaves_the_debugger_running(stubs, farstack, server, client,
                                                            processes, door):
    guest, stub = start(stubs, "gdbserver", "spin")
    client.attach(stub, guest, share=door)
    gdb = Gdb(processes, guest)
    gdb.connect(door)
    gdb.do("continue &")
    wait_for(lambda: client.state() == "running", "the resume")
    result = farstack.run("bt", "--socket", server.path, "--until", "leaf", status=1)
    assert "a debugger controls" in result.stderr
    wait_for(lambda: client.state() == "running", "GDB to get past the loader's events")
    gdb.do("-list-features")
    assert not gdb.stops


def test_no_stop_is_lost_or_made_up_while_a_client_samples(stubs, client, processes, door):
    guest, stub = start(stubs, "gdbserver", "spin")
    client.attach(stub, guest, share=door)
    gdb = Gdb(processes, guest)
    gdb.connect(door)
    gdb.do("break leaf")
    gdb.do("ignore 1 300")
    gdb.do("continue &")
    while not gdb.stops:
        for request in [client.send("backtrace") for _ in range(5)]:
            assert client.result(request)["threads"][0]["frames"]
        gdb.do("-list-features")
    assert "breakpoint-hit" in gdb.stop()
    assert gdb.value("count") == 300


@pytest.mark.parametrize("kind", ["aarch64", "gdbserver"])
@pytest.mark.parametrize("leaves", [False, True])
def test_a_signal_is_shown_to_both_and_delivered_once(kind, leaves, stubs, client, processes, door):
    guest, stub = start(stubs, kind, "signal")
    client.attach(stub, guest, share=door)
    gdb = Gdb(processes, guest)
    gdb.connect(door)
    assert 'signal-name="SIGUSR1"' in gdb.run("continue")
    assert latest_change(client)["signal"] == "SIGUSR1"
    if leaves:
        gdb.do("kill")
        assert client.call("resume", wait=True)["exitCode"] == 1
    else:
        assert 'exit-code="01"' in gdb.run("continue")


def test_each_side_keeps_its_own_thread(stubs, client, processes, door):
    guest = build("threads.c", HOST)
    client.attach(stubs.gdbserver(guest), guest, share=door)
    gdb = Gdb(processes, guest)
    gdb.connect(door)
    assert 'signal-name="SIGSEGV"' in gdb.run("continue")
    assert gdb.do("info threads").count('"worker-') == 31
    for number in (5, 1, 9):
        gdb.do(f"thread {number}")
        pointer = gdb.value("(unsigned long)$sp")
        gdb.do("set var parked += 1")  # so that the client has to ask again
        threads = client.call("backtrace", maxFrames=1)["threads"]
        pointers = {thread["id"]: int(thread["frames"][0]["sp"], 16) for thread in threads}
        assert len(set(pointers.values())) == 32 and pointer in pointers.values()
        gdb.do("maintenance flush register-cache")
        assert gdb.value("(unsigned long)$sp") == pointer


@pytest.mark.parametrize("kind", ["aarch64", "gdbserver"])
def test_a_gdb_with_none_of_the_newer_packets(kind, stubs, client, processes, door):
    guest = build("threads.c", HOST if kind == "gdbserver" else kind)
    stub = (stubs.gdbserver if kind == "gdbserver" else stubs.qemu_user)(guest)
    client.attach(stub, guest, share=door)
    gdb = Gdb(processes, guest)
    for packet in ("noack", "multiprocess-feature", "verbose-resume", "binary-download"):
        gdb.do(f"set remote {packet}-packet off")
    gdb.connect(door)
    gdb.do("tbreak park")
    gdb.run("continue")
    assert functions(stack(client), "work") == ["park", "descend", "work"]
    gdb.do("detach")
    assert client.call("resume", wait=True)["signal"] == "SIGSEGV"  # all threads have run
    assert 'func="fault"' in gdb.connect(door)
    assert "exited-signalled" in gdb.run("continue")


def test_a_second_gdb_is_told_why_it_is_refused(stubs, client, processes, door):
    guest, stub = start(stubs, "aarch64")
    client.attach(stub, guest, share=door)
    first, second = Gdb(processes, guest), Gdb(processes, guest)
    first.connect(door)
    assert "another debugger is connected" in second.do(f"target remote {door}", fails=True)
    assert "exited-normally" in first.run("continue")


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_rebuilt_program_is_loaded(stubs, client, processes, door, folder, build_id):
    old, new = (build_bare("bare.c", "arm-virt", flag, f"-Wl,--build-id={build_id}")
                for flag in ("-falign-functions=4", "-falign-functions=64"))
    path = folder / "firmware.elf"
    shutil.copy(old, path)
    machine = stubs.qemu_system(old, "arm-virt", "-S")
    client.call("attach", endpoint=machine.endpoint, elf=[str(path)], share=door)
    gdb = Gdb(processes, new)
    gdb.connect(door)
    before = client.call("backtrace")
    assert functions(before["threads"][0]) == ["_start"]
    path.unlink()
    shutil.copy(new, path)
    gdb.do("set var $r0 = 0")
    assert client.call("backtrace") == before
    gdb.do("load")
    gdb.do("break third")
    gdb.run("continue")
    result = client.call("backtrace")
    assert result["warnings"] == []
    assert functions(result["threads"][0])[:4] == ["third", "second", "first", "main"]


def test_monitor_commands_print_their_output(stubs, client, processes, door):
    image, machine, *_ = running_machine(stubs)
    client.attach(machine, image, share=door)
    gdb = Gdb(processes, image)
    gdb.connect(door)
    assert "VM status: paused" in gdb.do("monitor info status")


@pytest.mark.parametrize("kind", ["aarch64", "gdbserver", "lldb_server"])
def test_lldb_debugs_a_program(kind, stubs, client, processes, door):
    guest, stub = start(stubs, kind)
    client.attach(stub, guest, share=door)
    client.call("resume", until="main", wait=True)
    bias = int(client.call("modules")["modules"][0]["bias"], 16)
    commands = [f"process connect --plugin gdb-remote unix-connect://{door}",
                f"target modules load --file {guest} --slide {bias}",
                "breakpoint set --name leaf", "continue", "next", "expression status = 7", "detach"]
    lldb = processes.start(["lldb", "--no-lldbinit", "--batch", guest,
                            *(word for command in commands for word in ("-o", command))])
    assert lldb.wait(TIMEOUT) == 0
    assert chain(stack(client)) == guest.chain("leaf.next", "middle", "main")
    assert client.call("resume", wait=True)["exitCode"] == 7


def test_gdb_and_a_client_share_openocd(stubs, client, processes, door):
    image = build_firmware()
    openocd = stubs.openocd(take_snapshot(stubs, image), "-rtos FreeRTOS")
    client.call("attach", endpoint=openocd.endpoint, elf=[image], share=door)
    gdb = Gdb(processes, image)
    gdb.do("set osabi none")
    gdb.connect(door)
    assert "sleeper" in gdb.do("info threads")
    gdb.do("continue &")
    wait_for(lambda: not openocd.core.halted, "the core to run")
    assert chain(stack(client))[:-1] == image.chain(*COUNTER_CHAIN)
    assert 'func="third"' in gdb.run("-exec-interrupt")
    assert "cortex_m" in gdb.do("monitor targets")
    gdb.do("detach")
    assert openocd.core.halted and openocd.core.harm == []


def test_gdb_loads_firmware_and_serves_its_semihosting(stubs, client, processes, door):
    image = build_bare("semihost.c", "arm-virt")
    machine = stubs.qemu_system(build_bare("bare.c", "arm-virt"), "arm-virt", "-S",
                                "-semihosting-config", "enable=on,target=gdb")
    client.attach(machine, image, share=door)
    gdb = Gdb(processes, image)
    gdb.connect(door)
    gdb.do("load")
    gdb.do("break done")
    gdb.do("continue &")
    while client.state() == "running":
        client.call("backtrace")
    assert "breakpoint-hit" in gdb.stop()
    assert gdb.printed.count("hello\n") == 100
    assert functions(stack(client)) == ["done", "main"]
