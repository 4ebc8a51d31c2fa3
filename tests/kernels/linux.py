"""Stacks of Debian's kernels, with their vmlinux. `make test-kernels` runs this."""

import re

import pytest

from harness import wait_for
from harness.linux import BOOT_SECONDS
from machines import KERNELS, Machine


@pytest.fixture(params=KERNELS)
def kernel(request):
    return KERNELS[request.param]


@pytest.fixture
def machine(stubs, kernel):
    machine = Machine(stubs, kernel)
    machine.process.wait_for_output("init is ready")
    return machine


def bt(farstack, machine):
    """Of a fresh connection, so that the kernel has to be found each time."""
    result = farstack.run("bt", machine.endpoint, *machine.files, "--json").json
    assert {warning["kind"] for warning in result["warnings"]} <= {"relocated"}
    assert len(result["threads"]) == 2
    return result["threads"]


def physical(thread):
    return [frame for frame in thread["frames"] if frame["kind"] in ("call", "exception")]


def names(thread):
    return [frame.get("function") or frame.get("cause", {}).get("name")
            for frame in physical(thread)]


def is_sure(thread):
    return not any(frame.get("guess") for frame in thread["frames"])


def is_whole(thread):
    return is_sure(thread) and thread["end"]["reason"] == "outermost"


def in_kernel(thread):
    return [frame for frame in physical(thread) if frame.get("module") == "vmlinux"]


def panicked_thread(backtrace):
    """The kernel still takes interrupts, and a stop at PowerPC's vector may hide the rest."""
    def find():
        threads = [thread for thread in backtrace() if "srr0" not in thread["end"]["message"]]
        assert all(map(is_whole, threads)), list(map(names, threads))
        return next((thread for thread in threads if "panic" in names(thread)), None)

    return wait_for(find, "a stop outside the vectors")


def assert_agrees(thread, trace):
    """From the caller of panic() on, with a trace that the kernel printed."""
    ours = [(frame["symbol"], frame["offset"]) for frame in in_kernel(thread) if "symbol" in frame]
    symbols = [symbol for symbol, _ in trace]
    theirs = trace[symbols.index("panic") + 1:]
    ours = ours[[symbol for symbol, _ in ours].index("panic") + 1:]
    assert len(ours) == len(theirs) >= 4, (ours, theirs)
    # The kernel names a return address just past a function after the next function.
    theirs = [our if their[1] == 0 else their for our, their in zip(ours, theirs)]
    assert ours == theirs


def test_idle_processors(farstack, machine, kernel):
    def idle():
        threads = bt(farstack, machine)
        return all("do_idle" in names(thread) and is_sure(thread) for thread in threads) and threads

    threads = sorted(wait_for(idle, "both processors to idle"), key=lambda thread: thread["id"])
    assert tuple(names(thread)[-1] for thread in threads) == kernel.idle_starters
    assert [thread["end"]["reason"] for thread in threads] == ["outermost"] * 2
    if kernel is KERNELS["arm64"]:
        assert "KASLR enabled" in machine.process.output()
        assert "Address authentication" in machine.process.output()


def test_panic_in_a_kernel_thread(farstack, stubs, kernel):
    machine = Machine(stubs, kernel, with_init=False)
    trace = machine.wait_for_panic()
    thread = panicked_thread(lambda: bt(farstack, machine))
    assert_agrees(thread, trace)
    assert names(thread)[-2:] == ["kernel_init", kernel.thread_starter]
    assert thread["end"]["reason"] == "outermost"


def test_panic_in_a_system_call(client, machine, kernel):
    machine.type("c\n")
    trace = machine.wait_for_panic()
    client.call("attach", endpoint=machine.endpoint, elf=machine.files)
    client.call("resume")
    thread = panicked_thread(lambda: client.call("backtrace")["threads"])
    assert_agrees(thread, trace)
    assert "main" in names(thread)
    boundary, user = physical(thread)[len(in_kernel(thread)) - 1:][:2]
    assert boundary["kind"] == "exception"
    call = int(user["pc"], 16) - 4
    listing = machine.init.tool("objdump", "-d", f"--start-address={call}",
                                f"--stop-address={call + 4}")
    assert re.search(r"\t(svc|sc|scv)\b", listing)
    [module] = client.call("modules")["modules"]
    assert module["matches"]
    offset = re.search(r"Kernel Offset: (0x\w+)", machine.process.output())
    assert int(module["bias"], 16) == (int(offset[1], 16) if offset else 0)


def spin(farstack, machine):
    machine.type("s\ns\n")
    wait_for(lambda: all(names(thread)[0] == "main" for thread in bt(farstack, machine)),
             "both processors to spin")


def test_panic_on_the_interrupt_stack(farstack, stubs, kernel):
    def panic_from_user_space():
        """Only then does the kernel's trace end where the interrupt came."""
        machine = Machine(stubs, kernel)
        machine.process.wait_for_output("init is ready")
        spin(farstack, machine)
        machine.press_sysrq("c")
        trace = machine.wait_for_panic()
        if trace[-1][0] in ("el0t_64_irq", "hardware_interrupt_common_virt"):
            return machine, trace
        machine.process.end()
        return None

    machine, trace = wait_for(panic_from_user_space, "a panic", seconds=BOOT_SECONDS)
    thread = panicked_thread(lambda: bt(farstack, machine))
    assert names(thread)[names(thread).index("main") - 1] in ("IRQ", "external interrupt")
    # PowerPC's kernel may show a stale return address where it has changed stacks.
    symbols = [symbol for symbol, _ in trace]
    if "__do_IRQ" in symbols:
        del trace[symbols.index("__do_IRQ") + 1:symbols.index("do_IRQ")]
    assert_agrees(thread, trace)


def test_an_nmi_on_a_stack_of_its_own_leads_back_to_the_process(farstack, client, stubs):
    machine = Machine(stubs, KERNELS["ppc64el"])
    machine.process.wait_for_output("init is ready")
    spin(farstack, machine)
    client.call("attach", endpoint=machine.endpoint, elf=machine.files)
    client.call("resume", until="system_reset_exception")
    machine.qemu.monitor("nmi")
    wait_for(lambda: client.call("targets")["targets"][0]["state"] == "stopped", "the NMI")
    thread = client.call("backtrace")["threads"][0]
    assert "system reset" in names(thread) and is_whole(thread), thread["end"]


def test_interrupt_stacks_lead_back_to_the_task(client, machine, kernel):
    client.call("attach", endpoint=machine.endpoint, elf=[kernel.vmlinux])
    for function in ["update_process_times", "handle_softirqs"] * 10:
        client.call("resume", until=function, wait=True)
        thread = client.call("backtrace")["threads"][0]
        assert names(thread)[0] == function
        assert is_whole(thread), names(thread)


def test_powerpc_at_a_vector_and_after_a_call_that_was_patched_out(client, stubs):
    machine = Machine(stubs, KERNELS["ppc64el"])
    machine.process.wait_for_output("init is ready")
    client.call("attach", endpoint=machine.endpoint, elf=[machine.kernel.vmlinux])
    wait_for(lambda: client.call("resume", until="0xc000000000004900", wait=True)["thread"] == 1,
             "a decrementer interrupt on the processor whose srr0 QEMU shows")
    thread = client.call("backtrace")["threads"][0]
    assert names(thread)[1] == "decrementer" and is_whole(thread)

    client.call("resume", until="update_process_times", wait=True)
    stacks = []
    for _ in range(8):
        stacks.append(names(client.call("backtrace")["threads"][0]))
        client.call("step")
    assert stacks == stacks[:1] * 8


def test_byte_order_follows_the_processor_with_no_file(client, stubs):
    machine = Machine(stubs, KERNELS["ppc64el"], "-S")
    assert client.call("attach", endpoint=machine.endpoint)["arch"] == "ppc64"
    assert client.call("backtrace", thread=1)["threads"][0]["frames"][0]["pc"] == "0x100"
    client.call("resume")
    machine.process.wait_for_output("init is ready")
    result = client.call("backtrace")
    assert result["arch"] == "ppc64le"
    assert any(thread["frames"][0]["pc"].startswith("0xc0000000") for thread in result["threads"])


def test_a_little_endian_kernel_before_its_big_endian_firmware_has_run(farstack, stubs):
    machine = Machine(stubs, KERNELS["ppc64el"], "-S")
    result = farstack.run("bt", machine.endpoint, machine.kernel.vmlinux, "--json", "--stay").json
    assert result["threads"][0]["frames"][0]["pc"] == "0x100"
