"""Our rows against those that readelf decodes from the same tables."""

import functools
import re

import pytest

from harness import PROCESSORS, build, chain
from harness.rows import our_rows, output_of, rules_of

ONE_FOR_EACH_ARCH = {processor.arch: processor for processor in PROCESSORS.values()}


def libc_of(processor):
    return output_of(processor.tool("gcc"), "-print-file-name=libc.so.6").strip()


def readelf_cfi(path, table):
    """{address: (return column, headings, line)} at both ends of every row of every FDE."""
    dump = output_of("readelf", "--debug-dump=frames-interp,no-follow-links", path)
    section = dump.partition(f"Contents of the {table} section:")[2].partition("Contents of")[0]
    cies, rows = {}, {}
    for entry in section.strip().split("\n\n"):
        title, *lines = entry.strip().splitlines()
        if cie := re.match(r"(\w+) .* CIE .* ra=(\d+)", title):
            cies[int(cie[1], 16)] = int(cie[2]), lines
        elif fde := re.search(r"FDE cie=(\w+) pc=(\w+)\.\.(\w+)", title):
            cie_offset, start, end = (int(field, 16) for field in fde.groups())
            return_column, cie_lines = cies[cie_offset]
            headings, *lines = lines or cie_lines
            starts = [start] + [int(line.split(None, 1)[0], 16) for line in lines[1:]]
            for first, after, line in zip(starts, starts[1:] + [end], lines):
                if first < min(after, end):
                    row = return_column, headings, line.split(None, 1)[1]
                    rows[first] = rows[min(after, end) - 1] = row
    return rows


def translate_cfi(names, return_column, headings, line):
    def name_of(heading):
        if heading == "ra":
            return names[return_column]
        if numbered := re.fullmatch(r"([rv])(\d+)", heading):
            return names.get(int(numbered[2]) + (64 if numbered[1] == "v" else 0))
        heading = "fp" if heading == "s0" and "s0" not in names.values() else heading
        return heading if heading in names.values() else None

    def rule_of(cell):
        if cell[0] in "cv" and cell[1] in "+-":
            return f"[cfa{cell[1:]}]" if cell[0] == "c" else f"cfa{cell[1:]}"
        if cell[0] == "r":
            return f"{name_of(cell) or 'untracked'}+0"
        return {"s": "same", "exp": "[{}]", "vexp": "{}"}[cell]

    cfa, *cells = re.sub(r" \(\w+\)", "", line).split()
    rules = {"cfa": "{}" if cfa == "exp" else re.sub(r"^\w+", lambda m: name_of(m[0]), cfa),
             "return": names[return_column]}
    if "o7" in names.values() and rules["cfa"].startswith("fp"):
        # readelf does not show what DW_CFA_GNU_window_save does.
        rules.update({names[8 + i]: f"{names[24 + i]}+0" for i in range(8)})
        rules.update({names[16 + i]: f"[cfa+{8 * i}]" for i in range(16)})
    for heading, cell in zip(headings.split()[2:], cells, strict=True):
        if cell != "u" and (name := name_of(heading)):
            rules[name] = rule_of(cell)
    return rules


def check_cfi(path, table, at_least):
    theirs = readelf_cfi(path, table)
    assert len(theirs) >= at_least
    names, ours = our_rows(table, path, theirs)

    @functools.cache
    def check(our_row, their_row):
        return rules_of(our_row) == translate_cfi(names, *their_row)

    for (address, their_row), our_row in zip(theirs.items(), ours):
        assert check(our_row, their_row), f"at {address:#x}: {our_row}, but {their_row}"


@pytest.mark.parametrize("arch", [arch for arch in ONE_FOR_EACH_ARCH if arch != "arm"])
def test_every_fde_of_libc(arch):
    # Where the compiler makes no tables by default, libc has them only around cancellation points.
    is_sparse = arch in ("riscv64", "sparc64", "mips", "mipsel")
    check_cfi(libc_of(ONE_FOR_EACH_ARCH[arch]), ".eh_frame", at_least=3000 if is_sparse else 20000)


def test_eh_frame_without_a_header():
    guest = build("crash.c", "aarch64", "-static")
    assert ".eh_frame_hdr" not in guest.tool("readelf", "-SW")
    check_cfi(guest.path, ".eh_frame", at_least=5000)


@pytest.mark.parametrize("name, compiler, flags", [
    ("thumb", "gcc", ()),
    ("arm", "clang", ()),
    ("ppc64", "gcc", ("-gdwarf64", "-fno-dwarf2-cfi-asm", "-fno-asynchronous-unwind-tables")),
    ("ppc", "gcc", ("-gz", "-fno-asynchronous-unwind-tables")),
], ids=["gcc", "clang", "64-bit", "compressed"])
def test_debug_frame(name, compiler, flags):
    check_cfi(build("crash.c", name, *flags, compiler=compiler).path, ".debug_frame", at_least=20)


def translate_exidx(names, entry):
    """Follows the virtual stack pointer through readelf's listing of the opcodes."""
    if "[cantunwind]" in entry:
        return {}
    base, offset, rules = "sp", 0, {"return": "lr"}
    for operation in re.findall(r"^  (?:0x\w\w +)+(.*)", entry, re.M):
        if move := re.fullmatch(r"vsp = vsp ([+-]) (\d+)", operation):
            offset += int(move[1] + move[2])
        elif source := re.fullmatch(r"vsp = r(\d+)", operation):
            base, offset = names[int(source[1])], 0
        elif operation != "finish":
            assert operation.startswith("pop {")
            numbers = [int(number) for number in re.findall(r"\d+", operation)]
            size = 8 if "D" in operation else 4
            for column in range(256 + numbers[0], 257 + numbers[-1]) if size == 8 else numbers:
                rules[names.get(column)] = f"[{base}{offset:+}]"
                offset += size
    rules.pop(None, None)
    rules["cfa"] = rules.pop("sp", f"{base}{offset:+}")
    if "pc" in rules:
        rules["return"] = "pc"
    return rules


def check_exidx(path, at_least):
    """Gives the entries compared. readelf decodes a personality's only if it can name it."""
    entries = {int(re.match(r"\w+", entry)[0], 16): entry
               for entry in re.split(r"\n(?=0x)", output_of("readelf", "-u", path))[1:]
               if "[cantunwind]" in entry or "\n  0x" in entry}
    assert len(entries) >= at_least
    names, ours = our_rows(".ARM.exidx", path, entries)
    for entry, our_row in zip(entries.values(), ours):
        assert our_row == "none" or our_row.startswith("cfa=")
        assert rules_of(our_row) == translate_exidx(names, entry), entry
    return entries.values()


@pytest.mark.parametrize("name", ["arm", "armel"])
def test_exidx_of_libc(name):
    check_exidx(libc_of(PROCESSORS[name]), at_least=500)


def test_exidx_with_personality_routines():
    entries = check_exidx(build("crash.c", "thumb", "-static").path, at_least=100)
    assert any("Personality routine" in entry for entry in entries)


@pytest.mark.parametrize("name", ["ppc", "x86_64"])
def test_an_invalid_rule_costs_only_its_register(crash, name):
    guest = build("invalid_rule.c", name)
    thread = crash(guest, options=["--registers"])
    assert chain(thread) == guest.chain("fault", "main")
    caller = thread["frames"][1]
    assert caller["method"] == "cfi"
    assert {"r14", "r15"} & set(caller["registers"]) == {"r15"}
