"""Faults in Cortex-M firmware under qemu-system. Every run also checks what was read."""

from itertools import product

import pytest

from harness import build_bare, wait_for

CORES = ["cortex-m0", "cortex-m4", "cortex-m33"]
WITH_FPU = CORES[1:]
HANDLER = ["park", "fault_handler"]
FAULT = ["third", "second", "first", "task"]
START = ["main", "reset_handler"]
# CFSR, HFSR, MMFAR, BFAR, SFSR, SFAR and FPCCR
NAMED_REGISTERS = {0xe000ed28, 0xe000ed2c, 0xe000ed34, 0xe000ed38, 0xe000ede4, 0xe000ede8,
                   0xe000ef34}


class Fault:
    """A machine whose handler has come to rest."""

    def __init__(self, farstack, stubs, core, *flags, source="firmware/cortex_m.c", **options):
        self.farstack, self.stubs = farstack, stubs
        flags = [flag if flag.startswith("-") else f"-D{flag}" for flag in flags]
        self.image = build_bare(source, core, *flags, **options)
        self.machine = stubs.qemu_system(self.image, core)
        parked = self.image.symbol("parked")
        wait_for(lambda: self.word_at(parked), "the handler to come to rest")

    def word_at(self, address):
        return int(self.machine.monitor(f"x /1wx {address:#x}").split()[-1], 16)

    @property
    def psp(self):
        return self.word_at(self.image.symbol("task_frame")) ^ 0xffffffff

    def bt(self, *options, images=None):
        relay = self.stubs.relay(self.machine)
        images = [self.image] if images is None else images
        result = self.farstack.run("bt", relay.endpoint, *images, "--json", *options).json
        assert result["arch"] == "arm"
        for address, length in relay.reads:
            end = address + length
            assert (end <= 0x40000000 or 0x60000000 <= address and end <= 0xa0000000
                    or address in NAMED_REGISTERS and length == 4), relay.transcript()
        return result["threads"][0]

    def check(self, thread, *marks):
        """The thread holds these marks, bare function names and <boundaries>, and truly ends."""
        assert names(thread) == [mark.partition(".")[0] for mark in marks]
        source = self.image.sources[0].read_text()
        for frame, mark in zip(thread["frames"], marks):
            if f"/* at {mark} */" in source and frame is not thread["frames"][0]:
                assert frame["line"] == self.image.line(mark), mark
        assert thread["end"]["reason"] == "outermost"


def names(thread):
    return [f"<{frame['cause']['name']}>" if frame["kind"] == "exception" else frame.get("function")
            or "?" for frame in thread["frames"]]


def causes(thread):
    return [frame["cause"] for frame in thread["frames"] if frame["kind"] == "exception"]


def guesses(thread):
    return [name for name, frame in zip(names(thread), thread["frames"]) if frame.get("guess")]


@pytest.fixture
def fault(farstack, stubs):
    return lambda *arguments, **options: Fault(farstack, stubs, *arguments, **options)


@pytest.mark.parametrize("core", CORES)
def test_fault_on_the_main_stack(fault, core):
    board = fault(core)
    thread = board.bt()
    board.check(thread, *HANDLER, "<HardFault>", *FAULT, *START)
    assert not guesses(thread)
    assert ("UNDEFINSTR" in causes(thread)[0].get("message", "")) == (core != "cortex-m0")


@pytest.mark.parametrize("core, flags", [*((core, ()) for core in CORES),
                                         *((core, ("FLOATING",)) for core in WITH_FPU)])
def test_fault_in_a_task(fault, core, flags):
    board = fault(core, "TASK", *flags)
    told = board.bt("--reg", f"psp={board.psp:#x}")
    board.check(told, *HANDLER, "<HardFault>", *FAULT)
    assert not guesses(told)
    found = board.bt()
    assert [frame["sp"] for frame in found["frames"]] == [frame["sp"] for frame in told["frames"]]
    searched = "search" in causes(found)[0].get("message", "")  # later QEMUs give psp
    assert guesses(found) == (FAULT if searched else [])


@pytest.mark.parametrize("core, flags", [*((core, ()) for core in CORES),
                                         ("cortex-m4", ("FLOATING",))])
def test_fault_inside_nested_exceptions(fault, core, flags):
    board = fault(core, "TASK", "NESTED", *flags)
    thread = board.bt()
    board.check(thread, *HANDLER, "<HardFault>", "third", "second", "first", "svc_handler",
                "<SVCall>", "call_supervisor", "pendsv_handler", "<PendSV>", "yield", "task.nested")
    assert set(guesses(thread)) <= {"yield", "task"}
    assert "message" not in causes(thread)[1]


# QEMU's Cortex-M0 takes a call through erased flash for a return from an exception.
@pytest.mark.parametrize("core, address", [*product(CORES, [0, 0x70000001]),
                                           ("cortex-m4", 0xb0000001), ("cortex-m4", 0xffffffff)])
def test_wild_call(fault, core, address):
    board = fault(core, "TASK", f"WILD={address:#x}")
    thread = board.bt()
    board.check(thread, *HANDLER, "<HardFault>", "?", "third.wild", *FAULT[1:])
    assert int(thread["frames"][3]["pc"], 16) == address & ~1
