"""Code that compilers make besides plain functions, and instruction sets besides the usual ones."""

import re

import pytest

from accuracy import replay, sampling
from accuracy.case import make_case
from accuracy.verdicts import RIGHT
from harness import FARSTACK, build, build_bare, chain, functions, to_main, wait_for

NO_TABLES = ("-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")


def names_by_addr2line(guest, frames):
    addresses = [hex(int(frame["fileAddress"], 16) - (level > 0))
                 for level, frame in enumerate(frames)]
    return guest.tool("addr2line", "-f", "-e", after=addresses).split()[::2]


def stripped(guest, folder):
    copy = guest.copy(folder)
    copy.tool("strip", "--remove-section=.pdr")
    return copy


def is_certain(frames):
    return not any(frame.get("guess") for frame in frames)


@pytest.mark.parametrize("way", [
    ("riscv64-outlined", "repeats", "clang", "Oz", "nofp"),
    ("riscv64-outlined", "probes", "clang", "Oz", "fp"),
    ("aarch64-outlined", "repeats", "clang", "Oz", "fp"),
    ("thumb-outlined", "repeats", "clang", "Oz", "nofp"),
    ("aarch64-sve", "vectors", "gcc", "O2", "nofp"),
    ("aarch64-sve", "vectors", "clang", "Os", "fp"),
    ("mips16", "frames", "gcc", "Os", "nofp"),
    ("micromips", "exits", "clang", "O2", "fp"),
    ("thumb1", "frames", "clang", "O2", "nofp"),
], ids="-".join)
def test_every_stack_is_right_along_the_way(stubs, server, way):
    case = make_case(stubs, *way)
    steps = 20 if b"__asan_init" in FARSTACK.read_bytes() else 250
    samples = sampling.plan(case.trace, steps, seed=0)
    scores = replay.score_farstack(case, ["tables", "stripped"], samples, server)
    assert len(samples) == steps
    for score in scores.values():
        assert score.verdicts[RIGHT] + score.excused == steps, score.misses
    assert scores["tables"].doubted == 0, scores["tables"].misses


@pytest.mark.parametrize("flags", [(), NO_TABLES, (*NO_TABLES, "-fomit-frame-pointer")], ids=str)
def test_vector_frames_at_two_lengths(stubs, client, flags):
    guest = build("vectors.c", "aarch64", "-march=armv8.2-a+sve", "-static", *flags)
    client.call("attach", endpoint=stubs.qemu_user(guest).endpoint, elf=[guest])
    sizes = []
    for _ in range(2):
        client.call("resume", until="pause_here", wait=True)
        frames = to_main(client.call("backtrace")["threads"][0])
        assert [frame["function"] for frame in frames] == [
            "pause_here", "keeps_vectors", "passes_vectors", "with_length", "main"]
        assert is_certain(frames)
        sizes.append(int(frames[2]["sp"], 16) - int(frames[1]["sp"], 16))
    assert sizes[0] - sizes[1] >= 16 * (128 - 32)


@pytest.mark.parametrize("name", ["arm", "thumb"])
@pytest.mark.parametrize("is_stripped", [False, True])
def test_stops_inside_epilogues(stubs, client, folder, name, is_stripped):
    guest = build("epilogues.c", name, "-static", "-g0")
    client.call("attach", endpoint=stubs.qemu_user(guest).endpoint,
                elf=[stripped(guest, folder) if is_stripped else guest])
    client.call("resume", until=hex(guest.symbol("caller")), wait=True)
    stops = 0
    while True:
        frames = client.call("backtrace", maxFrames=3)["threads"][0]["frames"]
        names = names_by_addr2line(guest, frames)
        if names[0] == "main":
            break
        if names[0].startswith("leaves_"):
            assert names[1:] == ["caller", "main"] and is_certain(frames), frames
            stops += 1
        client.call("step")
    assert stops >= 14


@pytest.mark.parametrize("name", ["mips", "mipsel"])
def test_mips16_around_the_c_library(crash, name):
    guest = build("crash.c", name, "-mips16", "-fno-crossjumping")
    thread = crash(guest, "qsort")
    found = chain(thread)
    assert [found[0], *found[-2:]] == guest.chain("compare", "sort", "main.qsort")
    assert is_certain(thread["frames"]) and thread["end"]["reason"] == "outermost"


def test_line_of_a_first_instruction_in_mips16(farstack, stubs):
    guest = build("crash.c", "mips", "-mips16")
    [thread] = farstack.bt(stubs.qemu_user(guest, "deep"), guest, "--until", "second")["threads"]
    assert chain(thread)[:2] == [("second", guest.line("second") - 1), *guest.chain("first")]


def test_step_takes_a_delay_slot_of_mips16_along(stubs, client):
    guest = build("crash.c", "mips", "-mips16", "-static")
    listing = guest.tool("objdump", "--disassemble=first")
    call = re.search(r"(\w+):.*\tjalr?\t", listing)[1]
    client.call("attach", endpoint=stubs.qemu_user(guest, "deep").endpoint, elf=[guest])
    client.call("resume", until=f"0x{call}", wait=True)
    client.call("step")
    assert functions(client.call("backtrace")["threads"][0]) == ["second", "first", "main"]


# QEMU 7.2 moves only half of each word in microMIPS's swm, which gcc makes.
@pytest.mark.parametrize("compiler, flag, cpu",
                         [("gcc", "-mips16", "24Kc"), ("clang", "-mmicromips", "M14Kc")])
def test_compressed_mips(farstack, stubs, folder, compiler, flag, cpu):
    guest = build("compressed.c", "mipsel", flag, "-msoft-float", "-mno-abicalls", "-G0",
                  "-fno-pie", "-static", "-nostdlib", compiler=compiler)
    marks = ["leaf", "with_array", "keeps_registers", "main"]

    def stack(given, *options):
        stub = stubs.qemu_user(guest, options=("-cpu", cpu))
        return farstack.bt(stub, given, *options)["threads"][0]

    assert functions(stack(guest, "--continue")) == marks
    assert functions(stack(guest, "--until", "with_array")) == marks[1:]
    frames = stack(stripped(guest, folder), "--continue")["frames"][:len(marks)]
    assert names_by_addr2line(guest, frames) == marks and is_certain(frames)


@pytest.mark.parametrize("is_stripped", [False, True])
def test_kernel_that_idles_in_a_leaf(farstack, stubs, folder, is_stripped):
    guest = build_bare("firmware/idle_pc.c", "i386-pc", *NO_TABLES)
    machine = stubs.qemu_system(guest, "i386-pc")
    wait_for(lambda: f"EIP={guest.symbol('idle') + 1:08x}" in machine.monitor("info registers"),
             "the kernel to idle")
    given = stripped(guest, folder) if is_stripped else guest
    frames = farstack.run("bt", machine.endpoint, given, "--json").json["threads"][0]["frames"]
    assert names_by_addr2line(guest, frames) == ["idle", "schedule", "with_array", "main", "_start"]
    assert is_certain(frames)


def test_stop_inside_a_call_that_has_overwritten_the_link(stubs, server):
    """finish() keeps no return address, and its auipc leaves a false one in ra."""
    case = make_case(stubs, "riscv64-outlined", "exits", "clang", "Oz", "nofp")
    trace = case.trace
    index = next(index for index, moment in enumerate(trace.moments)
                 if " finish+" in trace.places[moment.pc] and
                 trace.instructions[moment.pc].startswith("jalr"))
    moves = [trace.moments[0].pc, *sampling.moves_between(trace.moments, 0, index)]
    samples = [sampling.Sample(trace.moments[index], moves)]
    for score in replay.score_farstack(case, ["tables", "stripped"], samples, server).values():
        assert (score.lost, score.false_ends) == (1, 0), score.misses
