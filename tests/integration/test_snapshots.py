"""Snapshots: the same stacks later, with or without the files, and in GDB."""

import base64
import stat
import struct
import subprocess

import pytest

from harness import HOST, build, build_bare, chain, wait_for
from harness.cores import qemu_core
from harness.scenes import DEEP, check_qsort, check_workers
from harness.settings import TIMEOUT
from test_u_boot import UBoot

FIRMWARE_LIMIT = 256 << 10


@pytest.fixture
def saved(folder):
    return folder / "saved.snap"


def bt(farstack, *arguments):
    return farstack.run("bt", *arguments, "--json").json


def gdb(guest, core, *commands):
    settings = ["set auto-connect-native-target off", "set debuginfod enabled off",
                f"set sysroot {guest.processor.sysroot}", f"file {guest}", f"core-file {core}"]
    words = [word for command in [*settings, *commands] for word in ("-ex", command)]
    return subprocess.run(["gdb-multiarch", "-nx", "-batch", *words], stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, timeout=TIMEOUT).stdout


def in_order(text, *names):
    places = [text.find(f" {name} (") for name in names]
    return -1 not in places and places == sorted(places)


@pytest.mark.parametrize("name", ["thumb", "aarch64", "ppc64", "i386", "mips", "sparc64"])
def test_a_process(farstack, stubs, saved, name):
    guest = build("crash.c", name)
    live = farstack.bt(stubs.qemu_user(guest, "qsort"), guest, "--continue", "--registers",
                       "--save", saved)
    check_qsort(live["threads"][0], guest)
    for files in [guest], []:
        later = bt(farstack, saved, *files, "--sysroot", guest.processor.sysroot, "--registers")
        assert later == {**live, "stop": 1}
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert saved.stat().st_size < 64 << 10
    if name in ("thumb", "aarch64"):
        shown = gdb(guest, saved, "bt")
        assert in_order(shown, "compare", "sort", "main") and "SIGSEGV" in shown, shown


def test_threads_under_gdbserver(farstack, stubs, saved):
    guest = build("threads.c", HOST, "-pthread")
    live = bt(farstack, stubs.gdbserver(guest).endpoint, guest, "--continue", "--save", saved)
    check_workers(live["threads"][1:], guest)
    assert bt(farstack, saved, guest)["threads"] == live["threads"]
    assert gdb(guest, saved, "thread apply all bt").count(" work (") == 31


def test_run_saves_only_a_failure(farstack, saved):
    guest = build("crash.c", "aarch64")
    farstack.run("run", "--save", saved, guest, "exit", "3", status=3)
    assert not saved.exists()
    assert "give --save a file" in farstack.run("run", "--save", "-", guest, status=125).stderr
    live = farstack.run("run", "--json", "-o", "-", "--save", saved, guest, "deep", status=139).json
    later = bt(farstack, saved)
    assert (later["threads"], later["warnings"]) == (live["threads"], [])


def test_the_sysroot_that_it_was_taken_with_is_only_a_default(farstack, folder, saved):
    guest = build("crash.c", "aarch64")
    (folder / "root").symlink_to(guest.processor.sysroot)
    farstack.run("run", "--sysroot", "root", "--save", saved, guest, "abort", status=134)
    assert bt(farstack, saved)["warnings"] == []
    assert "libc.so" in bt(farstack, saved, "--sysroot", ".")["warnings"][0]["message"]


def test_a_process_gets_its_file_later(farstack, stubs, folder, saved):
    guest = build("crash.c", "aarch64")
    copy = guest.copy(folder)
    stub = stubs.qemu_user(copy, "qsort")
    copy.path.unlink()
    farstack.run("bt", stub.endpoint, "--continue", "--save", saved)
    later = bt(farstack, saved, guest, "--sysroot", guest.processor.sysroot)
    check_qsort(later["threads"][0], guest)
    assert later["warnings"] == []


@pytest.mark.parametrize("name", ["aarch64", "mips"])
def test_a_core_is_made_small(farstack, folder, saved, name):
    guest = build("crash.c", name)
    core, files = qemu_core(folder, guest, "qsort"), [guest, "--sysroot", guest.processor.sysroot]
    whole = bt(farstack, core, *files, "--save", saved)
    check_qsort(whole["threads"][0], guest)
    assert bt(farstack, saved, *files) == whole
    assert saved.stat().st_size < core.stat().st_size / 4


def test_through_a_server(farstack, stubs, server, client, saved):
    """The server has walked this stop already, so its caches hide what a walk reads."""
    guest = build("crash.c", "aarch64")
    client.attach(stubs.qemu_user(guest, "qsort"), guest)
    client.call("resume", wait=True)
    live = client.call("backtrace")
    assert "snapshot" not in live
    assert bt(farstack, "--socket", server.path, "--save", saved) == live
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert base64.b64decode(client.call("backtrace", snapshot=True)["snapshot"],
                            validate=True) == saved.read_bytes()
    assert bt(farstack, saved, "--sysroot", guest.processor.sysroot)["threads"] == live["threads"]
    target = client.call("attach", endpoint=str(saved))["target"]
    assert client.error("resume", target=target).kind == "unsupported"


def faulted(stubs, core):
    image = build_bare("firmware/cortex_m.c", core)
    machine = stubs.qemu_system(image, core)
    wait_for(lambda: machine.word_at(image.symbol("parked")))
    return image, machine


@pytest.mark.parametrize("core", ["cortex-m0", "cortex-m4", "cortex-m33"])
def test_a_fault_on_the_process_stack(farstack, stubs, saved, core):
    image, machine = faulted(stubs, core)
    live = bt(farstack, machine.endpoint, image, "--stay", "--save", saved)
    assert "task" in [frame.get("function") for frame in live["threads"][0]["frames"]]
    assert bt(farstack, saved, image) == bt(farstack, saved) == live
    assert saved.stat().st_size < FIRMWARE_LIMIT
    shown = gdb(image, saved, "thread 2", "bt", "info registers xpsr")
    assert in_order(shown, "third", "second", "first", "task") and "\nxpsr " in shown, shown

    farstack.run("bt", machine.endpoint, "--stay", "--save", saved)
    assert bt(farstack, saved, image) == live
    assert saved.stat().st_size < FIRMWARE_LIMIT


@pytest.mark.parametrize("board, command, last_words", [
    (("ppc", "ppce500", "qemu-ppce500", "uboot.elf"), "md 0x70000000", "Please RESET"),
    (("arm", "virt", "qemu_arm", "u-boot.bin"), "md 0xf0000000", "resetting")])
def test_u_boot(farstack, stubs, saved, board, command, last_words):
    u_boot = UBoot(stubs, *board)
    u_boot.type(command, last_words)
    live = bt(farstack, u_boot.machine.endpoint, u_boot.elf, "--stay", "--save", saved)
    assert len(live["threads"][0]["frames"]) > 8
    assert bt(farstack, saved, u_boot.elf) == live
    farstack.run("bt", u_boot.machine.endpoint, "--stay", "--save", saved)
    assert bt(farstack, saved, u_boot.elf) == live
    assert saved.stat().st_size < FIRMWARE_LIMIT


def test_firmware_of_another_build(farstack, stubs, saved):
    image, machine = faulted(stubs, "cortex-m4")
    farstack.run("bt", machine.endpoint, image, "--save", saved)
    later = bt(farstack, saved, build_bare("firmware/cortex_m.c", "cortex-m4", "-O0"))
    assert "mismatch" in [warning["kind"] for warning in later["warnings"]]


def test_what_a_snapshot_replaces(farstack, stubs, folder, saved):
    guest = build("crash.c", "aarch64")
    copy = guest.copy(folder)
    assert "ELF file" in farstack.run("run", "--save", copy, guest, "deep", status=125).stderr
    saved.write_text("older")
    saved.chmod(0o644)
    exiting = stubs.qemu_user(guest, "exit", "3")
    farstack.run("bt", exiting.endpoint, "--continue", "--save", saved, status=1)
    assert saved.read_text() == "older"

    link = folder / "link"
    link.symlink_to(saved)
    with saved.open() as older:
        farstack.run("run", "--save", link, guest, "deep", status=139)
        assert older.read() == "older"
    assert link.is_symlink() and stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert "would destroy" in farstack.run("bt", saved, "--save", link, status=1).stderr
    assert not list(folder.glob(".farstack-*"))

    full = farstack.run("bt", saved, "--save", "/dev/full", status=1)
    assert "third" in full.stdout and "--save" in full.stderr


def test_cut_and_damaged(farstack, folder, saved):
    guest = build("crash.c", "aarch64")
    farstack.run("run", "--save", saved, guest, "deep", status=139)
    whole, broken = saved.read_bytes(), folder / "broken"
    notes = whole.index(b"FARSTACK") - 12
    broken.write_bytes(whole[:-4096])
    assert "badFile" in [warning["kind"] for warning in bt(farstack, broken)["warnings"]]
    for place in range(notes, whole.index(b"CORE"), 211):
        for damaged in whole[:place], whole[:place] + b"\xff" * 8 + whole[place + 8:]:
            broken.write_bytes(damaged)
            assert farstack.run("bt", broken, status=None).status in (0, 1)


def test_a_thread_that_is_listed_twice_is_damage(farstack, saved):
    farstack.run("run", "--save", saved, build("bustle.c", "aarch64", "-pthread"), "fault",
                 status=139)
    first, second = (struct.pack("<Q", each["id"]) for each in bt(farstack, saved)["threads"][:2])
    saved.write_bytes(saved.read_bytes().replace(second, first))
    assert "damaged" in farstack.run("bt", saved, status=1).stderr


# The rest knows the format from docs/snapshots.md alone. A version's test is never changed.

def note(kind, *fields):
    body = b"".join(struct.pack("<Q", field) if isinstance(field, int) else
                    field.encode() + b"\0" if isinstance(field, str) else
                    struct.pack("<Q", len(field)) + field for field in fields)
    return (struct.pack("<III", 9, len(body), 0x46530000 + kind) + b"FARSTACK\0\0\0\0" + body +
            bytes(-len(body) % 4))


def aarch64_core(notes, address, memory):
    start = 64 + 2 * 56
    return (b"\x7fELF\x02\x01\x01".ljust(16, b"\0") +
            struct.pack("<HHIQQQIHHHHHH", 4, 183, 1, 0, 64, 0, 0, 64, 56, 2, 0, 0, 0) +
            struct.pack("<IIQQQQQQ", 4, 0, start, 0, 0, len(notes), 0, 4) +
            struct.pack("<IIQQQQQQ", 1, 6, start + len(notes), address, 0, len(memory),
                        len(memory), 1) + notes + memory)


def version_1(client, stubs, guest, version=1, build_id=None):
    """With the registers and the stack of a crash, and what a later release might add."""
    client.attach(stubs.qemu_user(guest, "deep"), guest)
    client.call("resume", wait=True)
    frames = client.call("backtrace", registers=True)["threads"][0]["frames"]
    module = client.call("modules")["modules"][0]
    sp = int(frames[0]["sp"], 16)
    stack = client.call("readMemory", address=sp, length=int(frames[-1]["sp"], 16) - sp + 16)
    notes = [note(1, version, "9.9", 1, 7, "signal", "SIGSEGV", "/gone/crash", "later"),
             note(2, 7, 1, "seventh", 99), note(0x7777, "later"),
             *(note(3, 7, name, struct.pack("<Q", int(value, 16)))
               for name, value in frames[0]["registers"].items()),
             note(4, 0, int(module["start"], 16), int(module["end"], 16), "/gone/crash",
                  build_id or bytes.fromhex(module["buildId"])),
             note(5, 0, 0, str(guest))]
    return aarch64_core(b"".join(notes), sp, bytes.fromhex(stack["data"]))


def test_version_1_opens(farstack, client, stubs, saved):
    guest = build("crash.c", "aarch64", "-static")
    saved.write_bytes(version_1(client, stubs, guest))
    result = bt(farstack, saved)
    [thread] = result["threads"]
    assert (result["signal"], result["warnings"]) == ("SIGSEGV", [])
    assert (thread["id"], thread["name"]) == (7, "seventh")
    assert chain(thread) == guest.chain(*DEEP)


def test_a_stored_build_id_tells_another_build(farstack, client, stubs, saved):
    guest = build("crash.c", "aarch64", "-static")
    saved.write_bytes(version_1(client, stubs, guest, build_id=b"other"))
    assert [warning["kind"] for warning in bt(farstack, saved)["warnings"]] == ["mismatch"]


def test_a_later_version_is_named(farstack, saved):
    saved.write_bytes(aarch64_core(note(1, 2, "9.9"), 0, b"\0"))
    message = farstack.run("bt", saved, status=1).stderr
    assert "snapshot of a later version (2, by farstack 9.9)" in message and "upgrade" in message
