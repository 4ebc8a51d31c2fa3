"""Code that a loader or a JIT compiler has announced somewhere other than in the usual list."""

import dataclasses
import re
import subprocess

import pytest

from harness import HOST, build, chain, functions, to_main
from harness.scenes import check_qsort


def loader_of(guest):
    path = re.search(r"interpreter: (\S+)]", guest.tool("readelf", "-l"))[1]
    return dataclasses.replace(guest, path=guest.processor.sysroot / path.lstrip("/"))


@pytest.mark.parametrize("name, flags", [("aarch64", []), ("thumb", ["-no-pie"]), ("ppc", [])])
@pytest.mark.parametrize("given", ["program", "loader", "nothing"])
def test_a_program_that_its_loader_started(farstack, stubs, name, flags, given):
    guest = build("crash.c", name, *flags)
    files = {"program": [guest], "loader": [loader_of(guest)], "nothing": []}[given]
    stub = stubs.qemu_user(loader_of(guest), "--inhibit-cache", guest, "qsort")
    result = farstack.run("bt", stub.endpoint, *files, "--sysroot", guest.processor.sysroot,
                          "--continue", "--json").json
    assert result["warnings"] == []
    check_qsort(result["threads"][0], guest)


def test_until_in_a_program_that_its_loader_started(farstack, stubs):
    guest = build("crash.c", HOST)
    result = farstack.bt(stubs.gdbserver(loader_of(guest), guest, "deep"), guest, "--until",
                         "second")
    assert result["warnings"] == []
    assert functions(result["threads"][0]) == ["second", "first", "main"]


def plug_in(processor):
    return build("names/recluse.c", processor, "-shared", "-fPIC", name="recluse.so")


@pytest.mark.parametrize("name, flags", [
    ("aarch64", []), ("ppc", []), ("ppc64", []), ("x86_64", ["-static", "-DSTATIC"])])
def test_a_library_in_another_namespace_or_in_a_static_program(crash, name, flags):
    guest, library = build("names/hermit.c", name, *flags), plug_in(name)
    assert chain(crash(guest, library)) == library.chain("look_at") + guest.chain("visit", "main")


def test_the_loader_is_one_module_though_it_is_in_two_namespaces(client, stubs):
    guest = build("names/hermit.c", HOST)
    client.attach(stubs.gdbserver(guest, plug_in(HOST)), guest)
    client.call("resume", wait=True)
    biases = [module["bias"] for module in client.call("modules")["modules"]]
    assert len(biases) == len(set(biases))
    assert functions(client.call("backtrace")["threads"][0]) == ["look_at", "visit", "main"]


@pytest.mark.parametrize("name", ["mips", "thumb"])
def test_libraries_are_found_without_the_pointer_to_their_list(farstack, stubs, name):
    guest = build("names/hermit.c", name)
    result = farstack.bt(stubs.qemu_user(guest), guest, "--continue")
    frames = to_main(result["threads"][0])
    assert result["warnings"] == [] and frames[0]["module"] == "libc.so.6"
    assert chain(result["threads"][0])[-2:] == guest.chain("visit", "main")


def test_an_empty_list_of_libraries_is_warned_of(farstack, stubs):
    guest = build("names/hermit.c", "aarch64", "-DEMPTY_LIST")
    result = farstack.bt(stubs.qemu_user(guest), guest, "--continue")
    assert [warning["kind"] for warning in result["warnings"]] == ["noLibraries"]


def script(processor, name):
    return build("names/script.c", processor, "-c", f"-DNAME={name}", "-fno-pie")


@pytest.mark.parametrize("name, in_library", [
    ("aarch64", False), ("arm", True), ("i386", False), ("x86_64", True), ("ppc", False)])
def test_generated_code_has_the_names_that_are_announced_now(client, stubs, name, in_library):
    sources, flags = ["names/interpreter.c", "names/announcer.c"], []
    if in_library:
        flags = [build(sources.pop(), name, "-shared", "-fPIC", name="libannouncer.so")]
    guest = build(sources, name, *flags)
    scripts = [script(name, "early"), script(name, "later")]
    client.attach(stubs.qemu_user(guest, *scripts), guest)
    line = scripts[0].line("script")
    for expected in [("early", line), ("later", line), (None, None)]:
        client.call("resume", until="builtin", wait=True)
        result = client.call("backtrace")
        [thread] = result["threads"]
        assert functions(thread) == ["builtin", expected[0], "interpret", "main"]
        assert chain(thread)[1] == expected and result["warnings"] == []


def test_code_from_llvms_compiler(farstack, stubs, folder):
    guest = build("crash.c", HOST)
    subprocess.run(["clang", "-g", "-c", "-emit-llvm", *guest.sources, "-o", folder / "ir"],
                   check=True)
    stub = stubs.gdbserver("/usr/bin/lli", "--jit-kind=mcjit", folder / "ir", "deep")
    result = farstack.run("bt", stub.endpoint, "--continue", "--json").json
    frames = result["threads"][0]["frames"][:4]
    assert chain({"frames": frames}) == guest.chain("third", "second", "first", "main.deep")
    assert [frame["method"] for frame in frames[1:]] == ["cfi"] * 3
