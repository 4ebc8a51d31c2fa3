"""Instruction analysis: beside the compilers' tables, and where no table can help."""

import re
import subprocess

import pytest

from harness import PROCESSORS, TOOLS, build, chain, functions, to_main

SMALL_STACK = ("-s", "262144")


@pytest.mark.parametrize("name",
                         ["aarch64", "ppc", "ppc64le", "x86_64", "riscv64", "s390x", "mips"])
def test_rows_agree_with_the_tables_of_the_c_library(name):
    sysroot = PROCESSORS[name].sysroot
    [libc, *_] = [*sysroot.glob("lib/libc.so.6"), *sysroot.glob("lib/x86_64-*/libc.so.6")]
    report = subprocess.run([TOOLS / "compare_rows", "-v", "-s", "61", libc], check=True,
                            capture_output=True, text=True).stdout
    for direction in report.splitlines()[-2:]:
        counts = {key: int(count) for key, count in re.findall(r"(\S+)=(\d+)", direction)}
        total = sum(counts.values())
        assert total > 500 and counts["no-row"] < 0.2 * total, report
        assert counts["frame-differs"] + counts["register-differs"] < 0.005 * total, report


@pytest.mark.parametrize("stripped", [False, True])
def test_only_caller_of_a_function_without_return_address(farstack, stubs, folder, stripped):
    guest = build("doomed.c", "armel", compiler="clang")
    given = guest.copy(folder)
    if stripped:
        given.tool("strip")
    [thread] = farstack.bt(stubs.qemu_user(guest, "panic"), given, "--continue")["threads"]
    frames = thread["frames"]
    addresses = [hex(int(frame["fileAddress"], 16) - (level > 0))
                 for level, frame in enumerate(frames[:4])]
    assert guest.tool("addr2line", "-f", "-e", after=addresses).split()[::2] == [
        "fault", "panic", "check", "main"]
    assert [bool(frame.get("guess")) for frame in frames[:4]] == [False, False, True, True]


def test_two_possible_calls_end_the_stack(crash):
    guest = build("doomed.c", "armel", compiler="clang")
    assert guest.tool("objdump", "--disassemble=check_twice").count("<panic_twice>") == 2
    thread = crash(guest, "twice")
    assert [frame["function"] for frame in thread["frames"]] == ["fault", "panic_twice"]
    assert thread["end"]["reason"] == "noUnwindInfo"
    assert "return address" in thread["end"]["message"]


@pytest.mark.parametrize("name", ["thumb", "aarch64", "ppc", "x86_64", "riscv64", "mipsel"])
def test_code_that_exists_only_in_the_target(crash, name):
    guest = build("doomed.c", name)
    thread = crash(guest, "copy")
    assert chain(thread) == [*guest.chain("fault"), (None, None),
                             *guest.chain("through_copy", "main.copy")]
    assert to_main(thread)[2]["method"] == "analysis"
    assert not any(frame.get("guess") for frame in to_main(thread))


@pytest.mark.parametrize("name, flags", [("thumb", ["-g0"]), ("x86_64", []), ("riscv64", ["-g0"])])
def test_unbounded_recursion(farstack, stubs, name, flags):
    guest = build("doomed.c", name, *flags)

    def overflow():
        return stubs.qemu_user(guest, "endless", options=SMALL_STACK)
    [cut] = farstack.bt(overflow(), guest, "--continue")["threads"]
    assert len(cut["frames"]) == 1024 and cut["end"]["reason"] == "limit"
    [whole] = farstack.bt(overflow(), guest, "--continue", "--max-frames", 100000)["threads"]
    *repeated, last = functions(whole)
    assert len(repeated) > 1024 and set(repeated) == {"endless"} and last == "main"
    text = farstack.run("bt", overflow().endpoint, guest, "--continue").stdout
    assert len(text.splitlines()) < 12 and f"\n#{len(repeated)} " in text
