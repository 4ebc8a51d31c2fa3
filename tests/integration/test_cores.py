"""Core files in place of a stub."""

import gzip
import lzma
import os
import shutil
import struct
import subprocess

import pytest

from accuracy.elf import PT_LOAD, Elf
from harness import HOST, PROCESSORS, build, chain, functions
from harness.cores import WITHOUT_CORES, gdb_core, host_core, qemu_core
from harness.dap import Editor

PT_NOTE = 4


def dumper(processor, *flags):
    return build("dumper.c", processor, "-pthread", *flags)


def bt(farstack, core, *operands, sysroot="/"):
    return farstack.run("bt", core, *operands, "--json", "--sysroot", sysroot).json


def warnings(result):
    return [(each["kind"], each["message"]) for each in result.get("warnings", [])]


def own_frames(thread):
    return [(frame["function"], frame["line"]) for frame in thread["frames"]
            if frame.get("file", "").endswith("dumper.c") and frame["function"] != "spin"]


def check_threads(result, guest, crash=("fault", "crasher"), signal="SIGSEGV"):
    assert (result["signal"], warnings(result)) == (signal, [])
    crashed, *others = result["threads"]
    assert own_frames(crashed) == guest.chain(*crash)
    assert sorted(map(own_frames, others)) == sorted(
        [guest.chain("block", "main"), guest.chain("block", "blocker"), guest.chain("spinner")])
    for thread in result["threads"]:
        assert thread["end"]["reason"] == "outermost"
        assert not any(frame.get("guess") for frame in thread["frames"])


@pytest.fixture(scope="module")
def guest():
    return dumper(HOST)


@pytest.fixture(scope="module")
def core(guest, tmp_path_factory):
    """Of the host. It is shared between tests."""
    return host_core(tmp_path_factory.mktemp("core"), guest)


@pytest.fixture(scope="module")
def arm_core(tmp_path_factory):
    """It lacks the list of files, and their headers and code."""
    return qemu_core(tmp_path_factory.mktemp("core"), dumper("aarch64"))


def write(path, data):
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("name", [name for name in PROCESSORS if name not in WITHOUT_CORES])
def test_qemu(name, farstack, folder):
    """QEMU 10 leaves out the vDSO, through which the handler returns."""
    guest = dumper(name)
    result = bt(farstack, qemu_core(folder, guest, "handler"), guest,
                sysroot=guest.processor.sysroot)
    check_threads(result, guest, ("handler", "fault", "crasher"), "SIGABRT")
    assert [frame["kind"] for frame in result["threads"][0]["frames"]].count("signal") == 1


@pytest.mark.parametrize("name", ["riscv64", "s390x"])
def test_gcore_through_a_stub(name, farstack, stubs, folder):
    """QEMU writes no core for RISC-V, and none with the registers in which s390x parks others."""
    guest = build("crash.c", name, "-static")
    live = stubs.qemu_user(guest, "inline")
    core = gdb_core(folder, guest, "set auto-connect-native-target off",
                    f"target remote {live.endpoint.removeprefix('unix:')}", "continue")
    [expected] = farstack.bt(stubs.qemu_user(guest, "inline"), guest, "--continue",
                             "--registers")["threads"]
    [thread] = bt(farstack, core, guest, "--registers")["threads"]
    assert chain(thread) == guest.chain("third", "inner", "outer", "inlines", "main.inline")
    assert thread["frames"][0]["pc"] == expected["frames"][0]["pc"]
    assert name != "s390x" or "f15" in thread["frames"][0]["registers"]


def test_the_host_s_needs_no_operand(farstack, core, guest):
    check_threads(bt(farstack, core), guest)
    check_threads(bt(farstack, core, guest), guest)
    assert "stopped by SIGSEGV" in farstack.run("bt", core).stdout


def test_gcore(farstack, folder, guest):
    check_threads(bt(farstack, gdb_core(folder, guest, "run")), guest)


def test_qemu_s_program_is_found_by_its_name(farstack, arm_core):
    guest = dumper("aarch64")
    check_threads(bt(farstack, arm_core, sysroot=guest.processor.sysroot), guest)


def test_a_missing_library_is_no_damage(farstack, folder):
    guest = dumper("aarch64")
    library = shutil.copy(guest.processor.sysroot / "lib/libc.so.6", folder / "libgone.so")
    core = qemu_core(folder, guest, options=["-E", f"LD_PRELOAD={library}"])
    library.unlink()
    result = bt(farstack, core, guest, sysroot=guest.processor.sysroot)
    assert "missingFile" in dict(warnings(result))
    assert chain(result["threads"][0], "crasher") == guest.chain("fault", "crasher")
    assert "corrupt" not in [thread["end"]["reason"] for thread in result["threads"]]


@pytest.mark.parametrize("name, flags", [("aarch64", ()), ("mips", ()), ("ppc64", ("-static",))])
def test_another_build_without_a_build_id(name, flags, farstack, folder):
    guest, other = dumper(name, *flags), dumper(name, *flags, "-DOTHER_BUILD")
    core, sysroot = qemu_core(folder, guest), guest.processor.sysroot
    check_threads(bt(farstack, core, guest, sysroot=sysroot), guest)
    result = bt(farstack, core, other, sysroot=sysroot)
    assert str(other) in dict(warnings(result))["mismatch"]
    assert not any(map(own_frames, result["threads"]))


def test_another_build_or_processor(farstack, core):
    other = dumper(HOST, "-DOTHER_BUILD")
    assert str(other) in dict(warnings(bt(farstack, core, other)))["mismatch"]
    assert "is a core of" in farstack.run("bt", core, dumper("mips"), status=1).stderr


def test_a_cut_core_gives_what_survives(farstack, arm_core, folder):
    guest = dumper("aarch64")
    options = {"sysroot": guest.processor.sysroot}
    whole = bt(farstack, arm_core, guest, **options)["threads"]
    elf = Elf(arm_core)
    sp = int(whole[0]["frames"][0]["sp"], 16)
    [stack] = [each for each in elf.segments
               if each.type == PT_LOAD and 0 <= sp - each.address < each.file_size]
    cut = write(folder / "cut", elf.data[:stack.offset + sp - stack.address])
    result = bt(farstack, cut, guest, **options)
    assert "cut short" in dict(warnings(result))["badFile"]
    assert result["threads"][0]["end"]["reason"] == "unreadable"
    assert functions(result["threads"][0]) == ["fault", "crasher"]
    for thread, true in zip(result["threads"], whole, strict=True):
        pcs = [frame["pc"] for frame in thread["frames"] if not frame.get("guess")]
        assert pcs and pcs == [frame["pc"] for frame in true["frames"]][:len(pcs)]


@pytest.mark.parametrize("size, cause", [(0, "is empty"), (1, "cut short"), (200, "cut short")])
def test_a_core_without_registers(size, cause, farstack, core, folder):
    cut = write(folder / "cut", core.read_bytes()[:size])
    assert cause in farstack.run("bt", cut, status=1).stderr


def test_damaged_notes_leave_the_threads_before(farstack, arm_core, folder):
    elf = Elf(arm_core)
    [notes] = [each for each in elf.segments if each.type == PT_NOTE]
    data = bytearray(elf.data)
    last = data.rindex(struct.pack("<III", 5, 392, 1), notes.offset, notes.offset + notes.file_size)
    data[last:last + 12] = b"\xff" * 12
    result = bt(farstack, write(folder / "damaged", data), dumper("aarch64"))
    assert "damage in its notes" in dict(warnings(result))["badFile"]
    assert len(result["threads"]) == 3


def zstd(data):
    return subprocess.run(["zstd"], input=data, capture_output=True, check=True).stdout


@pytest.mark.parametrize("pack", [zstd, lambda data: gzip.compress(data, 1),
                                  lambda data: lzma.compress(data, preset=0)],
                         ids=["zstd", "gzip", "xz"])
def test_compressed(pack, farstack, arm_core, folder):
    guest, data = dumper("aarch64"), arm_core.read_bytes()
    sysroot, packed = guest.processor.sysroot, pack(data[:5000]) + pack(data[5000:])
    check_threads(bt(farstack, write(folder / "whole", packed), guest, sysroot=sysroot), guest)
    cut = write(folder / "cut", packed[:len(packed) * 9 // 10])
    assert "cut short" in dict(warnings(bt(farstack, cut, guest, sysroot=sysroot)))["badFile"]
    assert "set TMPDIR" in farstack.run("bt", cut, env={"TMPDIR": folder / "no"}, status=1).stderr


def test_another_compression_is_named(farstack, folder):
    packed = write(folder / "core.lz4", bytes.fromhex("04224d18 6440a7 00000000 055dcc02"))
    assert "'lz4 -d'" in farstack.run("bt", packed, status=1).stderr


def test_swapped_operands(farstack, core, guest):
    message = farstack.run("bt", guest, core, status=1).stderr
    assert "not a core file" in message and "comes before the ELF files" in message


def test_a_name_with_the_time_of_day(farstack, core, folder):
    os.symlink(core, folder / "core-12:30:59")
    assert bt(farstack, "core-12:30:59")["signal"] == "SIGSEGV"


def test_a_file_cannot_run(client, farstack, core, door):
    assert client.error("attach", endpoint=core, share=door).kind == "unsupported"
    assert client.call("attach", endpoint=core)["state"] == "stopped"
    for method in ("resume", "step", "interrupt"):
        assert client.error(method).kind == "unsupported"
    assert client.error("profile", durationMs=1).kind == "unsupported"
    assert client.call("backtrace")["signal"] == "SIGSEGV"
    assert client.call("detach") == {}
    for words in (["bt", core, "--continue"], ["bt", core, "--until", "main"], ["profile", core],
                  ["watch", core]):
        result = farstack.run(*words, status=1)
        assert "cannot run" in result.stderr and result.stdout == ""


def test_code_comes_from_the_file_and_nothing_is_made_up(client, arm_core):
    guest = dumper("aarch64")
    client.call("attach", endpoint=arm_core, elf=[guest])
    frame = client.call("backtrace")["threads"][0]["frames"][0]
    at = int(frame["fileAddress"], 16)
    assert client.call("readMemory", address=frame["pc"], length=8)["data"] == (
        guest.path.read_bytes()[at:at + 8].hex())
    assert client.error("readMemory", address="0x10", length=8).kind == "unreadable"


def test_a_core_that_shrinks_while_it_is_open(client, core, folder):
    copy = shutil.copy(core, folder)
    client.call("attach", endpoint=copy)
    os.truncate(copy, 0)
    assert len(client.call("backtrace")["threads"]) == 4


def test_under_a_server(farstack, server, core, guest):
    check_threads(bt(farstack, core, "--socket", server.path), guest)


def test_in_an_editor(farstack, core, guest):
    with Editor(farstack) as editor:
        editor.call("attach", endpoint=core)
        editor.call("configurationDone")
        stop = editor.event("stopped")
        assert (stop["reason"], stop["text"]) == ("exception", "SIGSEGV")
        assert len(editor.call("threads")["threads"]) == 4
        assert [(frame["name"], frame["line"]) for frame in editor.stack(stop)[:2]] == (
            guest.chain("fault", "crasher"))
        assert "cannot run" in editor.error("continue", threadId=stop["threadId"])
        editor.call("disconnect")
