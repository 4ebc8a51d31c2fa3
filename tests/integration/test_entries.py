"""Exception entries as systems write them, at each of their instructions."""

import pytest

from harness import BOARDS, build_bare, packets, wait_for

FAULTS = {"aarch64-virt": ("data abort", "0xbad00000"), "arm-virt": ("data abort", "0xf0000000"),
          "riscv-virt": ("load access fault", "0x10"), "ppc-e500": ("data TLB error", "0x70000010"),
          "x86_64-pc": ("page fault", "0x7ad00000"), "i386-pc": ("page fault", "0x7ad00000")}
INTERRUPTS = {"aarch64-virt": "IRQ", "arm-virt": "IRQ", "riscv-virt": "machine software interrupt",
              "ppc-e500": "decrementer", "x86_64-pc": "interrupt 8", "i386-pc": "interrupt 8"}
X86 = ["x86_64-pc", "i386-pc"]
PROGRAM = ["trap", "third", "second", "main", "_start"]


def build(board, style, **options):
    sources = ["x86.S" if board in X86 else f"{BOARDS[board].processor.arch}.S", "main.c"]
    if "COMPILED" in style:
        sources.append("x86_compiled.c")
    return build_bare([f"firmware/entries/{source}" for source in sources], board,
                      *(word if word.startswith("-") else f"-D{word}" for word in style.split()),
                      **options)


def names(frames):
    return ["<>" if "cause" in frame else frame.get("function") for frame in frames]


def beyond_first_boundary(thread):
    frames = thread["frames"]
    assert "<>" in names(frames), (frames[0]["pc"], names(frames), thread["end"])
    first = names(frames).index("<>")
    return frames[first]["cause"], frames[first + 1:]


def check(image, thread, expected):
    _, frames = beyond_first_boundary(thread)
    where = thread["frames"][0]["pc"], thread["end"]
    assert names(frames) == expected, where
    assert not [frame for frame in thread["frames"] if frame.get("guess")], where
    assert {int(frame["pc"], 16) for frame in frames
            if frame.get("function") == "trap"} == {image.symbol("culprit")}, where
    assert thread["end"]["reason"] == "outermost", where


def arrive(client, stubs, image, board, style, **options):
    """Stops on the first instruction of the innermost exception."""
    machine = stubs.qemu_system(image, board, "-S")
    client.call("attach", **{"endpoint": machine.endpoint, "elf": [image], **options})
    vector = image.symbol("entry" if "COMPILED" in style else "vector")
    for _ in range(2 if "NESTED" in style.split() else 1):
        client.call("resume", until=hex(vector), wait=True)


def each_instruction(client, image):
    """The thread at each, until the handler returns or hangs."""
    seen = [hex(image.symbol("culprit"))]
    while True:
        [thread] = client.call("backtrace")["threads"]
        if (pc := hex(int(thread["frames"][0]["pc"], 16))) in seen:
            assert len(seen) > 5
            return
        seen.append(pc)
        yield thread
        client.call("step")


STYLES = ["IN_VARIABLE", "UNLESS_NESTED INTERRUPT", "UNLESS_NESTED NESTED ENDLESS",
          "ALIGNS ENDLESS"]


@pytest.mark.parametrize("board, style", [
    *((board, style) for board in FAULTS if board != "i386-pc" for style in STYLES),
    ("aarch64-virt", "ON_SP_EL0 IN_VARIABLE PER_CPU ENDLESS"),
    ("aarch64-virt", "UNLESS_NESTED NESTED"),
    ("arm-virt", "THUMB UNLESS_NESTED ENDLESS"), ("arm-virt", "ALIGNS"),
    ("riscv-virt", "SUPERVISOR"),
    ("x86_64-pc", "COMPILED"), ("x86_64-pc", "COMPILED NO_ERROR_CODE ENDLESS -O0"),
    ("x86_64-pc", "USER"), ("i386-pc", "COMPILED NO_ERROR_CODE"), ("i386-pc", "USER ENDLESS"),
    ("i386-pc", "UNLESS_NESTED INTERRUPT")])
def test_every_instruction(client, stubs, board, style):
    image = build(board, style)
    arrive(client, stubs, image, board, style)
    expected = (["trap", "handler", "entry", "<>"] if "NESTED" in style.split() else []) + PROGRAM
    wanted = ((INTERRUPTS[board], None) if "INTERRUPT" in style else
              ("invalid opcode", None) if "NO_ERROR_CODE" in style else FAULTS[board])
    for thread in each_instruction(client, image):
        cause, frames = beyond_first_boundary(thread)
        if "the stub hides" in cause.get("message", ""):
            # Until the entry has left the exception's mode, QEMU has no way to show ARM's sp.
            assert int(thread["frames"][0]["pc"], 16) <= image.symbol("entry") + 8
            assert int(frames[0]["pc"], 16) == image.symbol("culprit")
            assert names(frames) == expected[:len(frames)]
            continue
        check(image, thread, expected)
        assert (cause["name"], cause.get("address")) == wanted, (thread["frames"][0]["pc"], cause)


def stack_at(farstack, machine, *operands):
    return farstack.run("bt", machine.endpoint, *operands, "--json").json["threads"][0]


def stack_in_handler(farstack, stubs, image, board):
    return stack_at(farstack, stubs.qemu_system(image, board, "-S"), image, "--until", "serve")


def places(thread):
    return [(frame["pc"], frame["sp"], frame["kind"], frame.get("guess"))
            for frame in beyond_first_boundary(thread)[1]]


@pytest.mark.parametrize("board", FAULTS)
def test_without_symbols_or_tables(farstack, stubs, folder, board):
    image = build(board, "UNLESS_NESTED NESTED ENDLESS -fno-asynchronous-unwind-tables")
    stripped = image.copy(folder)
    stripped.tool("strip")
    machine = stubs.qemu_system(image, board, "-S")
    whole = stack_at(farstack, machine, image, "--until", "serve")
    check(image, whole, ["trap", "handler", "entry", "<>", *PROGRAM])
    assert places(stack_at(farstack, machine, stripped)) == places(whole)


@pytest.mark.parametrize("board", [board for board in FAULTS if board != "arm-virt"])
def test_an_entry_that_jumps_to_an_ordinary_function(farstack, stubs, board):
    image = build(board, "JUMPS")
    thread = stack_in_handler(farstack, stubs, image, board)
    assert names(thread["frames"][:3]) == ["serve", "handler", "<>"]
    check(image, thread, PROGRAM)


@pytest.mark.parametrize("board, word", [
    ("aarch64-virt", "0"), ("aarch64-virt", "stack"), ("arm-virt", "second"),
    ("riscv-virt", "stack"), ("ppc-e500", "stack"), ("x86_64-pc", "second"),
    ("i386-pc", "0x41414141")])
def test_a_frame_that_was_overwritten_is_not_believed(farstack, stubs, board, word):
    image = build(board, f"IN_VARIABLE SMASHES={word}")
    thread = stack_in_handler(farstack, stubs, image, board)
    assert names(thread["frames"][:4]) == ["serve", "handler", "entry", "<>"]
    assert all(frame.get("guess") for frame in thread["frames"][4:]), thread["frames"][4]
    assert thread["end"]["reason"] != "outermost"


@pytest.mark.parametrize("board", ["aarch64-virt", "riscv-virt"])
def test_a_task_that_the_handler_has_chosen_is_not_the_one_interrupted(farstack, stubs, board):
    thread = stack_in_handler(farstack, stubs, build(board, "IN_VARIABLE SWITCHES"), board)
    _, frames = beyond_first_boundary(thread)
    assert frames[0]["function"] == "second" and frames[0]["guess"]


@pytest.mark.parametrize("style, cause", [("BANKED", "data abort"), ("BANKED -O0", "data abort"),
                                          ("BANKED INTERRUPT ENDLESS -g0 -mthumb", "IRQ")])
def test_a_stack_that_the_stub_hides_is_searched_for(farstack, stubs, style, cause):
    image = build("arm-virt", style)
    found, frames = beyond_first_boundary(stack_in_handler(farstack, stubs, image, "arm-virt"))
    assert (found["name"], names(frames)) == (cause, PROGRAM)
    assert [bool(frame.get("guess")) for frame in frames] == [False, True, True, True, True]


@pytest.mark.parametrize("style", ["IN_VARIABLE", "ENDLESS"])
def test_x86_with_a_stub_that_hides_the_table(farstack, stubs, style):
    def no_monitor(packet):
        return packets.encode("qUnknown") if packet.text.startswith("qRcmd") else None

    image = build("x86_64-pc", style)
    relay = stubs.relay(stubs.qemu_system(image, "x86_64-pc", "-S"), no_monitor)
    thread = stack_at(farstack, relay, image, "--until", "serve")
    check(image, thread, PROGRAM)
    assert beyond_first_boundary(thread)[0] == {"name": "exception"}


def test_a_system_call_on_x86_64(farstack, stubs):
    image = build("x86_64-pc", "USER SYSTEM_CALL IN_VARIABLE")
    thread = stack_in_handler(farstack, stubs, image, "x86_64-pc")
    check(image, thread, PROGRAM)
    assert beyond_first_boundary(thread)[0] == {"name": "system call"}


def test_a_32_bit_kernel_on_a_64_bit_machine(farstack, stubs):
    image = build("i386-pc", "IN_VARIABLE")
    thread = stack_at(farstack, stubs.qemu_system(image, "x86_64-pc", "-S"), image, "--until",
                      "serve")
    check(image, thread, PROGRAM)
    assert beyond_first_boundary(thread)[0]["name"] == "page fault"


def test_a_32_bit_file_is_refused_in_long_mode(farstack, stubs):
    image = build("x86_64-pc", "ENDLESS")
    machine = stubs.qemu_system(image, "x86_64-pc")
    wait_for(lambda: machine.word_at(image.symbol("count")), "the handler")
    result = farstack.run("bt", machine.endpoint, build("i386-pc", "ENDLESS"), status=None)
    assert result.status != 0 and "is for i386" in result.stderr
