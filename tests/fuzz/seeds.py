"""Seeds, made from our own builds. Each fuzzer's source gives the layout of its input."""

import functools
import gzip
import json
import lzma
import re
import struct
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from accuracy.elf import EM_ARM, PT_LOAD, Elf
from harness import (FREESTANDING, HOST, PROCESSORS, ROOT, Farstack, Processes, Stubs, build,
                     build_bare, wait_for)
from harness.cores import host_core, qemu_core
from harness.sweep import new_rig

from . import conversations, subjects

SMALL = ("-fPIC", "-shared", "-nostdlib", "-ffreestanding", "-fasynchronous-unwind-tables",
         "-Wl,-z,max-page-size=16,-z,common-page-size=16,-z,norelro")
FORMATS = {".eh_frame": ".eh_frame_hdr", ".debug_frame": None, ".ARM.exidx": ".ARM.extab",
           ".pdr": None, ".sframe": None, "expression": None, ".text": None}
CALL = re.compile(r"^ *(\w+):\t([^\t]+)\t(?:call|blx?|jalr?|bal|brasl|bctrl|blr)\b", re.M)
MICROCONTROLLER = 4
PROCESS, MODULE, FILE, SAVED, LONG = 1, 2, 4, 8, 0xf0
STACK, TRAMPOLINES = 0x20000000, 0x70000000


@functools.cache
def libraries():
    return [build("variety.c", row, *SMALL, *(["-Wl,-EB"] if row.arch == "armeb" else []))
            for row in [*PROCESSORS.values(), *FREESTANDING.values()]]


@functools.cache
def files():
    """The libraries, and other forms of tables and debug information."""
    return [Elf(path) for path in [
        *libraries(),
        build("variety.c", "x86_64", *SMALL, "-Wa,--gsframe", "-gdwarf-4", "-gz"),
        build("variety.c", "aarch64-pac", *SMALL, "-Wa,--gsframe", "-gsplit-dwarf"),
        build("variety.c", "x86_64", *SMALL, "-Wl,--compress-debug-sections=zstd",
              "-fno-asynchronous-unwind-tables", compiler="clang"),
        build("variety.c", "x86_64", *SMALL, "-fno-asynchronous-unwind-tables", compiler="clang"),
        build("names/scopes.cpp", "x86_64", *SMALL),
        *sorted((ROOT / "tests/fixtures/sframe").glob("*-v*"))]]


@functools.cache
def tool(guest, *command):
    return guest.tool(*command)


def section(elf, name):
    """Its address and its bytes."""
    return next(((found.address, bytes(elf.data[found.offset:found.offset + found.size]))
                 for found in elf.sections if found.name == name), (0, b""))


def processor(elf, bits=0):
    flags, = elf.unpack("I", 48 if elf.is_wide else 36)
    is_be8 = elf.machine == EM_ARM and flags >> 23 & 1
    bits |= elf.is_wide | (elf.order == ">") << 1 | is_be8 << 3
    return struct.pack("<HH", elf.machine, bits)


def tables():
    for elf in files():
        code, text = section(elf, ".text")
        for number, (name, companion) in enumerate(FORMATS.items()):
            (address, table), (beside, extra) = section(elf, name), section(elf, companion)
            if name == "expression":  # that of a PLT
                table = bytes.fromhex("7708 8000 3f1a 3b2a 3324 22 06")
            for isa in range(1 + (elf.machine == EM_ARM and name == ".text")) if table else []:
                yield (bytes([number]) + processor(elf) + struct.pack(
                    "<IIIHH", code + isa, address, beside, len(text), len(extra)) + extra + table)


def scene(guest, options, planted=(), bits=0):
    """The guest's code, after a call, on a stack of return addresses and `planted` words."""
    elf = Elf(guest)
    segment = next(segment for segment in elf.segments if segment.type == PT_LOAD)
    start = 0 if bits else section(elf, ".text")[0]
    code = elf.data[segment.offset + start - segment.address:segment.offset + segment.file_size]
    thumb = "-mthumb" in guest.processor.flags
    delay = {"mips": 4, "mipsel": 4, "sparc64": -4}.get(guest.processor.arch, 0)
    sites = [int(address, 16) + len(digits.replace(" ", "")) // 2 + delay + thumb
             for address, digits in CALL.findall(tool(guest, "objdump", "-d"))]
    values = [*planted, *sites[-6:], STACK + 64]
    stack = struct.pack(f"{elf.order}48{'Q' if elf.is_wide else 'I'}",
                        *(values[i % len(values)] for i in range(48)))
    functions = sorted({(int(address, 16), int(size, 16)) for address, size in re.findall(
        r"^(\w+) (\w+) [tT] ", tool(guest, "nm", "-S"), re.M)})
    symbols, last = b"", start
    for address, size in [each for each in functions if each[0] < start + len(code)][:31]:
        symbols += struct.pack("<HH", (address & ~1) - last + thumb, size)
        last = address & ~1
    has_tables = options & SAVED  # any will do: the rest are left to analysis
    places = [number for address, table in (section(elf, ".eh_frame"), section(elf, ".ARM.exidx"))
              for number in ((address - start, len(table)) if table and has_tables else (0, 0))]
    registers = [sites[-1] - thumb, STACK, values[0], *[STACK + 32 * thumb] * 5]
    return (bytes([options]) + processor(elf, bits)
            + struct.pack("<8IIIH", *registers, 0, STACK, len(stack)) + stack
            + struct.pack("<II4HHB", 2 * start, 0, *places, 0, len(symbols) // 4) + symbols + code)


def unwind():
    for guest in libraries():
        usual = PROCESS | MODULE | FILE
        yield from (scene(guest, options) for options in (usual, usual | SAVED, PROCESS))
        yield scene(guest, usual, [TRAMPOLINES + 64, TRAMPOLINES + 128, TRAMPOLINES + 192])
    yield from (scene(guest, PROCESS | MODULE | FILE | LONG) for guest in libraries()[::7])
    for core, magic in ("m0", 0xfffffff9), ("m4", 0xffffffed), ("m33", 0xffffffbc):
        firmware = build_bare("firmware/cortex_m.c", f"cortex-{core}")
        yield scene(firmware, MODULE | FILE, [magic, 0x01000000, 0x0100000b], MICROCONTROLLER)


def module():
    for elf in files():
        yield b"\1" + elf.data
    data = bytearray(build("variety.c", "x86_64", *SMALL).path.read_bytes())
    data[40:48], data[60:64] = bytes(8), bytes(4)  # no sections
    yield b"\1" + data
    for name in ("x86_64", "arm"):  # as a JIT compiler announces one, with an address for its code
        data = bytearray(build("names/script.c", name, "-c", "-DNAME=f").path.read_bytes())
        word = 4 * data[4]
        sections = int.from_bytes(data[24 + 2 * word:24 + 3 * word], "little")
        data[sections + (16 + 6 * word) + 8 + word + 1] = 0x10  # sh_addr of section 1
        yield b"\3" + data
    yield b"\1" + build(["names/twins.c", "names/twin_apart.c"], "x86_64", "-ffunction-sections",
                        "-fuse-ld=gold", "-Wl,--icf=all").path.read_bytes()
    for guest in libraries():
        elf, memory = Elf(guest), bytearray(8192)
        for load in (segment for segment in elf.segments if segment.type == PT_LOAD):
            if load.address + load.file_size <= len(memory):
                memory[load.address:load.address + load.file_size] = (
                    elf.data[load.offset:load.offset + load.file_size])
        yield b"\0" + memory.rstrip(b"\0").ljust(1024, b"\0")


def framing():
    calls = [("attach", {"endpoint": ":1", "elf": ["a", {"path": "b", "offset": "0x10"}],
                         "sourceMap": {"/a": "/b"}}),
             ("backtrace", {"target": 1, "thread": 2, "from": {"pc": "0x10", "sp": 16}}),
             ("continue", {"target": 1, "until": "main"}), ("rpc.discover", [])]
    requests = [{"jsonrpc": "2.0", "id": number, "method": method, "params": params}
                for number, (method, params) in enumerate(calls)]
    others = [requests[1:], {"seq": 1, "type": "request", "command": "threads"},
              {"jsonrpc": "2.0", "id": "é", "error": {"code": 1, "message": "", "data": {}}}]
    for text in (json.dumps(message).encode() for message in requests + others):
        for kind, limit in (0, 255), (1, 8), (2, 8):
            head = bytes([kind, limit, 0])
            yield head + b"\xef\xbb\xbf" + text + b" \r\n\n{}"
            yield head + b"Content-Type: x\r\nContent-Length: %d\r\n\r\n%s" % (len(text), text) * 2


def abridged(path):
    """A core with its notes, and only the beginning of each segment."""
    elf = Elf(path)
    word, table = ("Q", 64) if elf.is_wide else ("I", 52)
    step, offset_at, size_at = (56, 8, 32) if elf.is_wide else (32, 4, 16)
    data = bytearray(elf.data[:table + step * len(elf.segments)])
    for number, segment in enumerate(elf.segments):
        held = elf.data[segment.offset:segment.offset + segment.file_size]
        if segment.type == PT_LOAD:
            held = held[:768 if held.startswith(b"\x7fELF") else 16]
        struct.pack_into(elf.order + word, data, table + step * number + offset_at, len(data))
        struct.pack_into(elf.order + word, data, table + step * number + size_at, len(held))
        data += held
    return bytes(data)


def machine_dump():
    with new_rig() as rig:
        machine = rig.stubs.qemu_system(build_bare("bare.c", "arm-virt", "-DIDLE"), "arm-virt")
        machine.monitor(f"dump-guest-memory {rig.folder}/dump 0x40200000 0x1000")
        return (rig.folder / "dump").read_bytes()


def core():
    yield machine_dump()
    with tempfile.TemporaryDirectory() as folder:
        yield abridged(host_core(folder, build("dumper.c", HOST, "-pthread")))
        for name in ("arm", "mips", "s390x"):
            yield (data := abridged(qemu_core(folder, build("dumper.c", name, "-pthread"))))
    yield from (gzip.compress(data), lzma.compress(data, preset=0),
                subprocess.run(["zstd"], input=data, capture_output=True, check=True).stdout)


def snapshot():
    with tempfile.TemporaryDirectory() as name, Processes(Path(name), quiet=True) as processes:
        folder = Path(name)
        saved, stubs = folder / "saved", Stubs(folder, processes, None)
        image = build_bare("firmware/cortex_m.c", "cortex-m4")
        machine = stubs.qemu_system(image, "cortex-m4")
        wait_for(lambda: machine.word_at(image.symbol("parked")))
        looks = [[machine.endpoint, image, "--stay"]]
        for row in "thumb", "sparc64":
            guest = build("crash.c", row)
            looks.append([stubs.qemu_user(guest, "qsort").endpoint, guest, "--continue",
                          "--allow-writes", "--sysroot", guest.processor.sysroot])
        for look in looks:
            Farstack(folder, processes).run("bt", *look, "--save", saved)
            yield saved.read_bytes()


def path():
    return [text.encode() for text in (
        "ring.next->key", "*(&grid[1])[0x10]", "::geometry::count", " t . 0 [ -1 ] ", "**argv",
        "Too many open files;", "src/a.c:12:5:", "'a.cc':n::f<int>(char) const", "*main+0x1c")]


def location():
    """A register, pieces, a typed entry value, a branch, thread-local storage, a pointer."""
    return [bytes([form]) + bytes.fromhex(code) for form in range(4) for code in (
        "55", "53 93 04 93 02 9e 02 3412 9d 0c 03", "a3 03 a5 11 04 a4 04 04 0000803e 1e a8 09 9f",
        "91 68 06 12 28 0100 30 31 1c a6 04 05 a9 06 9f", "0c 10000000 9b", "a0 40000000 08",
        "a1 00 a2 01 22 fa 20000000 1b 9f")]


def values():
    for name, compiler, *flags in (
            ("x86_64", "gcc"), ("ppc", "gcc", "-gdwarf-4"), ("thumb", "clang"),
            ("aarch64", "gcc", "-O0")):
        for source in "kinds.c", "passing.c":
            guest = build(f"values/{source}", name, *SMALL, *flags, compiler=compiler)
            yield guest.path.read_bytes()


@dataclass
class Fuzzer:
    seeds: Callable
    longest_input: int
    copies: int  # the damaged ones that `make test` tries


FUZZERS = {
    "stub": Fuzzer(conversations.scripted, 16384, 1500), "tables": Fuzzer(tables, 2048, 10000),
    "unwind": Fuzzer(unwind, 8192, 1000), "module": Fuzzer(module, 32768, 1000),
    "framing": Fuzzer(framing, 10000, 3000), "core": Fuzzer(core, 65536, 2000),
    "snapshot": Fuzzer(snapshot, 65536, 300), "path": Fuzzer(path, 1100, 5000),
    "location": Fuzzer(location, 512, 10000), "values": Fuzzer(values, 32768, 400),
    "guest": Fuzzer(subjects.guest, 4096, 6), "rtos": Fuzzer(subjects.rtos, 512, 100),
    "requests": Fuzzer(subjects.requests, 32768, 50)}


def write(seeds, folder, prefix="seed"):
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for number, seed in enumerate(seeds):
        paths.append(folder / f"{prefix}-{number}")
        paths[-1].write_bytes(seed)
    return paths
