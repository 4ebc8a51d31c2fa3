"""Arguments, locals and globals. What they must be is written in the guests' sources."""

import re

import pytest

from harness import HOST, RpcError, build, build_bare, wait_for
from harness.cores import host_core, qemu_core
from variables.case import Case

ADDRESS = "0x[0-9a-f]+"
GLOBALS = {
    "integers": "{tiny = -128, port = 65535, least = -9223372036854775808, "
                "most = 18446744073709551615, letter = 113 'q', yes = true}",
    "floats": "{third = 0.33333334, tenth = 0.1, hundred = 100, huge = 1e+300, precise = -2.5, "
              "wave = 1.5 + 2i}",
    "colours": "{GREEN, BLUE, 7}",
    "bits": "{low = 5, negative = -7, flag = true, access = (READ | EXECUTE), wide = 78187493530}",
    "ring": "{next = @ <ring>, key = -2, {octet = 1, truth = true}}",
    "ring.next->next[0].octet": "1",
    "grid": "{{{x = 1, y = 2}, {x = 3, y = 4}}, {{x = 5, y = 6}, {x = 7, y = 8}}}",
    "corner": "@ <grid+24>",
    "corner[-1].y": "6",
    "*corner": "{x = 7, y = 8}",
    "&grid[1]": "@ <grid+16>",
    "label": r'"tab\there"',
    "wide": '@ "été"',
    "handler": "@ <string_at>",
    "nothing": "0x0",
    "secret": "617",
    "optind": "9",
    "sum_row::calls": "617",
}


def printing(expressions):
    return [word for expression in expressions for word in ("--print", expression)]


def shown(values):
    """{name: text}, with @ for each address beyond the first page, and None if there is none."""
    assert all(("value" in value) != ("unavailable" in value) for value in values)
    return {value["name"]: value.get("value") and re.sub(r"0x[0-9a-f]{4,}", "@", value["value"])
            for value in values}


def variables(frame):
    return shown(frame["arguments"] + frame["locals"])


def own_frames(result):
    frames = result["threads"][0]["frames"]
    return frames[:[frame.get("function") for frame in frames].index("main") + 1]


def check_kinds(result, expected=GLOBALS):
    assert shown(result.get("values", [])) == expected
    string_at, measure, sum_row, _ = own_frames(result)
    assert shown(string_at["arguments"])["ptr"] == "0x10"
    assert variables(measure)["text"] in ("0x10", None) and list(variables(measure)) == [
        "text", "extra"]
    assert [(value["name"], value["type"]) for value in sum_row["arguments"]] == [
        ("count", "int"), ("name", "const char *"), ("origin", "struct point"), ("ratio", "float")]
    assert variables(sum_row).items() >= {
        ("count", "4"), ("name", '@ "row"'), ("calls", "617"), ("level", "2")}
    return variables(sum_row)


def look(farstack, stubs, guest, *options):
    return farstack.bt(stubs.qemu_user(guest), guest, "--continue", "--locals", *options)


def test_each_kind_of_value(farstack, stubs, processor):
    result = look(farstack, stubs, build("values/kinds.c", processor, "-O0"), *printing(GLOBALS))
    assert check_kinds(result).items() >= {
        ("origin", "{x = -1, y = 7}"), ("ratio", "0.75"), ("row", "{0, 1, 4, 9}"),
        ("moved", "{x = 0, y = 8}")}
    assert variables(own_frames(result)[1]) == {"text": "0x10", "extra": "2"}


@pytest.mark.parametrize("row", [
    "ppc gcc -gdwarf-4", "ppc gcc -gdwarf-2", "thumb clang -gdwarf-5", "ppc64 clang -gdwarf-4",
    "aarch64 gcc -gsplit-dwarf", "x86_64 gcc -gsplit-dwarf -gdwarf-4", "x86_64 clang -gsplit-dwarf",
    "riscv64 gcc -gz", "arm gcc -fdebug-types-section", "s390x gcc -fdebug-types-section -gdwarf-4",
    "x86_64 gcc -flto"])
def test_forms_of_debug_information(farstack, stubs, row):
    name, compiler, *flags = row.split()
    guest = build("values/kinds.c", name, *flags, compiler=compiler)
    expected = {"secret": "617", **({} if "-flto" in flags else {"bits": GLOBALS["bits"]})}
    check_kinds(look(farstack, stubs, guest, *printing(expected)), expected)


def test_a_caller_whose_frame_pointer_is_lost_says_so(farstack, folder):
    """s390x parks it in a floating-point register, and QEMU's cores lack those."""
    guest = build("values/kinds.c", "s390x", "-O0", "-static")
    result = farstack.run("bt", qemu_core(folder, guest), guest, "--args", "--json").json
    assert {value["unavailable"] for value in result["threads"][0]["frames"][2]["arguments"]} == {
        "its register is not available"}


def check_passing(frames, has_vectors=True):
    fault, *keepers, forget, jump = map(variables, frames[:6])
    assert (fault["code"], fault["scale"]) == ("100", "1.5") and fault["ratio"] in ("0.25", None)
    assert keepers == [
        {"depth": f"{depth}", "whole": f"{100 + depth}", "real": f"{depth}.5",
         "four": "{%d, %d, %d, %d}" % tuple(range(depth + 1, depth + 5)) if has_vectors else None}
        for depth in range(3)]
    assert (forget, jump, frames[5]["kind"]) == (
        {"given": "617", "lost": None}, {"first": "616"}, "tailcall")


@pytest.mark.parametrize("row", ["thumb", "aarch64", "ppc64 -mcpu=power8", "ppc64le", "riscv64",
                                 "x86_64", "s390x"])
def test_registers_of_callers_and_entry_values(farstack, stubs, row):
    frames = own_frames(look(farstack, stubs, build("values/passing.c", *row.split())))
    # There gcc swaps the halves of vectors without a word.
    check_passing(frames, has_vectors=row != "ppc64le")
    lefts = [variables(frame)["left"] for frame in frames[6:-1]]
    assert lefts == [str(left) for left in range(65)] or (
        row not in ("thumb", "aarch64", "x86_64") and set(lefts[1:-1]) == {None})


@pytest.mark.parametrize("name", ["ppc", "x86_64"])
def test_dropped_arguments_keep_their_types(farstack, stubs, name):
    fault, _ = own_frames(look(farstack, stubs, build("values/dropped.c", name)))
    assert variables(fault) == {"code": "100", "real": "6504.5", "wide": str(-7 << 32),
                                "whole": "19512"}


def test_a_callers_register_is_not_its_callees(farstack, stubs):
    """clang leaves an argument in its register for the length of a call that overwrites it."""
    frames = own_frames(look(farstack, stubs, build("values/passing.c", "ppc", compiler="clang")))
    [forget] = [frame for frame in frames if frame["function"] == "forget"]
    assert variables(forget)["lost"] is None
    for left, frame in enumerate(frame for frame in frames if frame["function"] == "descend"):
        assert variables(frame)["left"] in (None, str(left))


@pytest.mark.parametrize("row", ["x86_64 gcc -O2", "ppc64 clang -O2", "thumb clang -O0",
                                 "riscv64 gcc -O0", "aarch64 clang -O0"])
def test_every_instruction_of_a_program_that_records_its_values(stubs, server, row):
    case = Case(*row.split(), size=4)
    stops = case.ours(stubs, server)
    verdicts = [(hex(pc), key, verdict) for pc, frames in stops
                for key, verdict in case.judge(frames).items()]
    assert [each for each in verdicts if not each[2].is_right] == []
    assert len(verdicts) > 3 * len(stops) > 300


@pytest.mark.parametrize("name", ["x86_64", "ppc64le", "thumb"])
def test_arguments_at_a_functions_first_instruction(client, stubs, name):
    guest = build("values/kinds.c", name, "-O0")
    client.attach(stubs.qemu_user(guest), guest)
    client.call("resume", until="sum_row", wait=True)
    frame = client.call("backtrace", locals=True)["threads"][0]["frames"][0]
    assert variables(frame) == {"count": "4", "name": '@ "row"', "origin": None, "ratio": None,
                                "calls": "0", "row": None, "moved": None, "level": None}


@pytest.mark.parametrize("row", ["x86_64 gcc -O0", "ppc gcc -O2", "x86_64 clang -O2"])
def test_cxx(client, stubs, row):
    name, compiler, level = row.split()
    guest = build("values/objects.cpp", name, level,
                  *["-fstandalone-debug"] * (compiler == "clang"), compiler=compiler)
    client.attach(stubs.qemu_user(guest), guest)
    client.call("resume", wait=True)
    expected = {
        "*this": '{<Shape> = {<Named> = {name = @ "square"}, corners = 4}, side = 12, unit = Foot}',
        "scale": "5", "side": "12", "name": '@ "square"', "this->Shape.corners": "4",
        "count": "2", "::count": "1", "Named::made": "3", "storage::shelf.sizes[2]": "30",
        "shelf": '{sizes = {10, 20, 30}, label = "a label that is too long to lie inside"}'}
    values = [client.call("evaluate", expression=expression) for expression in expected]
    assert shown(values) == expected
    assert [value["type"] for value in values[:2]] == ["const geometry::Square", "const int &"]
    assert client.call("evaluate", frame=1, expression="count")["value"] == "1"


@pytest.mark.parametrize("name", ["x86_64", "ppc", "aarch64", "thumb", "riscv64"])
def test_libraries_and_threads(client, stubs, name):
    library = build("values/library.c", name, "-shared", "-fPIC", name="libvalues.so")
    guest = build(["values/user.c", "values/user_part.c"], name, "-fno-pie", "-no-pie", "-pthread",
                  library)
    client.attach(stubs.qemu_user(guest), guest)
    thread = client.call("resume", wait=True)["thread"]

    def evaluate(expression, **params):
        return client.call("evaluate", expression=expression, **params).get("value")
    assert (evaluate("copied"), evaluate("copied", frame=1)) == ("617", "617")
    assert (evaluate("twin"), evaluate("twin", frame=1)) == ("10", "20")
    assert evaluate("handle->inside", frame=1) == "99"
    assert evaluate("own", thread=thread) == "2" and evaluate("libraries_own") is None
    [twin] = client.call("backtrace", print=["twin"])["values"]
    assert "several variables" in twin["unavailable"]


@pytest.fixture
def crashed(client, stubs):
    guest = build("values/kinds.c", "ppc", "-O0")
    client.attach(stubs.qemu_user(guest), guest)
    client.call("resume", wait=True)
    return client


def test_none_unless_asked_for(crashed):
    result = crashed.call("backtrace")
    assert "values" not in result and not {"arguments", "locals"} & {*own_frames(result)[0]}
    frame = own_frames(crashed.call("backtrace", arguments=True))[2]
    assert "locals" not in frame and len(frame["arguments"]) == 4
    page = crashed.call("backtrace", arguments=True, start=2, maxFrames=1)
    assert page["threads"][0]["frames"] == [frame]


def test_types_as_the_source_spells_them(crashed):
    expected = {"handler": "int (*)(const char *, double)", "grid": "struct point [2][2]",
                "grid[1]": "struct point [2]", "&grid[0]": "struct point (*)[2]",
                "secret": "volatile int", "integers": "struct {...}", "integers.port": "uint16_t"}
    for text, name in expected.items():
        assert crashed.call("evaluate", expression=text)["type"] == name


def test_bad_expressions(crashed):
    for text, kind, message in [
            ("ring +1", "invalidParams", "column 6: expected the end"),
            ("grid[", "invalidParams", "column 6: expected a number"),
            ("grid[99999999999999999999]", "invalidParams", "expected a smaller number"),
            ("(ring", "invalidParams", "column 6: expected ')'"),
            ("*" * 500 + "ring", "invalidParams", "at most 128 steps"),
            ("x" * 5000, "invalidParams", "at most 1024 bytes"),
            ("ring.nxet", "invalidParams", "column 6: 'struct node' has no member nxet"),
            ("grid[2]", "invalidParams", "no element 2, since there are 2"),
            ("*secret", "invalidParams", "is no array and no pointer"),
            ("&bits.low", "invalidParams", "has no address"),
            ("opaque->inside", "invalidParams", "declared but not defined"),
            ("moved", "noSymbol", "column 1: there is no variable 'moved'")]:
        error = crashed.error("evaluate", expression=text)
        assert (error.kind, message in error.message) == (kind, True), error.message
    assert crashed.call("evaluate", expression=" moved\t. y\n", frame=2)["value"] == "8"
    assert "no frame 99" in crashed.error("evaluate", expression="ring", frame=99).message
    assert crashed.error("evaluate", expression="ring", thread=1 << 30).kind == "noThread"


def test_huge_and_wild_values_are_bounded(crashed):
    before = crashed.call("stats")["bytes"]
    huge, endless, wild, null, far = crashed.call("backtrace", print=[
        "huge", "endless", "wild->next->key", "*nothing", "ring" + ".next" * 100])["values"]
    assert huge["value"] == "{0, 1, " + "0, " * 198 + "...}"
    assert endless["value"] == '"' + "x" * 1024 + '"...'
    assert wild == {"name": "wild->next->key", "type": "short int",
                    "unavailable": "cannot read memory at 0x10000"}
    assert null["unavailable"] == "cannot read memory at 0x0" and far["value"].endswith("<ring>")
    assert crashed.call("stats")["bytes"] - before < 100000


def test_values_of_a_guessed_frame_are_guesses(client, stubs):
    guest = build("race.c", "x86_64", "-O0")
    client.attach(stubs.qemu_user(guest, 2), guest)
    client.call("resume", wait=True)
    first = client.call("backtrace", registers=True)["threads"][0]["frames"][0]["registers"]
    # Far below the stack pointer lie zeros, which tell nothing of a frame.
    sp = int(first["rsp"], 16)
    astray = {"rip": hex(sp - (256 << 10)), "rsp": hex(sp + 8), "rbp": first["rbp"]}
    frame = client.call("backtrace", arguments=True, **{"from": astray})["threads"][0]["frames"][1]
    assert (frame["function"], frame["guess"]) == ("descend", True)
    assert [value["guess"] for value in frame["arguments"]] == [True, True]


def test_a_long_chain_of_entry_values_ends(client, stubs):
    """The innermost is asked for alone, so nothing is known of its callers yet."""
    guest = build("values/passing.c", "x86_64")
    client.attach(stubs.qemu_user(guest), guest)
    client.call("resume", wait=True)
    assert client.call("evaluate", frame=6, expression="left").get("value") in ("0", None)
    assert client.call("evaluate", frame=46, expression="left")["value"] == "40"


def test_text(farstack, stubs):
    guest = build("values/kinds.c", "ppc", "-O0")
    options = ["--continue", "--locals", *printing(["hostile", "secrte"])]
    sysroot = ["--sysroot", guest.processor.sysroot]
    text = farstack.run("bt", stubs.qemu_user(guest).endpoint, guest, *sysroot, *options).stdout
    assert " in string_at (ptr=0x10, scale=2.5) at " in text
    assert "\n        moved = {x = 0, y = 8}\n" in text
    assert re.search(rf'\n\nhostile = {ADDRESS} ' + re.escape(r'"\x1b[2J\"\n\xff café \u2028"') +
                     "\nsecrte = <.*no global variable", text)
    remote = farstack.run("bt", "--socket", farstack.serve().path, stubs.qemu_user(guest).endpoint,
                          guest, *sysroot, *options).stdout
    assert remote.splitlines()[1:] == text.splitlines()[1:]
    refusal = farstack.run("bt", "unix:/nowhere", "--print", "ring..key", status=2).stderr
    assert "'ring..key', column 6: expected a member's name" in refusal


def test_a_recursion_whose_values_differ_is_not_folded(farstack):
    guest = build("values/passing.c", "aarch64")
    text = farstack.run("run", "--args", "--", guest, status=139).stderr
    assert re.findall(r"descend \(left=(\d+)\)", text) == [str(left) for left in range(65)]
    assert "fault (code=100, ratio=0.25, scale=1.5)" in text


def test_cores(farstack, folder):
    guest = build("values/passing.c", HOST)
    check_passing(own_frames(farstack.run("bt", host_core(folder, guest), guest, "--locals",
                                          "--json").json))
    guest = build("values/kinds.c", "ppc", "-O0")
    check_kinds(farstack.run("bt", qemu_core(folder, guest), guest, "--locals", "--json",
                             "--sysroot", guest.processor.sysroot, *printing(GLOBALS)).json)


def test_snapshots(farstack, stubs, folder):
    def reopen(guest, saving, *options):
        farstack.bt(stubs.qemu_user(guest), guest, "--continue", *saving,
                    "--save", folder / "saved")
        return farstack.run("bt", folder / "saved", guest, "--sysroot", guest.processor.sysroot,
                            "--locals", "--json", *options).json
    guest = build("values/kinds.c", "ppc", "-O0")
    check_kinds(reopen(guest, ["--locals", *printing(GLOBALS)], *printing(GLOBALS)))
    assert shown(reopen(guest, [], "--print", "huge[100000]")["values"]) == {"huge[100000]": None}
    for name in "thumb", "aarch64":
        check_passing(own_frames(reopen(build("values/passing.c", name), [])))


def test_a_clients_bytes(client, stubs):
    guest = build("values/kinds.c", "ppc", "-O0", "-static")
    client.attach(stubs.qemu_user(guest), guest)
    client.call("resume", wait=True)
    registers = client.call("backtrace", registers=True)["threads"][0]["frames"][0]["registers"]
    memory, result = [], {"needs": []}
    while "needs" in result:
        assert len(memory) < 100
        for need in result["needs"]:
            try:
                data = client.call("readMemory", **need)["data"]
            except RpcError:
                data = ""
            memory.append({"address": need["address"], "data": data})
        result = client.call("unwind", elf=[guest], registers=registers, memory=memory,
                             locals=True, print=list(GLOBALS))
    check_kinds(result)


def test_pointers_on_a_board(farstack, stubs):
    image = build_bare("values/board.c", "cortex-m4", "-O0")
    machine = stubs.qemu_system(image, "cortex-m4")
    wait_for(lambda: machine.word_at(image.symbol("parked")))
    relay = stubs.relay(machine)
    result = farstack.bt(relay, image, "--args", *printing(["in_ram", "console->status"]))
    assert [value["value"].partition(" ")[2]
            for value in result["threads"][0]["frames"][0]["arguments"]] == [
        '"in flash"', '"ok"', "", ""]
    in_ram, status = result["values"]
    assert in_ram["value"] == '"in RAM"' and "device space" in status["unavailable"]
    assert all(address + length <= 0x20009000 for address, length in relay.reads)


@pytest.mark.parametrize("stub", ["qemu_user", "gdbserver"])
def test_cost_of_arguments(farstack, stubs, stub):
    guest = build("race.c", HOST if stub == "gdbserver" else "ppc")
    trips = []
    for options in [], ["--args"]:
        relay = stubs.relay(getattr(stubs, stub)(guest, 64))
        result = farstack.bt(relay, guest, "--continue", *options)
        trips.append(relay.round_trips)
    assert len([frame for frame in own_frames(result) if frame["arguments"]]) >= 64
    assert trips[1] <= trips[0] + 5
