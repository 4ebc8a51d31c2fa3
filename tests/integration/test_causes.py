"""A report explains the crash. The guest prints the address that is to fault."""

import os
import re

import pytest

from harness import HOST, build, functions
from harness.cores import gdb_core, qemu_core

SMALL_MAIN_STACK = ("-s", "256k")


@pytest.fixture
def text_of(farstack, stubs):
    def text(guest, how, *options, stub=None):
        stub = stub or stubs.qemu_user(guest, *how.split(), options=SMALL_MAIN_STACK)
        writes = ["--allow-writes"] * guest.processor.needs_writes
        return farstack.run("bt", stub.endpoint, guest, "--sysroot", guest.processor.sysroot,
                            "--continue", *writes, *options).stdout.partition("\n\n")[0]
    return text


def numbered(text):
    return {int(number): name for number, name in re.findall(r"^#(\d+) +\w+ in (\w+)", text, re.M)}


def check_cause(farstack, stub, guest, message):
    cause = farstack.bt(stub, guest, "--continue")["threads"][0]["cause"]
    told = re.search(r"^0x\w+", stub.process.output(), re.M)[0]
    assert cause.pop("message", None) == message
    assert cause == {"name": "SIGSEGV", "address": told}


ACCESSES = {"member": "null pointer", "small": "in the first page, where nothing is mapped",
            "wild": None, "literal": "write to read-only memory"}


def test_the_address_of_a_fault(farstack, stubs, processor):
    guest = build("causes.c", processor)
    for how, message in ACCESSES.items():
        check_cause(farstack, stubs.qemu_user(guest, how), guest, message)


@pytest.mark.parametrize("how", ACCESSES)
def test_the_address_from_gdbserver(farstack, stubs, how):
    guest = build("causes.c", HOST)
    check_cause(farstack, stubs.gdbserver(guest, how), guest, ACCESSES[how])


@pytest.mark.parametrize("name", ["thumb", "aarch64", "ppc64le", "riscv64", "mips"])
def test_run_explains_too(farstack, name):
    guest = build("causes.c", name)
    for how, message in ACCESSES.items():
        result = farstack.run("run", "--", guest, how, status=139)
        ending = f": {message}\n" if message else "\n"
        assert f"SIGSEGV (address {result.stdout.strip()}){ending}" in result.stderr
    text = farstack.run("run", "--", guest, "thread", status=139).stderr
    assert "): stack overflow\n" in text and " in load_config " in text


def test_a_signal_that_was_sent_has_no_address(farstack, stubs):
    guest = build("causes.c", HOST)
    native, emulated = (
        farstack.bt(start(guest, "raise"), guest, "--continue")["threads"][0]["cause"]
        for start in (stubs.gdbserver, stubs.qemu_user))
    assert native == {"name": "SIGSEGV", "message": "sent by kill() or the like"}
    assert "address" not in emulated


def test_a_call_through_null(text_of):
    text = text_of(build("causes.c", "thumb"), "jump")
    assert "SIGSEGV (address 0x0): jump to a null pointer\n" in text


def test_files_keep_the_cause(farstack, stubs, folder):
    guest, foreign = build("causes.c", HOST), build("causes.c", "aarch64")
    expected = {"name": "SIGSEGV", "address": "0x7000000c"}
    farstack.bt(stubs.qemu_user(foreign, "wild"), foreign, "--continue", "--save", "snapshot")
    for file, program in [(gdb_core(folder, guest, "run wild"), guest),
                          (qemu_core(folder, foreign, "wild"), foreign), ("snapshot", foreign)]:
        assert farstack.run("bt", file, program, "--json").json["threads"][0]["cause"] == expected
    sent = farstack.run("bt", gdb_core(folder, guest, "run raise"), guest).stdout
    assert "stopped by SIGSEGV: sent by kill()" in sent


def test_an_overflow_shows_its_outer_end(farstack, stubs, text_of, processor):
    guest = build("causes.c", processor)
    # QEMU lets SPARC's register windows spill past the stack's end without a fault.
    text = text_of(guest, "main hoard" if processor.name == "sparc64" else "main")
    assert re.match(r"Thread \d+ stopped by SIGSEGV \(address 0x\w+\): stack overflow\n", text)
    assert list(numbered(text).values())[-2:] == ["load_config", "main"]
    assert text.count("\n") < 15 and "left out" not in text


@pytest.mark.parametrize("how", ["thread", "wander", "handled"])
def test_the_frames_of_an_overflow_keep_their_numbers(farstack, stubs, server, text_of, how):
    guest = build("causes.c", "riscv64")
    stub = stubs.qemu_user(guest, how)
    client = server.connect()
    client.attach(stub, guest)
    for _ in range(1 + (how == "handled")):
        client.call("resume", wait=True)
    text = farstack.run("bt", "--socket", server.path).stdout.partition("\n\n")[0]
    whole = functions(client.call("backtrace", maxFrames=100_000)["threads"][0])
    shown = numbered(text)
    assert len(whole) > 5000 and max(shown) == len(whole) - 1 and "load_config" in shown.values()
    assert all(whole[number] in (name, None) for number, name in shown.items())
    assert ("are left out" in text) == (how == "wander") and ": stack overflow\n" in text
    assert len(shown) < (400 if how == "wander" else 20)
    ends = client.call("backtrace", followOverflow=True)["threads"][0]
    assert len(ends["frames"]) + ends["omitted"]["count"] == len(whole)


@pytest.mark.parametrize("limit", [[], ["--max-frames", 100_000]])
def test_an_overflow_folds_with_its_arguments(farstack, limit):
    guest = build("causes.c", "aarch64", "-O0")
    text = farstack.run("run", "--args", *limit, guest, "thread", status=139).stderr
    text = text.partition("\n\n")[0]
    assert text.count("values aside\n") == 1 and "left out" not in text and text.count("\n") < 35
    pings = re.findall(r"^#(\d+) +\w+ in ping \(depth=(\d+)\)", text, re.M)[1:]
    assert int(pings[0][1]) > 1000 and [depth for _, depth in pings[-2:]] == ["2", "0"]
    assert len({2 * int(number) + 3 * int(depth) for number, depth in pings}) == 1


def test_a_limit_still_cuts_an_overflow(text_of):
    text = text_of(build("causes.c", "aarch64"), "main", "--max-frames", 2000)
    assert "stack overflow" in text and "more frames follow" in text and "load_config" not in text


def test_a_snapshot_holds_an_overflow(farstack, text_of):
    guest = build("causes.c", "thumb")
    live = text_of(guest, "main", "--save", "snapshot")
    assert farstack.run("bt", "snapshot", "--sysroot", guest.processor.sysroot).stdout == live


@pytest.mark.parametrize("how, overflows", [
    ("hoard", True), ("underrun", False), ("overrun", False)])
def test_only_an_overflow_is_called_one(stubs, text_of, how, overflows):
    native = build("causes.c", HOST)
    for text in (text_of(build("causes.c", "ppc"), how),
                 text_of(native, how, stub=stubs.gdbserver(native, how))):
        assert "SIGSEGV (address 0x" in text and ("stack overflow" in text) == overflows


def test_the_line_of_a_fault_is_quoted(text_of, folder):
    guest = build("causes.c", "aarch64").copy(folder)
    [source], line = guest.sources, guest.line("read_byte")
    assert f":{line}\n    {line} | return *byte; /* at read_byte */\n#1 " in text_of(guest, "small")

    edited = folder / source.name
    edited.write_bytes(b"\r\n" * (line - 1) + b"\t\x1b[2J\xff" + "\u00e9".encode() * 200 + b"\r\n")
    os.utime(guest, (0, 0))
    mapping = f"--source-map={source.parent}={folder}"
    quoted = text_of(guest, "small", mapping).splitlines()[2]
    assert re.fullmatch(rf"    {line} \| \\x1b\[2J\ufffd\u00e9+\.\.\. "
                        r"\(the file is newer than the program\)", quoted)
    edited.unlink()
    os.mkfifo(edited)
    assert " | " not in text_of(guest, "small", mapping)


def test_the_quoted_line_is_the_programs_own(farstack):
    guest = build("lookup.cpp", "aarch64")
    text = farstack.run("run", guest, status=134).stderr
    assert "stl_vector.h" in text
    assert re.findall(r"^ +(\d+) \| ", text, re.M) == [str(guest.line("main"))]
