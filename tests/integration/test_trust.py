"""What a target or a file says cannot reach the terminal, nor files that were not meant."""

import os
import subprocess

import pytest

from harness import build, encode
from harness.scripted_probe import Probe

FORGERY = "\x1b[2J\x9b\u202e\n#9 "


def assert_plain(text):
    for line in text.split("\n"):
        assert line.isprintable() and not line.startswith("#9"), repr(line)


@pytest.fixture
def loader():
    return build("plugin_loader.c", "thumb")


@pytest.fixture
def plugin(folder):
    return build("plugin.c", "thumb", "-shared", "-fPIC", name="libplugin.so").copy(folder / "far")


@pytest.fixture
def root(folder):
    (folder / "root" / "lib").mkdir(parents=True)
    return folder / "root"


@pytest.fixture
def crash_in(client, stubs, loader, root):
    """crash_in(path) faults in that library. farstack has not looked for its file yet."""
    def run(path):
        client.attach(stubs.qemu_user(loader, path), loader, sysroot=root)
        client.call("resume", wait=True)
    return run


def innermost(client):
    frame = client.call("backtrace")["threads"][0]["frames"][0]
    assert frame["module"] == "libplugin.so"
    return frame


@pytest.mark.parametrize("options", [["--verbose"], ["--json"]], ids=str)
def test_names_of_files_and_functions(farstack, stubs, loader, plugin, options):
    plugin.tool("objcopy", "--strip-debug", f"--redefine-sym=plugin_helper=helper{FORGERY}")
    debug_file = plugin.path.with_name(f"debug{FORGERY}")
    debug_file.write_text("no ELF file, so it is warned of")
    plugin.tool("objcopy", f"--add-gnu-debuglink={debug_file}")
    path = plugin.path.rename(plugin.path.with_name(f"library{FORGERY}"))
    result = farstack.run("bt", stubs.qemu_user(loader, path).endpoint, loader, "--continue",
                          *options, encoding="utf-8")
    text = result.stdout + result.stderr
    assert all(f"{name}\\" in text for name in ("helper", "library", "debug"))
    assert_plain(text)
    if "--json" in options:
        assert result.json["threads"][0]["frames"][0]["function"] == f"helper{FORGERY}"


def test_the_stubs_own_words(farstack, stubs, server):
    words = FORGERY.encode().replace(b"#", b"}\x03").decode("latin-1")
    probe = Probe(stubs)
    probe.script[r"\?"] = encode("O" + FORGERY.encode().hex()) + encode(f"E.{words}")
    endpoint = probe.stub.endpoint
    for arguments in (["bt", endpoint, "--verbose"],
                      ["call", "--socket", server.path, "attach", f'{{"endpoint": "{endpoint}"}}']):
        stderr = farstack.run(*arguments, status=1, encoding="utf-8").stderr
        assert "[2J" in stderr
        assert_plain(stderr)


def test_call_prints_plain_text(farstack, server, crash_in, plugin):
    crash_in(plugin.path.rename(plugin.path.with_name(FORGERY)))
    result = farstack.run("call", "--socket", server.path, "modules", encoding="utf-8")
    assert FORGERY in [module["name"] for module in result.json["modules"]]
    assert_plain(result.stdout)


def test_dots_do_not_lead_out_of_the_sysroot(client, crash_in, plugin, root):
    path = f"/..{plugin}"
    crash_in(path)
    os.renames(plugin, os.path.normpath(f"{root}{path}"))
    assert os.path.exists(f"{root}{path}")
    assert "line" not in innermost(client)


# Where a link in the sysroot's lib leads, and whether that is inside.
LINKS = pytest.mark.parametrize("goal, is_inside", [
    ("{folder}/store/file", False), ("../../store/file", False), ("/lib/../../store/file", False),
    ("/store/file", True), ("../../../store/file", True),
])


def hide(path, link, goal, is_inside, root):
    """Moves a file to the store in the sysroot or to the one beside it, and links to `goal`."""
    os.renames(path, (root if is_inside else root.parent) / "store" / "file")
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(goal.format(folder=root.parent))


@LINKS
def test_links_to_libraries(client, crash_in, plugin, root, goal, is_inside):
    crash_in(plugin)
    hide(plugin, root / "lib" / "libplugin.so", goal, is_inside, root)
    assert ("line" in innermost(client)) == is_inside


def split(plugin, root):
    """Moves the library into the sysroot, less its debug information, whose path is returned."""
    debug_file = plugin.path.with_name("plugin.dbg")
    subprocess.run([plugin.processor.tool("objcopy"), "--only-keep-debug", plugin, debug_file],
                   check=True)
    plugin.tool("objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}")
    plugin.path.rename(root / "lib" / "libplugin.so")
    return debug_file


@LINKS
@pytest.mark.parametrize("place", ["lib", "usr/lib/debug"])
def test_links_to_debug_files(client, crash_in, plugin, root, place, goal, is_inside):
    crash_in(plugin)
    if goal.startswith(".."):
        goal = "../" * place.count("/") + goal
    hide(split(plugin, root), root / place / "plugin.dbg", goal, is_inside, root)
    assert ("line" in innermost(client)) == is_inside


@pytest.mark.parametrize("make", [
    os.mkfifo, os.mkdir, lambda path: path.symlink_to("/dev/zero"),
    lambda path: path.symlink_to(path.name),
], ids=["fifo", "folder", "device", "circle"])
@pytest.mark.parametrize("wanted", ["library", "debug file"])
def test_only_regular_files_are_read(client, crash_in, plugin, root, wanted, make):
    crash_in(plugin)
    debug_file = split(plugin, root)
    if wanted == "library":
        (root / "lib" / "libplugin.so").unlink()
        make(plugin.path)
        make(root / "lib" / "libplugin.so")
    else:
        (root / "lib" / "libplugin.so").rename(plugin)
        debug_file.unlink()
        make(debug_file)
    assert "line" not in innermost(client)


def test_file_requests_are_refused(client, stubs, folder):
    precious = folder / "precious"
    precious.write_text("kept")
    name = bytes(precious) + b"\0"
    probe = Probe(stubs)
    probe.script[r"m(\w+),(\w+)"] = name.hex()
    client.call("attach", endpoint=probe.stub.endpoint, arch="arm")
    client.call("resume")
    probe.await_request("c")
    for count, request in enumerate(["open,0/%x,601,1ff", "unlink,0/%x", "system,0/%x"], 1):
        probe.say("F" + request % len(name))
        probe.await_request("F-1,2", count)
    assert precious.read_text() == "kept"
    assert not [request for request in probe.requests if request.startswith("m")]
