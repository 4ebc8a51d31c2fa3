"""The command line: usage, `bt` with a stub and with a server, `serve` and `call`."""

import contextlib
import os
import re
import resource
import shlex
import signal
import time
from pathlib import Path

import pytest

from harness import GUESTS, HOST, ROOT, build, chain, functions, wait_for
from harness.scenes import DEEP


@pytest.fixture
def guest():
    return build("crash.c", "aarch64")


@pytest.fixture
def native():
    return build("crash.c", HOST)


def spinning(stubs, native):
    """A gdbserver for a guest that has reached its loop, however long that took."""
    def has_spun():
        fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
        return int(fields[11]) >= 5  # utime, in ticks

    process = stubs.processes.start([native, "spin"])
    process.wait_for_output("spinning")
    wait_for(has_spun, "the guest to spin")
    return stubs.gdbserver_attached(process)


def operands(stub, guest):
    return stub.endpoint, guest, "--sysroot", guest.processor.sysroot


@pytest.mark.parametrize("command", ["bt", "run", "serve", "call", "dap"])
def test_help_and_the_manual_agree(farstack, command):
    assert f"\n  {command} " in farstack.run("--help").stdout
    text = farstack.run(command, "--help").stdout
    assert text.startswith(f"Usage: farstack {command} ")
    manual = (ROOT / "docs" / "usage.md").read_text()
    assert [option for option in re.findall(r"--[a-z-]+", text) if option not in manual] == []


def test_version(farstack):
    assert re.match(r"farstack \d+\.\d+\.\d+\n.* aarch64 ", farstack.run("--version").stdout)


@pytest.mark.parametrize("arguments, complaint", [
    ("", "Usage:"),
    ("trace", "unknown command 'trace'"),
    ("bt", "ENDPOINT is missing"),
    ("run --json", "PROGRAM is missing"),
    ("call", "METHOD is missing"),
    ("bt ./stub --colour", "unknown option '--colour'"),
    ("bt ./stub -x", "unknown option '-x'"),
    ("serve --continue", "unknown option '--continue'"),
    ("bt ./stub --until", "--until must be followed by PLACE"),
    ("bt ./stub --json=yes", "--json takes no value"),
    ("bt ./stub --timeout 1x", "'1x'"),
    ("bt ./stub --timeout nan", "'nan'"),
    ("bt ./stub --timeout -1", "'-1'"),
    ("bt ./stub --max-frames 0", "from 1 to"),
    ("bt ./stub --thread main", "'main'"),
    ("bt ./stub --arch vax", "'vax'"),
    ("bt ./stub demo@0xzz", "'0xzz' is no bias"),
    ("call hello {", "not JSON"),
    ("call hello [1]", "must be a JSON object"),
    ("call hello {} {}", "too many operands"),
])
def test_bad_usage(farstack, arguments, complaint):
    result = farstack.run(*arguments.split(), status=2)
    assert complaint in result.stderr and result.stdout == ""


def test_text_of_a_crash(farstack, stubs, guest):
    stub = stubs.qemu_user(guest, "inline")
    result = farstack.run("bt", "--continue", *operands(stub, guest), "--stats", cwd=GUESTS)
    heading, *lines = re.sub(r"0x[0-9a-f]{16}", "PC", result.stdout).splitlines()
    assert re.fullmatch(r'Thread \d+( "crash")? stopped by SIGSEGV \(address 0x0\): null pointer',
                        heading)
    assert lines.pop(1).startswith(f"    {guest.line('third')} | *nowhere = value;")
    assert lines == [
        f"#0  PC in third at crash.c:{guest.line('third')}",
        f"#1  PC in inner at crash.c:{guest.line('inner')} (inlined)",
        f"#2  PC in outer at crash.c:{guest.line('outer')} (inlined)",
        f"#3  PC in inlines at crash.c:{guest.line('inlines')}",
        f"#4  PC in main at crash.c:{guest.line('main.inline')}",
    ]
    assert re.search(r"[1-9]\d* packets, [1-9]\d* round trips", result.stderr)
    assert stub.process.status() == -signal.SIGSEGV


def test_recursion_is_folded_unless_refused(farstack, stubs, guest):
    def text(*options):
        stub = stubs.qemu_user(guest, "recurse", 50)
        return farstack.run("bt", *operands(stub, guest), "--continue", *options).stdout

    assert "\n    ... #3 to #50: the frame above repeats 48 more times\n#51 " in text()
    assert text("--no-fold").count(" in recurse at ") == 50
    assert text("--max-frames", 2).splitlines()[4].startswith("Backtrace stopped: ")


def test_the_highest_frame_limit_is_not_to_be_raised(farstack, stubs, guest):
    stub = stubs.qemu_user(guest, "recurse", 1_000_010, options=("-s", "256M"))
    text = farstack.run("bt", *operands(stub, guest), "--continue", "--max-frames", 10**6).stdout
    assert "more frames follow" in text and "--max-frames" not in text


def test_a_guest_that_exits_first(farstack, stubs, guest):
    stub = stubs.qemu_user(guest, "exit", 7)
    result = farstack.run("bt", *operands(stub, guest), "--continue", "--json", status=1)
    assert (result.json["threads"], result.json["exitCode"]) == ([], 7)
    assert "exited with status 7" in result.stderr


def test_a_debug_folder_that_is_not_there_is_named(farstack, stubs, guest):
    result = farstack.bt(stubs.qemu_user(guest, "deep"), guest, "--continue", "--debug-dir", "typo")
    assert any("typo is not a folder" in warning["message"] for warning in result["warnings"])


def test_time_out_is_no_failure(farstack, stubs, native):
    result = farstack.bt(spinning(stubs, native), native, "--continue", "--timeout", 1)
    assert functions(result["threads"][0]) == ["spin", "main"]


def test_waits_for_a_stub_that_starts_late(farstack, stubs, guest, folder):
    stub = stubs.qemu_user(guest, "deep")
    process = farstack.start("bt", "unix:late", guest, "--until", "second")
    time.sleep(0.2)
    os.rename(stub.endpoint.removeprefix("unix:"), folder / "late")
    assert process.status() == 0 and " in second at " in process.output()


def test_a_file_name_may_hold_an_at_sign(farstack, stubs, guest, folder):
    guest.copy(folder).path.rename(folder / "crash@2")
    stub = stubs.qemu_user(guest, "deep")
    assert " in third at " in farstack.run("bt", stub.endpoint, "crash@2", "--continue").stdout


def test_output_file(farstack, stubs, guest, folder):
    stub = stubs.scripted({})
    for path in "absent/out", ".":
        assert "cannot write" in farstack.run("bt", stub.endpoint, "-o", path, status=1).stderr
    assert stub.requests == []

    out = folder / "results" / "out"
    out.parent.mkdir()
    out.write_text("earlier")
    out.chmod(0o640)
    farstack.run("bt", stub.endpoint, "absent.elf", "-o", out, status=1)
    assert out.read_text() == "earlier"

    stub = stubs.qemu_user(guest, "deep")
    assert farstack.run("bt", *operands(stub, guest), "--continue", "-o", out).stdout == ""
    assert " in third at " in out.read_text()
    assert out.stat().st_mode & 0o777 == 0o640 and list(out.parent.iterdir()) == [out]


def test_output_does_not_replace_the_program(farstack, stubs, guest, folder):
    program = guest.copy(folder).path
    (folder / "link").symlink_to(program)
    stub = stubs.qemu_user(guest, "deep")
    for words in (["bt", stub.endpoint, program, "-o", program], ["run", "-o", "link", program]):
        assert "is an ELF file" in farstack.run(*words, status=None).stderr
    assert program.read_bytes() == guest.path.read_bytes()


def test_a_dash_is_standard_output(farstack, server, stubs, guest, folder):
    stub = stubs.qemu_user(guest, "deep")
    assert farstack.bt(stub, guest, "--continue", "-o", "-")["threads"]
    assert farstack.run("run", "--json", "-o", "-", guest, "deep", status=139).json["threads"]
    assert farstack.run("call", "--socket", server.path, "hello", "-o", "-").json
    assert not (folder / "-").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_takes_our_breakpoint_away(farstack, stubs, native, number):
    stub = stubs.gdbserver(native, "spin")
    process = farstack.start("bt", stub.endpoint, native, "--until", "third", "--verbose")
    stub.process.wait_for_output("spinning")
    process.send_signal(number)
    assert process.status() == -number
    log = process.output()
    assert set(re.findall(r"Z0,(\w+)", log)) == set(re.findall(r"z0,(\w+)", log)) != set()
    assert re.search(r"\bD(;\w+)?$", log, re.M)


def test_closed_pipes_do_not_strand_the_target(farstack, stubs, guest):
    stub = stubs.qemu_user(guest, "exit", 5)
    reader, writer = os.pipe()
    os.close(reader)
    process = farstack.start("bt", *operands(stub, guest), "--until", "main", "--verbose",
                             stdout=writer, stderr=writer)
    os.close(writer)
    assert (process.status(), stub.process.status()) == (1, 5)


@pytest.mark.parametrize("words", ["bt STUB", "bt STUB GUEST", "run GUEST", "serve",
                                   "call hello -o out"])
def test_a_lack_of_descriptors_names_its_remedy(farstack, stubs, guest, words):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (5, 5))  # the streams, and the loop's two

    names = {"STUB": stubs.scripted({}).endpoint, "GUEST": guest}
    result = farstack.run(*(names.get(word, word) for word in words.split()), status=None,
                          preexec_fn=limit, env={"ASAN_OPTIONS": "detect_leaks=0"})
    # Under `make coverage`, gcov lacks descriptors too, and says so at the exit.
    ours = result.stderr.partition("profiling:")[0]
    assert ours.endswith("Too many open files; raise the limit on open files with 'ulimit -n'\n")


def test_serve_and_call_meet_at_the_default_socket(farstack, stubs, native):
    assert "farstack serve" in farstack.run("call", "hello", status=1).stderr
    stub = stubs.gdbserver(native, "spin")
    server = farstack.start("serve", stub.endpoint, native)
    server.wait_for_output("listening on")
    stub.process.wait_for_output("spinning")
    assert farstack.run("call", "targets").json["targets"][0]["state"] == "running"
    thread = farstack.run("call", "backtrace", '{"maxFrames": 1}').json["threads"][0]
    assert len(thread["frames"]) == 1
    assert "(noTarget)" in farstack.run("call", "threads", '{"target": 99}', status=1).stderr

    other = stubs.scripted({})
    assert "already listening" in farstack.run("serve", other.endpoint, status=1).stderr
    assert other.requests == []
    server.send_signal(signal.SIGINT)
    assert server.status() == 0


def test_serve_warns_of_options_that_need_an_endpoint(farstack):
    stderr = farstack.run("serve", "--stdio", "--sysroot", "/", "--baud", 9600, "--stay").stderr
    assert re.findall(r"(\S+) is ignored", stderr) == ["--sysroot", "--baud"]


def test_the_readmes_call_waits_for_its_server(farstack, stubs, native, folder):
    assert "farstack serve" in farstack.run("call", "--wait", 0.05, "hello", status=1).stderr
    line = re.search(r"^farstack serve .*\nfarstack (call .*)", (ROOT / "README.md").read_text(),
                     re.M)[1]
    call = farstack.start(*shlex.split(line), "-o", "stacks")
    wait_for(lambda: call.poll() is not None or call.figure("State") == "S", "a first try")
    farstack.start("serve", stubs.gdbserver(native, "spin").endpoint, native)
    assert call.status() == 0 and '"frames"' in (folder / "stacks").read_text()


def test_bt_has_the_server_attach_and_detach(farstack, server, client, stubs, guest, folder):
    stub = stubs.qemu_user(guest, "deep")
    guest.copy(folder / "elsewhere")
    endpoint = os.path.relpath(stub.endpoint.removeprefix("unix:"), folder / "elsewhere")
    result = farstack.run("bt", "--socket", server.path, endpoint, "crash", "--continue", "--json",
                          cwd=folder / "elsewhere")
    assert chain(result.json["threads"][0]) == guest.chain(*DEEP)
    assert client.states() == []
    assert "has 0 targets" in farstack.run("bt", "--socket", server.path, status=1).stderr


def test_bt_reuses_a_target_and_keeps_its_state(farstack, server, client, stubs, native):
    def bt(*arguments):
        return farstack.run("bt", "--socket", server.path, "--json", *arguments).json["threads"][0]

    stub = stubs.gdbserver(native, "spin", tcp=True)
    client.attach(stub, native)
    assert functions(bt("--until", "spin")) == ["spin", "main"]
    assert client.states() == ["stopped"]
    client.call("resume")
    stub.process.wait_for_output("spinning")
    for arguments in [], ["tcp:" + stub.endpoint], ["--continue", "--timeout", 0.05]:
        assert "spin" in functions(bt(*arguments))
        assert client.states() == ["running"]
    bt("--stay")
    assert client.states() == ["stopped"]


@contextlib.contextmanager
def suspended(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def test_commands_give_up_on_a_suspended_server(farstack, server):
    commands = ["bt", "--timeout", 0.1], ["profile"], ["call", "hello"], ["serve", "absent.sock"]
    with suspended(server.process):
        *clients, rival = [farstack.start(*words, "--socket", server.path) for words in commands]
        assert clients[0].status() == 1 and clients[1].poll() is None, "--timeout comes first"
        for process in clients:
            assert process.status() == 1 and "does not answer" in process.output()
        assert rival.status() == 1 and "already listening" in rival.output()


@pytest.mark.parametrize("borrowed", [False, True])
def test_a_server_that_wakes_up_puts_the_target_back(farstack, server, client, stubs, native,
                                                     borrowed):
    relay = stubs.relay(stub := stubs.gdbserver(native, "spin"))
    if borrowed:
        client.attach(relay, native)
        client.call("resume")
        stub.process.wait_for_output("spinning")
    process = farstack.start("bt", "--socket", server.path, relay.endpoint, native,
                             "--until", "third", "--timeout", 4)
    wait_for(lambda: any(request.startswith("Z0") for request in relay.requests))
    with suspended(server.process):
        assert process.status() == 1 and "does not answer" in process.output()
    wait_for(lambda: any(request.startswith("z0") for request in relay.requests))
    while borrowed and client.notification()["params"].get("reason") in (None, "attach"):
        pass
    wait_for(lambda: client.states() == (["running"] if borrowed else []))


def test_a_slow_request_is_no_silent_server(farstack, server, stubs, native):
    stub = spinning(stubs, native)
    result = farstack.run("bt", "--socket", server.path, stub.endpoint, native, "--continue",
                          "--timeout", 2.5, "--json")
    assert "spin" in functions(result.json["threads"][0])


@pytest.mark.parametrize("last_heard", ["qSupported", "g", "m"])
def test_timeout_bounds_the_wait_for_a_stub_that_falls_silent(farstack, stubs, last_heard):
    unanswered = []

    def silence(packet):
        if packet.is_request and (unanswered or packet.text.startswith(last_heard)):
            unanswered.append(packet.text)
            return b""

    guest = build("crash.c", "thumb")
    relay = stubs.relay(stubs.qemu_user(guest), silence)
    stderr = farstack.run("bt", relay.endpoint, guest, "--timeout", 0.1, status=1).stderr
    assert "within the --timeout" in stderr
    assert len(set(unanswered)) == len(unanswered), "nothing was asked twice"
