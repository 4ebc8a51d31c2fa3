"""The client libraries that plugin authors use, and the clients that the manual prints."""

import json
import sys

import pytest

from harness import ROOT, build, build_bare, chain, wait_for
from harness.node import MODULES, listing, run_client
from harness.scenes import DEEP

SCRIPTS = ROOT / "tests" / "node"


@pytest.fixture(autouse=True)
def libraries():
    assert MODULES.is_dir(), "npm's libraries are not installed; `make test` installs them"


@pytest.mark.parametrize("transport", ["stdio", "socket"])
def test_vscode_jsonrpc(farstack, stubs, transport):
    image = build_bare("bare.c", "arm-virt")
    machine = stubs.qemu_system(image, "arm-virt")
    wait_for(lambda: machine.word_at(image.symbol("ticks")))
    socket = [farstack.serve().path] if transport == "socket" else []
    thread = run_client(farstack, "node", SCRIPTS / "jsonrpc.js", machine.endpoint, image, *socket)
    assert chain(json.loads(thread)) == image.chain("third", "second", "first", "main")
    assert machine.is_running() == (transport == "stdio")


@pytest.mark.parametrize("command", ["launch", "attach"])
def test_debugadapter_testsupport(farstack, stubs, command):
    guest, arguments = build("crash.c", "aarch64"), ["recurse", "150"]
    if command == "launch":
        settings = {"program": str(guest), "args": arguments}
    else:
        settings = {"endpoint": stubs.qemu_user(guest, *arguments).endpoint, "elf": [str(guest)],
                    "sysroot": str(guest.processor.sysroot)}
    frames = json.loads(
        run_client(farstack, "node", SCRIPTS / "dap.js", command, json.dumps(settings)))
    expected = guest.chain("third", "recurse.last", *["recurse"] * 149, "main.recurse")
    assert [(frame["name"], frame["line"]) for frame in frames[:len(expected)]] == expected
    assert frames[-1]["name"] == "_start"


def typescript_client(farstack, folder):
    (folder / "node_modules").symlink_to(MODULES)
    (folder / "client.ts").write_text(listing("plugins.md", "typescript"))
    run_client(farstack, "node", MODULES / "typescript" / "bin" / "tsc", "--strict",
               "--skipLibCheck", "--lib", "es2022", "--target", "es2022", "--module", "commonjs",
               "client.ts")
    return ["node", "client.js"]


def python_client(farstack, folder):
    return [sys.executable, "-c", listing("plugins.md", "python")]


@pytest.mark.parametrize("prepare", [typescript_client, python_client])
def test_the_guides_clients(farstack, stubs, folder, prepare):
    guest = build("crash.c", "thumb")
    output = run_client(farstack, *prepare(farstack, folder),
                        stubs.qemu_user(guest, "deep").endpoint, guest, guest.processor.sysroot)
    assert output.splitlines()[:4] == [f"{name} {line}" for name, line in guest.chain(*DEEP)]
