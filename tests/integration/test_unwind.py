"""The method `unwind`, with the bytes that a real GDB reads."""

import re

import pytest

from harness import build, build_bare, chain, wait_for
from harness.debuggers import Gdb
from harness.node import listing, run_client
from harness.scenes import DEEP, check_qsort

DEPTH = 64


class Debugged:
    def __init__(self, processes, stub, guest):
        self.gdb = Gdb(processes, guest)
        self.gdb.do("set auto-connect-native-target off")
        self.gdb.connect(stub.endpoint.removeprefix("unix:"))
        self.guest = guest

    def table(self, command, pattern):
        return dict(re.findall(pattern, self.gdb.do(command), re.M))

    def auxv(self):
        return self.table("info auxv", r"^(\d+) .* (0x[0-9a-f]+)$")

    def read(self, address, length):
        text = self.gdb.do(f"python exec('try: print(bytes(gdb.selected_inferior().read_memory("
                           f"{address}, {length})).hex())\\nexcept gdb.MemoryError: print()')")
        return text.split("\n")[-2]

    def answers(self, client, registers=None, **params):
        """Every result, up to the one without needs."""
        registers = registers or self.table("info registers", r"^(\w+) +(0x[0-9a-f]{1,16})\s")
        memory, results = [], []
        while not results or "needs" in results[-1]:
            assert len(results) < 12
            results.append(client.call("unwind", elf=[str(self.guest)], registers=registers,
                                       memory=memory, **params))
            memory += [{"address": need["address"], "data": self.read(**need)}
                       for need in results[-1].get("needs", [])]
        final = results[-1]["threads"][0]["frames"]
        for result in results[:-1]:
            [thread] = result["threads"]
            assert thread["end"]["reason"] == "unreadable"
            assert pcs(thread["frames"]) == pcs(final)[:len(thread["frames"])]
        return results


def pcs(frames):
    return [frame["pc"] for frame in frames if frame["kind"] != "inline"]


def crashed(processes, stubs, guest, *arguments):
    debugged = Debugged(processes, stubs.qemu_user(guest, *arguments), guest)
    debugged.gdb.run("continue")
    return debugged


@pytest.mark.parametrize("name, flags, has_auxv", [
    ("aarch64", [], True), ("thumb", [], False), ("ppc", ["-static"], False),
    ("x86_64", ["-Wl,--build-id=none"], True)])
def test_a_deep_stack_takes_few_calls(client, processes, stubs, name, flags, has_auxv):
    guest = build("crash.c", name, *flags)
    debugged = crashed(processes, stubs, guest, "recurse", str(DEPTH))
    results = debugged.answers(client, sysroot=str(guest.processor.sysroot),
                               auxv=debugged.auxv() if has_auxv else None)
    [thread] = results[-1]["threads"]
    assert chain(thread) == guest.chain("third", "recurse.last", *["recurse"] * (DEPTH - 1),
                                        "main.recurse")
    assert thread["end"]["reason"] == "outermost"
    assert results[-1]["warnings"] == []
    assert len(results) <= 6


def test_through_a_library(client, processes, stubs):
    guest = build("crash.c", "aarch64")
    debugged = crashed(processes, stubs, guest, "qsort")
    results = debugged.answers(client, sysroot=str(guest.processor.sysroot))
    check_qsort(results[-1]["threads"][0], guest)


def test_a_program_is_found_from_deep_in_a_library(client, processes, stubs):
    guest = build("crash.c", "aarch64")
    debugged = crashed(processes, stubs, guest, "abort")
    result = debugged.answers(client, sysroot=str(guest.processor.sysroot))[-1]
    assert chain(result["threads"][0])[-1:] == guest.chain("main.abort")
    assert result["warnings"] == []


@pytest.mark.parametrize("name, link, size", [
    ("mips", "ra", 8), ("aarch64", "x30", 8), ("thumb", "lr", 6), ("s390x", "r14", 2)])
def test_a_thread_that_an_emulator_has_taken_into_sigreturn(client, processes, stubs, name, link,
                                                            size):
    guest = build("returning.c", name, "-static")
    debugged = Debugged(processes, stubs.qemu_user(guest), guest)
    debugged.gdb.do("handle SIGUSR1 nostop noprint pass")
    debugged.gdb.do("break *handler")
    debugged.gdb.run("continue")
    trampoline, sp = (debugged.gdb.value(f"(unsigned long) ${each}") for each in (link, "sp"))

    def beyond_signal(offset):
        registers = {"pc": hex(trampoline + offset), "sp": hex(sp)}
        [thread] = debugged.answers(client, registers)[-1]["threads"]
        assert thread["frames"][0]["kind"] == "signal" and thread["end"]["reason"] == "outermost"
        return thread["frames"][1:]

    frames = beyond_signal(0)
    assert beyond_signal(size) == frames and "main" in [frame["function"] for frame in frames]


def test_a_long_stack_ends_before_requests_grow_too_large(client):
    guest = build("crash.c", "aarch64", "-static")
    registers = {"pc": guest.symbol("first") + 8, "sp": "0x7000", "x29": "0x7000"}
    result = client.call("unwind", elf=[str(guest)], registers=registers,
                         memory=[{"address": "0x10000000", "data": "00" * (449 << 10)}])
    assert "needs" not in result and result["threads"][0]["end"]["reason"] == "unreadable"


def test_a_fault_in_firmware(client, farstack, processes, stubs):
    image = build_bare("firmware/cortex_m.c", "cortex-m4")
    machine = stubs.qemu_system(image, "cortex-m4")
    wait_for(lambda: machine.word_at(image.symbol("parked")))
    [live] = farstack.bt(machine, image, "--stay")["threads"]
    results = Debugged(processes, machine, image).answers(client)
    assert "exception" in [frame["kind"] for frame in live["frames"]]
    assert results[-1]["threads"][0]["frames"] == live["frames"]
    assert len(results) <= 6


def test_memory_that_cannot_be_read_ends_the_stack(client):
    guest = build("crash.c", "aarch64", "-static")
    request = {"elf": [str(guest)], "memory": [],
               "registers": {"PC": guest.symbol("first") + 8, "sp": "0x7000", "x29": "0x7000"}}
    for _ in range(4):
        result = client.call("unwind", **request)
        request["memory"] += [{"address": need["address"], "data": ""}
                              for need in result.get("needs", [])]
    assert "needs" not in result
    [thread] = result["threads"]
    assert [frame["function"] for frame in thread["frames"]] == ["first"]
    assert thread["end"]["reason"] == "unreadable"


@pytest.mark.parametrize("change, words", [
    ({"elf": []}, "'elf'"), ({"registers": {"pc": 1}}, "pc and sp"),
    ({"memory": [{"address": 0, "data": "abc"}]}, "memory[0].data"),
    ({"memory": [{"address": 0, "data": "zz"}]}, "memory[0].data"),
    ({"auxv": {"AT_ENTRY": 1}}, "numbers")])
def test_bad_requests(client, change, words):
    request = {"elf": [str(build("crash.c", "aarch64"))], "registers": {"pc": 1, "sp": 2}}
    error = client.error("unwind", **{**request, **change})
    assert error.kind == "invalidParams" and words in str(error)


@pytest.mark.parametrize("name", ["thumb", "mips"])
def test_the_guides_script(farstack, stubs, folder, name):
    guest = build("crash.c", name)
    (folder / "farstack.gdb").write_text(listing("plugins.md", "gdb"))
    commands = ["set auto-connect-native-target off", "set debuginfod enabled off",
                f"set sysroot {guest.processor.sysroot}", f"file {guest}",
                f"target remote {stubs.qemu_user(guest, 'deep').endpoint.removeprefix('unix:')}",
                "continue", "source farstack.gdb", "kill"]
    output = run_client(farstack, "gdb-multiarch", "-nx", "-batch",
                        *(word for command in commands for word in ("-ex", command)))
    assert "".join(f"{at} {line}\n" for at, line in guest.chain(*DEEP)) in output
