"""The procedure descriptors of MIPS."""

import pytest

from harness import build, functions, to_main
from harness.names import code_ranges
from harness.rows import our_rows, rules_of
from harness.sections import overwrite, sections

pytestmark = pytest.mark.parametrize("name", ["mips", "mipsel"])

RECORD_SIZE = 32


@pytest.mark.parametrize("flag", ["-O0", "-O2"])
def test_each_record_is_a_row_of_the_functions_fde(name, flag):
    guest = build("crash.c", name, flag, "-fasynchronous-unwind-tables")
    code = code_ranges(guest)
    for function in ["third", "second", "sort", "recurse", "give_up", "main"]:
        [ours] = set(our_rows(".pdr", guest, code[function])[1])
        assert rules_of(ours) in map(rules_of, our_rows(".eh_frame", guest, code[function])[1])


def test_abort_is_traced_through_libc_without_fdes(crash, name):
    thread = crash(build("crash.c", name, "-g0"), "abort")
    assert functions(thread)[-3:] == ["abort", "give_up", "main"]
    assert [frame["method"] for frame in to_main(thread)[-2:]] == ["pdr", "pdr"]
    assert thread["end"]["reason"] == "outermost"


def test_a_record_does_not_cover_its_neighbours(folder, name):
    guest = build("names/records.S", name, "-g0", "-nostdlib", "-static", "-Wl,-e,last")
    body = "cfa=sp+32 s0=[cfa-12] s1=[cfa-8] ra=[cfa-4] return=ra"
    starts = [guest.symbol("before_label") + 16 * i for i in range(7)]
    assert starts[-1] == sections(guest)[".other"].address
    assert our_rows(".pdr", guest, starts)[1] == [body, "none", body, "none", "none", body, "none"]
    stripped = guest.copy(folder)
    stripped.tool("strip")
    assert our_rows(".pdr", stripped, starts[4:])[1] == ["none", body, "none"]


def test_damage_is_reported_once(farstack, stubs, folder, name):
    guest = build("crash.c", name, "-g0").copy(folder)
    pdr = sections(guest)[".pdr"]
    for offset in range(0, pdr.size, RECORD_SIZE):
        overwrite(guest, pdr.offset + offset + 24, b"\xff" * 4)  # the frame register
    result = farstack.bt(stubs.qemu_user(guest, "abort"), guest, "--continue")
    [warning] = result["warnings"]
    assert f"{guest}: .pdr cannot be used at offset 0x" in warning["message"]
    assert "give_up" in functions(result["threads"][0])
