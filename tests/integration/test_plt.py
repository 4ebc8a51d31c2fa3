"""PLT stubs are named like `puts@plt`."""

import re

import pytest

from harness import HOST, build
from harness.sections import sections


def our_stubs(names, guest):
    """{name: its lowest address}"""
    names.open(guest)
    symbols = [names.symbol(address) for section in sections(guest).values() if section.is_code
               for address in section.addresses[::4]]
    return {symbol["name"]: symbol["address"] for symbol in reversed(symbols)
            if symbol and symbol["name"].endswith("@plt")}


def their_stubs(guest):
    """According to binutils, which makes up most of these names, or to the linker's labels."""
    if "ppc64" in guest.processor.arch or ".plt_pic32." in guest.tool("nm"):
        found = re.findall(r"^(\w+) t \S*\.plt_\w+\.(\w+)", guest.tool("nm"), re.M)
    else:
        found = re.findall(r"^(\w+) \w (\w+)@plt$", guest.tool("nm", "--synthetic"), re.M)
    if "mips" in guest.processor.arch:
        found += re.findall(r": 0*([1-9a-f]\w*) .* FUNC .* UND (\w+)",
                            guest.tool("readelf", "--dyn-syms", "-W"))
    return {f"{name}@plt": int(address, 16) for address, name in found}


def check_stubs(names, guest, folder):
    expected = their_stubs(guest)
    assert "qsort@plt" in expected
    assert our_stubs(names, guest) == expected
    stripped = guest.copy(folder)
    stripped.tool("strip")
    if "ppc64" in guest.processor.arch:
        del expected["__gmon_start__@plt"]  # it lies in .init
    assert our_stubs(names, stripped) == expected
    assert names.function(expected["qsort@plt"]) == "qsort@plt"


def test_stubs_on_every_processor(names, folder, processor):
    check_stubs(names, build("crash.c", processor), folder)


@pytest.mark.parametrize("name, flags", [
    ("x86_64", "-fcf-protection -Wl,-z,ibtplt"), ("i386", "-Wl,-z,now"),
    ("i386", "-fno-pie -no-pie"), ("aarch64", "-fno-pie -no-pie -Wl,-z,force-bti,-z,pac-plt"),
    ("armel", "-mthumb"), ("arm", "-Wl,--long-plt"), ("ppc", "-fno-pie -no-pie"),
    ("mips", "-fno-pie -no-pie -mplt -mno-shared"),
])
def test_other_forms_of_stubs(names, folder, name, flags):
    check_stubs(names, build("crash.c", name, *flags.split()), folder)


@pytest.mark.parametrize("name, callee", [("aarch64", "strlen"), ("i386", "strcpy")])
def test_stubs_of_indirect_functions(names, name, callee):
    guest = build("crash.c", name, "-static")
    names.open(guest)
    assert f"{callee}@plt" in map(names.function, sections(guest)[".plt"].addresses[::8])


def test_a_mangled_callee(names):
    guest = build("exception.cpp", HOST)
    stubs = our_stubs(names, guest)
    assert "std::runtime_error::runtime_error@plt" in map(names.function, stubs.values())
