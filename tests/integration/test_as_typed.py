"""Input as people give it comes to the same as clean input."""

import re

import pytest

from harness import HOST, build, build_bare, chain, functions
from harness.canned import CannedServer
from harness.cores import qemu_core
from harness.scenes import DEEP


@pytest.fixture
def sent(farstack, folder, cleanup):
    """What a command line comes to, as the parameters that a server gets."""
    def parameters(*arguments, **options):
        server = cleanup.enter_context(CannedServer(folder, {}))
        server.results.update(targets={}, attach={}, resume={}, detach={})
        farstack.run(*arguments, "--socket", server.path, **options)
        return server.parameters
    return parameters


@pytest.mark.parametrize("text, milliseconds", [
    ("1.5", 1500), ("500ms", 500), ("5s", 5000), ("2m", 120_000), ("1m30s", 90_000),
    (" 2 Min ", 120_000), ("1h", 3_600_000)])
def test_durations(sent, text, milliseconds):
    resume = sent("bt", "./stub", "--continue", "--timeout", text)["resume"]
    assert resume["timeoutMs"] == milliseconds


@pytest.mark.parametrize("text", ["0x20000000-0x20010000", "0x20000000+64K", "0x2000_0000 + 64 KiB",
                                  "512M+0x10000"])
def test_ranges(sent, text):
    attach = sent("bt", "./stub", "--ram", text)["attach"]
    assert attach["ram"] == [{"start": "0x20000000", "end": "0x20010000"}]


@pytest.mark.parametrize("option", [
    "--timeout=5x", "--timeout=1m30", "--timeout=0ms", "--timeout=inf", "--timeout=s",
    "--ram=0x10+0", "--ram=0x10+1Q", "--ram=0xffffffffffffffff+2", "--ram=0x10+-1",
    "--ram=1+99999999999G"])
def test_what_is_no_quantity_is_refused(farstack, option):
    name, value = option.split("=")
    complaint = farstack.run("bt", "./stub", option, status=2).stderr
    assert re.search(f"{name} needs .*, not '{re.escape(value)}'", complaint)


@pytest.mark.parametrize("processor_name, name", [
    ("aarch64", "arm64"), ("x86_64", "AMD64"), ("ppc64le", "ppc64el")])
def test_other_names_of_processors(farstack, stubs, processor_name, name):
    guest = build("crash.c", processor_name)
    assert farstack.bt(stubs.qemu_user(guest), guest, "--arch", name)["arch"] == processor_name


def test_parameters_over_several_lines(sent):
    text = '\ufeff{\r\n  "thread": 7,\r\n  "registers": true\r\n}\r\n'
    expected = {"thread": 7, "registers": True}
    assert sent("call", "backtrace", text)["backtrace"] == expected
    assert sent("call", "backtrace", "-", input=text, encoding="utf-8")["backtrace"] == expected


def test_parameters_from_a_file(farstack, server, folder):
    (folder / "params").write_text('{\n"token": "a"\n}')
    with open(folder / "params") as params:
        process = farstack.start("call", "--socket", server.path, "hello", "-", stdin=params)
    assert process.status() == 0 and "architectures" in process.output()


def test_a_value_that_is_replaced_is_named(farstack):
    warnings = re.findall("warning: (.*)", farstack.run(
        "bt", "--help", "--sysroot=a", "--sysroot=b", "--max-frames=2", "--max-frames=2",
        "--json", "--json", "--debug-dir=a", "--debug-dir=b", "--reg=psp=1",
        "--reg=msp=2", "--reg=psp=3").stderr)
    assert warnings == ["--sysroot is given twice, so 'b' counts and 'a' does not",
                        "--reg is given twice, so 'psp=3' counts and 'psp=1' does not"]


@pytest.mark.parametrize("arguments", [
    "bt -o nowhere/out", "bt --save nowhere/out", "bt --save out -o out", "bt absent.elf",
    "bt --until mian", "watch --until crash.c:9999", "bt --print a..b",
    "bt --sysroot nowhere", "bt --arch mips", "bt --until 12", "profile -o nowhere/out.svg",
    "serve --socket nowhere/rpc", "serve --socket /dev/null", f"serve --socket {'long' * 30}",
    "serve --share ./nowhere/gdb", "serve --listen 0 --token-file absent"])
def test_a_wrong_command_line_leaves_the_stub_unused(farstack, stubs, arguments):
    guest = build("crash.c", "aarch64", "-static")
    stub = stubs.qemu_user(guest, "deep")
    command, *rest = arguments.split()
    assert farstack.run(command, stub.endpoint, guest, *rest, status=None).status in (1, 2)
    assert chain(farstack.bt(stub, guest, "--continue")["threads"][0]) == guest.chain(*DEEP)


def split(guest, folder, name="symbols"):
    """A stripped copy, and its debug file under a name that nobody would look for."""
    program = guest.copy(folder / f"{name}.bin")
    guest.tool("objcopy", "--only-keep-debug", after=[folder / name])
    program.tool("strip")
    return program, folder / name


@pytest.mark.parametrize("flags", [(), ("-static",), ("-Wl,--build-id=none",)], ids=str)
@pytest.mark.parametrize("order", ["debug", "debug program", "program debug"])
def test_a_debug_file_as_an_operand(farstack, stubs, folder, flags, order):
    program, debug = split(build("crash.c", "aarch64", *flags), folder)
    operands = [{"debug": debug, "program": program}[word] for word in order.split()]
    stub = stubs.qemu_user(program, "deep")
    live = [stub.endpoint, *operands, "--until", "second", "--save", "snapshot"]
    for source in (live, ["snapshot"]):
        result = farstack.run("bt", *source, "--sysroot", program.processor.sysroot, "--json").json
        [thread] = result["threads"]
        assert chain(thread)[1:] == program.chain("first", "main.deep")
        assert thread["frames"][1]["method"] == "cfi" and thread["end"]["reason"] == "outermost"
        assert all("nothing shows" in warning["message"] for warning in result["warnings"])


def test_a_debug_file_where_the_program_is_not_at_hand(farstack, stubs, folder):
    program, debug = split(build("crash.c", "thumb"), folder)
    stub, core = stubs.qemu_user(program, "deep"), qemu_core(folder, program, "deep")
    program.path.unlink()
    for source in ([stub.endpoint, "--continue"], [core]):
        result = farstack.run("bt", *source, debug, "--sysroot", program.processor.sysroot,
                              "--json").json
        assert chain(result["threads"][0]) == program.chain(*DEEP)


@pytest.mark.parametrize("is_first", [True, False])
def test_a_debug_file_of_another_build(farstack, stubs, folder, is_first):
    program, _ = split(build("crash.c", HOST), folder)
    _, stale = split(build("crash.c", HOST, "-O1"), folder, "stale")
    operands = [stale, program] if is_first else [program, stale]
    result = farstack.run("bt", stubs.gdbserver(program, "deep").endpoint, *operands, "--continue")
    assert "stale is not from the build" in result.stderr and "third" not in result.stdout


def test_the_debug_file_of_firmware(farstack, stubs, folder):
    image = build_bare("bare.c", "arm-virt")
    program, debug = split(image, folder)
    stub = stubs.qemu_system(program, "arm-virt", "-S")
    farstack.run("bt", stub.endpoint, image, "--until", "third", "--stay")
    expected, *others = (
        functions(farstack.run("bt", stub.endpoint, *operands, "--json").json["threads"][0])
        for operands in ([image], [debug], [debug, program], [program, debug]))
    assert len(expected) > 2 and others == [expected] * 3


def test_the_root_of_a_debug_package(farstack, stubs, folder):
    program, debug = split(build("crash.c", "ppc"), folder)
    build_id = re.search(r"Build ID: (\w\w)(\w+)", program.tool("readelf", "--notes"))
    place = folder / "package/usr/lib/debug/.build-id" / build_id[1]
    place.mkdir(parents=True)
    debug.rename(place / f"{build_id[2]}.debug")
    result = farstack.bt(stubs.qemu_user(program, "deep"), program, "--continue",
                         "--debug-dir", "package")
    assert chain(result["threads"][0]) == program.chain(*DEEP)
