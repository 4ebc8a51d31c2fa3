"""Names for addresses, and addresses for names, in what real compilers produce."""

import json
import os
import subprocess

import pytest

from harness import GUESTS, HOST, PROCESSORS, build
from harness.names import code_ranges

INLINES = ["names/inlines.c", "names/helper.c"]
BARE = ("-nostdlib", "-static", "-fno-pie")


def llvm_places(guest, addresses):
    output = subprocess.run(["llvm-symbolizer", "--output-style=JSON", "--functions=short",
                             f"--obj={guest}"], input="".join(f"{at:#x}\n" for at in addresses),
                            check=True, stdout=subprocess.PIPE, text=True).stdout
    return [[(place["FunctionName"], os.path.normpath(place["FileName"]), place["Line"],
              place["Column"] if place["Line"] else 0) for place in json.loads(line)["Symbol"]]
            for line in output.splitlines()]


def check_against_llvm(names, guest, reference=None):
    reference = reference or guest
    addresses = [address for name, code in code_ranges(reference).items()
                 if name.startswith(("main", "cloned", "long_function", "helper"))
                 for address in code[::2]]
    expected = llvm_places(reference, addresses)
    assert any(len(places) >= 3 for places in expected)
    names.open(guest)
    for address, places in zip(addresses, expected, strict=True):
        assert names.places(address) == places, hex(address)
    assert names.ask("warnings") == []


def test_every_address_is_named_as_llvm_names_it(names, processor):
    check_against_llvm(names, build(INLINES, processor))


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O0"), ("gcc", "-gdwarf-2"), ("gcc", "-gdwarf-4"), ("gcc", "-flto"),
    ("gcc", "-gdwarf64 -gno-as-loc-support"), ("gcc", "-static -ffunction-sections"),
    ("clang", "-gdwarf-4"), ("clang", "-gdwarf-5 -ffunction-sections"),
    ("clang", "-flto -fuse-ld=lld"),
])
def test_kinds_of_debug_information(names, compiler, flags):
    check_against_llvm(names, build(INLINES, HOST, *flags.split(), compiler=compiler))


def test_a_unit_missing_from_the_address_table_is_found(names):
    helper = build(INLINES[1], HOST, "-c", compiler="clang", name="helper.o")
    check_against_llvm(names, build(INLINES[0], HOST, helper))


@pytest.mark.parametrize("form", ["zlib-gabi", "zlib-gnu", "zstd"])
@pytest.mark.parametrize("name", ["thumb", "ppc64"])
def test_compressed_sections(names, folder, name, form):
    guest = build(INLINES, name, "-fno-asynchronous-unwind-tables")
    packed = guest.copy(folder)
    packed.tool("objcopy", f"--compress-debug-sections={form}")
    assert packed.path.stat().st_size < guest.path.stat().st_size
    check_against_llvm(names, packed, guest)
    code = code_ranges(guest)["long_function"]
    assert names.ask("tables", code.start + 8)[".debug_frame"] == [code.start, code.stop]


@pytest.mark.parametrize("version, count, is_large", [(4, 200, False), (5, 200, False),
                                                      (5, 16, True)])
def test_sections_are_inflated_where_each_unit_needs(names, folder, version, count, is_large):
    """In a large one, what lies between the units is passed over, and some is come back to."""
    unit = build(INLINES[0], HOST, "-c", "-fPIC", f"-gdwarf-{version}").copy(folder)
    unit.tool("objcopy", "--keep-global-symbol=none")
    units = [unit] + [build("names/filler.S", HOST, "-c", "-g0")] * is_large
    for output, compression in (("plain", "none"), ("packed", "zlib")):
        subprocess.run(["ld", "-shared", f"--compress-debug-sections={compression}",
                        "-o", folder / output, *units * count], check=True)
    answers = []
    for output in ("plain", "packed"):
        names.open(folder / output)
        starts = sorted(found["address"] for found in names.ask("functions", "long_function"))
        answers.append([names.places(starts[(5 + 7 * i) % count] + 40) for i in range(count)])
    assert answers[0][0][-1][2] and answers == [[answers[0][0]] * count] * 2


def test_strings_are_inflated_where_each_name_needs(names, folder):
    """They are far apart, and asked for in an order that goes back until all of them are kept."""
    count = 40
    (folder / "far.c").write_text("".join(
        f"enum {{ {'filler' * 90_000}{i} }} volatile state_{i};\n"
        f"static inline void inner_{'x' * 20 * i}_{i}(void) {{ state_{i} = 1; }}\n"
        f"void outer_{i}(void) {{ inner_{'x' * 20 * i}_{i}(); }}\n" for i in range(count)))
    subprocess.run(["gcc", "-O2", "-g", "-fcf-protection=none", "-shared", "-fPIC", "far.c",
                    "-Wl,--compress-debug-sections=zlib", "-o", "far.so"], cwd=folder, check=True)
    names.open(folder / "far.so")
    for i in (7 * step % count for step in range(count)):
        assert names.chain(names.ask("symbol", f"outer_{i}")) == [
            (f"inner_{'x' * 20 * i}_{i}", 3 * i + 2), (f"outer_{i}", 3 * i + 3)]


@pytest.mark.parametrize("version", [4, 5])
def test_a_relative_source_gets_an_absolute_path(names, folder, version):
    subprocess.run(["gcc", "-g", f"-gdwarf-{version}", "-shared", "-fPIC", "./names/helper.c",
                    "-o", folder / "helper.so"], cwd=GUESTS, check=True)
    names.open(folder / "helper.so")
    assert names.places(names.ask("symbol", "helper"))[0][1] == str(GUESTS / "names/helper.c")


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-g"), ("gcc", "-g0"), ("gcc", "-O0"), ("clang", "-g"), ("clang", "-g0")])
def test_cxx_is_spelled_alike_with_and_without_debug_information(names, compiler, flags):
    guest = build("names/scopes.cpp", HOST, flags, compiler=compiler)
    names.open(guest)
    found = {names.function(code.start) for code in code_ranges(guest).values()}
    assert found - {"_start", "_dl_relocate_static_pie"} == {
        "main", "internal", "plain", "outer::internal", "outer::overloaded",
        "outer::(anonymous namespace)::Hidden::kept", "outer::Box<long>::Box",
        "outer::Box<long>::operator<", "outer::Box<long>::get<3>",
        "main::{lambda(int)#1}::operator()" if compiler == "gcc" else "main::$_0::operator()"}


@pytest.mark.parametrize("compiler, flags", [("gcc", "-g"), ("gcc", "-flto"), ("clang", "-g")])
def test_an_inlined_cxx_function_is_qualified(names, compiler, flags):
    guest = build("names/scopes.cpp", HOST, flags, compiler=compiler)
    names.open(guest)
    [code] = [code for name, code in code_ranges(guest).items() if "kept" in name]
    assert [(f"outer::(anonymous namespace)::Hidden::{mark}", guest.line(mark))
            for mark in ("merged", "kept")] in [names.chain(address) for address in code]


@pytest.mark.parametrize("name, expected", [
    ("outer::overloaded", ["_ZN5outer10overloadedEPKc", "_ZN5outer10overloadedEi"]),
    ("_ZN5outer10overloadedEi", ["_ZN5outer10overloadedEi"]),
    ("internal", ["_Z8internali"]),
    ("Hidden::kept", ["_ZN5outer12_GLOBAL__N_16Hidden4keptEi"]),
    ("outer::Box::get", ["_ZN5outer3BoxIlE3getILi3EEEll"]),
    ("outer::Box<long>::get<3>", ["_ZN5outer3BoxIlE3getILi3EEEll"]),
    ("Box::operator<", ["_ZNK5outer3BoxIlEltERKS1_"]),
    ("loaded", []), ("sink", []),
])
def test_finding_cxx_functions(names, name, expected):
    names.open(build("names/scopes.cpp", HOST, "-O0"))
    assert sorted(symbol["name"] for symbol in names.ask("functions", name)) == expected


@pytest.mark.parametrize("start", [0, 0x40])
@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-gdwarf-4"), ("gcc", "-gdwarf-5"), ("clang", "-fuse-ld=lld")])
def test_discarded_code_does_not_hide_live_code(names, compiler, flags, start):
    guest = build("names/dead.c", "arm", *BARE, "-ffunction-sections", flags,
                  f"-Wl,--gc-sections,--build-id=none,-Ttext={start:#x}", compiler=compiler)
    ranges = code_ranges(guest)
    assert min(code.start for code in ranges.values()) == start
    names.open(guest)
    for function in ("first", "_start"):
        code = ranges[function]
        chains = [names.chain(address) for address in code]
        assert guest.chain(function) in chains
        assert all(name == function and not 0 < line <= guest.line("dead")
                   for [(name, line)] in chains)
        assert names.ask("tables", code.start)[".debug_frame"] == [code.start, code.stop]
    beyond = max(code.stop for code in ranges.values()) + 16
    assert names.chain(beyond) == [(None, 0)]
    assert ".debug_frame" not in names.ask("tables", beyond)


@pytest.fixture
def labels(names):
    guest = build("names/symbols.S", "arm", *BARE, "-g0")
    names.open(guest)
    return guest


def test_the_best_alias_names_an_address(names, labels):
    start = labels.symbol("put")
    assert [names.symbol(start + offset)["name"] for offset in (0, 4, 8)] == ["put"] * 3
    assert names.symbol(labels.symbol("NMI_Handler"))["name"] == "Default_Handler"
    assert names.symbol(labels.symbol("NMI_Handler") + 4) is None
    assert [symbol["address"] for symbol in names.ask("functions", "local_alias")] == [start]


def test_labels_reach_to_the_next_symbol_or_the_end_of_their_section(names, labels):
    def summary(address):
        symbol = names.symbol(address)
        return symbol and (symbol["name"], symbol["size"], symbol["isa"], symbol["sized"])

    assert summary(labels.symbol("thumb_function") & ~1) == ("thumb_function", 2, 1, True)
    assert summary(labels.symbol("thumb_label") + 4) == ("thumb_label", 6, 1, False)
    assert summary(labels.symbol("_start") + 7) == ("_start", 8, 0, False)
    assert summary(labels.symbol("past_the_end")) is None
    assert summary(labels.symbol("variable")) is None
    assert names.ask("symbol", "variable") == labels.symbol("variable")


def test_symbols_are_spelled_as_in_the_source(names, labels):
    for symbol, function in {
        "parse.part.0.isra.1": "parse",
        "parse.cold": "parse",
        "main.serve": "main.serve",
        "_ZN4demo5parse17h0123456789abcdefE": "demo::parse",
        "_ZN4demo4work17h0123456789abcdefE.llvm.123456": "demo::work",
        "_ZN42_$LT$demo..Job$u20$as$u20$demo..Runner$GT$3run17h0123456789abcdefE":
            "<demo::Job as demo::Runner>::run",
        "_RNvNtCs1234_4demo5inner4step": "demo::inner::step",
        "_ZN4demo4stepEi.constprop.0": "demo::step",
        "_Znot_mangled": "_Znot_mangled",
    }.items():
        assert names.function(labels.symbol(symbol)) == function
    assert [symbol["name"] for symbol in names.ask("functions", "parse")] == ["parse.part.0.isra.1"]


def test_symbols_lead_to_code(names, processor):
    guest = build(INLINES, processor, "-g0")
    ranges = code_ranges(guest)
    start = "__start" if processor.arch.startswith("mips") else "_start"
    assert names.open(guest)["entry"] == names.ask("symbol", start)
    [found] = names.ask("functions", "long_function")
    assert found == {"name": "long_function", "address": ranges["long_function"].start,
                     "size": len(ranges["long_function"]), "sized": True,
                     "isa": int(processor.name == "thumb"),
                     "localEntry": 8 if processor.name == "ppc64le" else 0}
    assert (names.ask("imports", "abort"), names.ask("imports", "main")) == (True, False)


@pytest.mark.parametrize("name", ["arm", "ppc64", "x86_64"])
def test_the_c_library_has_its_public_names(names, name):
    names.open(subprocess.check_output([PROCESSORS[name].tool("gcc"), "-print-file-name=libc.so.6"],
                                       text=True).strip())
    for function in ("raise", "free", "puts", "__libc_start_main"):
        assert names.symbol(names.ask("symbol", function) + 4)["name"] == function
