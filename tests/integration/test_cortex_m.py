"""Faults in Cortex-M firmware under qemu-system. Every run also checks what was read."""

import re
from itertools import product

import pytest

from harness import build_bare, encode, wait_for
from harness.processors import cortex_m

CORES = ["cortex-m0", "cortex-m4", "cortex-m33"]
WITH_FPU = CORES[1:]
HANDLER = ["park", "fault_handler"]
FAULT = ["third", "second", "first", "task"]
START = ["main", "reset_handler"]
# CFSR, HFSR, MMFAR, BFAR, SFSR, SFAR, FPCCR, VTOR, and the Non-secure CFSR and MMFAR
NAMED_REGISTERS = {0xe000ed28, 0xe000ed2c, 0xe000ed34, 0xe000ed38, 0xe000ede4, 0xe000ede8,
                   0xe000ef34, 0xe000ed08, 0xe002ed28, 0xe002ed34}


class Fault:
    """A machine whose handler has come to rest."""

    def __init__(self, farstack, stubs, core, *flags, source="firmware/cortex_m.c", beside=(),
                 **options):
        self.farstack, self.stubs = farstack, stubs
        flags = [flag if flag.startswith("-") else f"-D{flag}" for flag in flags]
        self.image = build_bare(source, core, *flags, **options)
        self.images = [self.image, *beside]
        loaders = [["-device", f"loader,file={image}"] for image in beside]
        self.machine = stubs.qemu_system(self.image, core, *sum(loaders, []))
        parked = self.image.symbol("parked")
        wait_for(lambda: self.word_at(parked), "the handler to come to rest")

    def word_at(self, address):
        return int(self.machine.monitor(f"x /1wx {address:#x}").split()[-1], 16)

    @property
    def psp(self):
        return self.word_at(self.image.symbol("task_frame")) ^ 0xffffffff

    def bt(self, *options, images=None, disturb=None):
        relay = self.stubs.relay(self.machine, disturb)
        images = self.images if images is None else images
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


def replacing(old, new):
    """Edits the target description. The texts are equally long, so its offsets hold."""
    return lambda packet: encode(packet.text.replace(old, new)) if old in packet.text else None


HIDE_PSP = replacing('name="psp', 'name="xyz')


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


@pytest.mark.parametrize("core", CORES[:2])
@pytest.mark.parametrize("flags", [(), ("STORE=0x70000000",), ("WILD=0",)])
def test_search_passes_over_stale_frames_and_other_tasks(fault, core, flags):
    board = fault(core, "OTHER_TASKS", *flags)
    thread = board.bt(disturb=HIDE_PSP)
    assert names(thread)[-4:] == FAULT
    assert "another" not in causes(thread)[0].get("message", "")
    assert int(thread["frames"][3]["sp"], 16) - board.psp in (32, 36)


def test_search_says_when_two_frames_fit_alike(fault):
    board = fault("cortex-m4", "TASK", "TWIN")
    assert "another fits as well" in causes(board.bt(disturb=HIDE_PSP))[0]["message"]


def test_search_that_finds_nothing_names_the_remedy(fault):
    board = fault("cortex-m4", "TASK")
    stack = board.image.symbol("main_stack")
    thread = board.bt("--ram", f"{stack:#x}-{stack + 1024:#x}", disturb=HIDE_PSP)
    assert names(thread) == [*HANDLER, "<HardFault>"]
    assert thread["end"]["reason"] == "missingRegister"
    assert "--reg psp=" in thread["end"]["message"]


@pytest.mark.parametrize("psp, reason", [(0x40004000, "unreadable"), (0xe000e010, "unreadable"),
                                         (0x20100000, "corrupt")])
def test_bad_psp_ends_the_stack(fault, psp, reason):
    thread = fault("cortex-m4", "TASK").bt("--reg", f"psp={psp:#x}")
    assert names(thread) == [*HANDLER, "<HardFault>"]
    assert thread["end"]["reason"] == reason
    assert f"{psp:#x}" in thread["end"]["message"]


@pytest.mark.parametrize("flags, name, address, flag", [
    (("STORE=0x70000010",), "HardFault", "0x70000010", "PRECISERR"),
    (("STORE=0x70000010", "OWN_HANDLERS"), "BusFault", "0x70000010", "PRECISERR"),
    (("WILD=0xb0000001", "OWN_HANDLERS"), "MemManage", "0xb0000000", "IACCVIOL"),
    (("WILD=0", "OWN_HANDLERS"), "UsageFault", "0x0", "INVSTATE"),
    (("OWN_HANDLERS",), "UsageFault", None, "UNDEFINSTR"),
])
def test_cause(fault, flags, name, address, flag):
    [cause] = causes(fault("cortex-m4", *flags).bt())
    assert (cause["name"], cause.get("address")) == (name, address)
    assert re.findall(r"\((\w+)\)", cause["message"]) == [flag]


def test_frame_that_could_not_be_pushed(fault):
    thread = fault("cortex-m4", "TASK", "WILD_SP=0x70001000").bt()
    assert names(thread) == [*HANDLER, "<HardFault>"]
    assert "STKERR" in causes(thread)[0]["message"]
    assert thread["end"]["reason"] == "corrupt"


@pytest.mark.parametrize("core, stack", [("cortex-m0", ()), ("cortex-m4", ("TASK", "FLOATING")),
                                         ("cortex-m33", ("FLOATING",))])
@pytest.mark.parametrize("style, handler, is_certain", [
    ("SPINS", ["fault_handler"], True), ("SHIM", ["park"], True), ("PUSHES", ["park"], False),
    ("LOSES_LR", ["fault_handler"], False), ("CALLS", HANDLER, False)])
def test_handlers_in_assembly(fault, core, stack, style, handler, is_certain):
    board = fault(core, f"HANDLER_{style}", *stack)
    thread = board.bt()
    board.check(thread, *handler, "<HardFault>", *FAULT, *([] if "TASK" in stack else START))
    if "TASK" not in stack:
        assert guesses(thread) == ([] if is_certain else FAULT + START)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("core", CORES[:2])
def test_handler_that_never_returns(fault, core, compiler):
    board = fault(core, "HANDLER_NORETURN", "-fno-asynchronous-unwind-tables", compiler=compiler)
    board.check(board.bt(), *HANDLER, "<HardFault>", *FAULT, *START)


def test_lockup(fault):
    """QEMU exits on a lockup, so the pc is put there from outside."""
    board = fault("cortex-m4", "HANDLER_SPINS")
    thread = board.bt("--reg", "pc=0xeffffffe")
    board.check(thread, "<Lockup>", "<HardFault>", *FAULT, *START)
    assert guesses(thread) == ["<HardFault>", *FAULT, *START]
    thread = board.bt("--reg", "pc=0xfffffffe", "--reg", "lr=0x101")
    assert (names(thread), thread["end"]["reason"]) == (["<Lockup>"], "missingRegister")


GC = ("-ffunction-sections", "-Wl,--gc-sections")


@pytest.mark.parametrize("compiler, flags", [
    *product(["gcc", "clang"], [GC, ("IN_RAM", "-Wl,--no-warn-rwx-segments"), ("-O0",)]),
    ("gcc", ("-flto", "-Os", *GC)), ("clang", ("-fuse-ld=lld", "-flto", *GC))])
def test_ways_of_linking(fault, compiler, flags):
    board = fault("cortex-m4", *flags, compiler=compiler)
    if GC[1] in flags:
        assert "discarded" not in board.image.tool("nm")
    thread = board.bt()
    board.check(thread, *HANDLER, "<HardFault>", *FAULT, *START)
    assert not guesses(thread)


@pytest.mark.parametrize("core", CORES[:2])
def test_without_tables_or_without_a_file(fault, core):
    board = fault(core, "TASK", "NESTED", "-g0", "-fno-asynchronous-unwind-tables")
    named = board.bt()
    assert [name for name in names(named) if name in FAULT] == FAULT
    bare = board.bt("--reg", f"psp={board.psp:#x}", images=[])
    assert [frame["pc"] for frame in bare["frames"]] == [frame["pc"] for frame in named["frames"]]


def test_boot_loader_and_application(fault):
    loader = build_bare("firmware/loader.c", "cortex-m4")
    board = fault(cortex_m("m4", "mps2-an386", 0x8000, 0x20008000), beside=[loader])
    thread = board.bt()
    board.check(thread, *HANDLER, "<HardFault>", *FAULT, *START, "boot", "reset_handler.loader")
    assert [frame["module"] for frame in thread["frames"][-3:]] == ["cortex_m", "loader", "loader"]


def test_file_tells_the_profile_where_the_stub_does_not(fault):
    board = fault("cortex-m4")
    thread = board.bt(disturb=replacing("arm.m-profile", "arm.anonymous"))
    board.check(thread, *HANDLER, "<HardFault>", *FAULT, *START)


@pytest.fixture
def trustzone(fault):
    source = "firmware/trustzone.c"
    other = build_bare(source, cortex_m("m33", "mps2-an505", 0x200000, 0x300000), "-DNON_SECURE")
    return lambda *flags: fault("cortex-m33", "-mcmse", *flags, source=source, beside=[other])


TO_OTHER = ["application", "reset_handler", "<FNC_RETURN>", "call_other", *START]


def test_fault_in_non_secure_code(trustzone):
    board = trustzone()
    thread = board.bt()
    board.check(thread, "fault_handler", "<HardFault>", "crash", *TO_OTHER)
    assert "UNDEFINSTR" in causes(thread)[0]["message"]


def test_fault_behind_a_secure_gateway(trustzone):
    board = trustzone("GATEWAY")
    thread = board.bt("--reg", f"msp_ns={board.word_at(board.image.symbol('other_sp')):#x}")
    board.check(thread, "fault_handler", "<HardFault>", "crash", "gateway", "<SG>", *TO_OTHER)
    assert not guesses(thread)


@pytest.mark.parametrize("flags", [(), ("FLOATING",)])
def test_non_secure_interrupt_of_secure_code(trustzone, flags):
    board = trustzone("INTERRUPT", *flags)
    board.check(board.bt(), "fault_handler", "<HardFault>", "crash", "pendsv_handler", "<PendSV>",
                "interrupted", *START)
