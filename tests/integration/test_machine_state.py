"""A machine is left as it was found, and every CPU of it is seen. QEMU's monitor is the witness."""

import re
import subprocess

import pytest

from harness import BOARDS, build, build_bare, chain, encode, functions, wait_for
from harness.debuggers import RawDebugger
from harness.guests import BARE_FLAGS
from harness.processors import PROCESSORS, Board
from harness.settings import qemu
from harness.snapshot import wait_for_progress

CHAIN = ("third", "second", "first", "main")


@pytest.fixture
def image():
    return build_bare("bare.c", "arm-virt")


@pytest.fixture
def machine(stubs, image):
    machine = stubs.qemu_system(image, "arm-virt")
    wait_for_progress(machine, image)
    return machine


@pytest.fixture
def unstarted(stubs, image):
    return stubs.qemu_system(image, "arm-virt", "-S")


@pytest.fixture(params=["directly", "through a server"])
def bt(request, farstack, image):
    way = ["--socket", farstack.serve().path] if request.param == "through a server" else []
    return lambda stub, *options, **expected: farstack.run("bt", stub.endpoint, image, *way,
                                                           *options, **expected)


def test_unstarted_machine_stays_so_until_it_is_resumed(bt, unstarted, image):
    assert "--resume" in bt(unstarted).stderr
    bt(unstarted, "--until", "misspelt", status=1)
    bt(unstarted, "--monitor", "nonsense", status=1)
    assert "prelaunch" in unstarted.monitor("info status")
    assert "--resume" not in bt(unstarted, "--resume").stderr
    wait_for_progress(unstarted, image)


def test_wrong_file_does_not_start_it(farstack, unstarted):
    farstack.run("bt", unstarted.endpoint, build("crash.c", "ppc"), status=1)
    assert not unstarted.is_running()


def test_monitors_stop_stands_where_the_stub_tells_of_it(bt, machine):
    version = tuple(map(int, re.match(r"(\d+)\.(\d+)", machine.monitor("info version")).groups()))
    machine.monitor("stop")
    bt(machine)
    assert machine.is_running() == (version >= (8, 1))


def test_panic_stands(farstack, stubs):
    board = BOARDS["arm-virt"]
    image = build_bare("panic.c", board)
    machine = stubs.qemu_system(image, board, "-machine", "highmem=off", "-device",
                                "pvpanic-pci,addr=1", "-action", "panic=pause")
    wait_for(lambda: "guest-panicked" in machine.monitor("info status"), "the panic")
    assert "in panic" in farstack.run("bt", machine.endpoint, image).stdout
    assert "guest-panicked" in machine.monitor("info status")


def test_reset_by_command_is_no_pause_of_the_users(bt, machine, image):
    bt(machine, "--monitor", "system_reset")
    wait_for_progress(machine, image)


def test_command_that_resumes_it(bt, unstarted, image):
    bt(unstarted, "--monitor", "cont")
    wait_for_progress(unstarted, image)


def test_stop_after_file_requests_is_heard(farstack, stubs):
    image = build_bare("semihost.c", "arm-virt")
    machine = stubs.qemu_system(image, "arm-virt", "-S",
                                "-semihosting-config", "enable=on,target=gdb")
    thread = farstack.bt(machine, image, "--until", "done")["threads"][0]
    assert functions(thread)[:2] == ["done", "main"]


def test_detach_lets_it_run(client, unstarted, image):
    assert client.call("attach", endpoint=unstarted.endpoint)["foundHalted"]
    client.call("detach")
    wait_for_progress(unstarted, image)


def test_stay_and_resume_exclude_each_other(farstack):
    assert "--resume" in farstack.run("bt", ":1", "--stay", "--resume", status=2).stderr


@pytest.fixture
def served(client, unstarted, image):
    """A client that has seen the stack of a machine which is yet to start."""
    client.call("attach", endpoint=unstarted.endpoint, elf=[image])
    assert functions(client.call("backtrace")["threads"][0])[0] == "_start"
    return client


def test_server_notices_a_resume_unasked(served, unstarted, image):
    unstarted.monitor("cont")
    wait_for(lambda: served.state() == "running")
    wait_for_progress(unstarted, image)


@pytest.mark.parametrize("method", ["backtrace", "threads", "resume", "detach"])
def test_request_after_a_resume_does_not_freeze_it(served, unstarted, image, method):
    unstarted.monitor("cont")
    wait_for_progress(unstarted, image)
    result = served.call(method)
    assert method != "backtrace" or chain(result["threads"][0]) == image.chain(*CHAIN)
    wait_for_progress(unstarted, image)


def test_run_that_is_over_gives_a_new_stop(served, unstarted, image):
    before = served.call("backtrace")["stop"]
    unstarted.monitor("cont")
    wait_for_progress(unstarted, image)
    unstarted.monitor("stop")
    wait_for(lambda: served.state() == "stopped")
    result = served.call("backtrace")
    assert chain(result["threads"][0]) == image.chain(*CHAIN) and result["stop"] > before
    ticks = served.call("readMemory", address=image.symbol("ticks"), length=4)["data"]
    truth = unstarted.word_at(image.symbol("ticks"))
    assert int.from_bytes(bytes.fromhex(ticks), "little") == truth
    assert not unstarted.is_running()


def test_making_sure_costs_one_packet(client, stubs, machine, image):
    relay = stubs.relay(machine)
    client.call("attach", endpoint=relay.endpoint, elf=[image])
    first, sent = client.call("backtrace"), relay.packets
    assert client.call("backtrace") == first
    # The server also looks by itself now and then.
    assert len([text for text in relay.requests[sent:] if text != "qAttached"]) == 1


def test_resume_in_the_middle_of_a_look(farstack, stubs, machine, image):
    def resume_once(packet):
        if packet.is_request and packet.text.startswith("m") and not resumed:
            resumed.append(machine.monitor("cont"))

    resumed = []
    result = farstack.bt(stubs.relay(machine, resume_once), image)
    assert resumed and functions(result["threads"][0])[:4] == list(CHAIN)
    wait_for_progress(machine, image)


def test_resume_behind_a_debuggers_back(client, machine, image, door):
    client.call("attach", endpoint=machine.endpoint, elf=[image], share=door)
    debugger = RawDebugger(f"unix:{door}")
    machine.monitor("cont")
    assert chain(client.call("backtrace")["threads"][0]) == image.chain(*CHAIN)
    wait_for_progress(machine, image)
    assert len(debugger.ask("g")) > 64 and not machine.is_running()


def test_firmware_ends_as_it_does_alone(farstack, stubs):
    image = build_bare("firmware/vigilant.c", "cortex-m4")
    machine = stubs.qemu_system(image, "cortex-m4")
    wait_for_progress(machine, image)
    for number in range(40):
        farstack.run("bt", machine.endpoint, image)
        farstack.run("bt", machine.endpoint, image, "--until", ["visited", "tick"][number % 2])
    farstack.run("profile", machine.endpoint, image, "--rate", 1000, "--duration", 0.2)
    server = farstack.serve(machine.endpoint, image)
    client = server.connect()
    for _ in range(50):
        client.call("backtrace")
        client.call("resume", until="visited", wait=True)
        client.call("resume")
    server.stop()
    wait_for_progress(machine, image)
    assert machine.word_at(image.symbol("interrupts")) > 0
    assert machine.word_at(image.symbol("faults")) == 0


@pytest.mark.parametrize("new_features", ["PacketSize=20020", "PacketSize=1000;QNew+"])
def test_qemu_is_known_whatever_it_announces(farstack, stubs, unstarted, image, new_features):
    def rewrite(packet):
        if packet.text.startswith("PacketSize="):
            return encode(packet.text.replace("PacketSize=1000", new_features))

    relay = stubs.relay(unstarted, rewrite)
    farstack.run("bt", relay.endpoint, image)
    assert not unstarted.is_running()
    line = stubs.serial_line(relay)
    for _ in range(2):
        farstack.run("bt", line.endpoint, image, "--resume")
    wait_for_progress(unstarted, image)


def two_kinds(stubs):
    """Four Cortex-A53 and two Cortex-R5. From 8.2 on, QEMU wants to be told where sound goes."""
    machine = "xlnx-zcu102"
    usage = subprocess.check_output([qemu("qemu-system-aarch64"), "-M", f"{machine},help"])
    machine += ",audiodev=quiet" * (b"audiodev" in usage)
    options = ("-M", machine, "-smp", "6", "-audiodev", "none,id=quiet")
    image = build("clusters.c", "aarch64", *BARE_FLAGS, "-mno-outline-atomics")
    return stubs.qemu_system(image, Board("zcu102", PROCESSORS["aarch64"], options, ()))


def test_both_clusters_of_a_riscv_board(farstack, stubs):
    board = Board("sifive_u", PROCESSORS["riscv64"], ("-M", "sifive_u", "-smp", "5"),
                  BOARDS["riscv-virt"].flags)
    image = build_bare("clusters.c", board)
    machine = stubs.qemu_system(image, board, load="-bios")
    wait_for(lambda: machine.word_at(image.symbol("arrivals")) == 5, "every CPU")
    for options in [(), ("--until", "work")]:
        result = farstack.run("bt", machine.endpoint, image, "--json", *options).json
        stacks = {thread["id"]: functions(thread) for thread in result["threads"]}
        assert sorted(stacks) == [1, 2, 3, 4, 5] and result["warnings"] == []
        assert stacks.pop(1)[:2] == ["supervise", "enter"]
        assert all("apply" in stack and "enter" in stack for stack in stacks.values())
        wait_for_progress(machine, image)


@pytest.mark.parametrize("arch, shown, other", [("aarch64", [1, 2, 3, 4], "arm"),
                                                ("arm", [5, 6], "aarch64")])
def test_cluster_of_another_architecture(farstack, stubs, arch, shown, other):
    machine = two_kinds(stubs)
    result = farstack.run("bt", machine.endpoint, "--json", "--arch", arch).json
    assert [thread["id"] for thread in result["threads"]] == shown
    [warning] = [found for found in result["warnings"] if found["kind"] == "otherCluster"]
    assert f"({other})" in warning["message"] and machine.is_running()


def test_debugger_gets_the_chosen_cluster(client, stubs, door):
    client.call("attach", endpoint=two_kinds(stubs).endpoint, arch="arm", share=door)
    debugger = RawDebugger(f"unix:{door}")
    assert debugger.ask("Hg0") == "OK"
    assert "<architecture>arm<" in debugger.ask("qXfer:features:read:target.xml:0,400")


def test_fault_registers_are_those_of_the_faulting_cluster(farstack, stubs):
    board = Board("an521", BOARDS["cortex-m33"].processor, ("-M", "mps2-an521"),
                  BOARDS["cortex-m33"].flags)
    image = build_bare("firmware/cortex_m.c", board)
    machine = stubs.qemu_system(image, board)
    wait_for(lambda: machine.word_at(image.symbol("parked")), "the fault")
    result = farstack.run("bt", machine.endpoint, image, "--json").json
    assert result["warnings"] == [], "the second core is parked in a mirror of the code"
    first, second = result["threads"]
    assert "UNDEFINSTR" in first["frames"][2]["cause"]["message"]
    assert second["frames"] and machine.is_running()
