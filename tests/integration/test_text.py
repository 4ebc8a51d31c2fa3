"""The text of a backtrace, from results that no guest gives on demand."""

import os
import pty
import re

import pytest

from harness.canned import CannedServer


@pytest.fixture
def showing(folder, cleanup):
    """Gives the arguments with which farstack prints these threads."""
    def arguments(*threads, **fields):
        server = CannedServer(folder, {"arch": "arm", "threads": threads, **fields})
        return "bt", "--socket", cleanup.enter_context(server).path
    return arguments


def thread(number, *frames, **fields):
    return {"id": number, "frames": frames, "end": {"reason": "outermost"}, **fields}


def call(pc, function=None, **fields):
    return {"pc": hex(pc), "kind": "call", **({"function": function} if function else {}), **fields}


def test_every_kind_of_frame(farstack, showing, folder):
    result = farstack.run(*showing(
        thread(1,
               call(0, registers={"r4": "0x1", "sp": "0x20"}),
               call(0x10, module="libc.so.6", fileAddress="0x1ad46"),
               call(0x20, "raise", symbol="raise", offset=14, module="libc.so.6"),
               call(0x30, kind="signal", cause={"name": "SIGSEGV", "address": "0x0"}),
               call(0x40, "parse", symbol="parse.cold", offset=2, module="demo"),
               call(0x50, "relay", kind="tailcall", file=f"{folder}/src/a.c", line=3),
               call(0x60, "main", file=f"{folder}x/b.c", line=9),
               call(0x70, "_start"),
               name="demo", end={"reason": "corrupt"}),
        thread(2,
               call(0x80, kind="exception", cause={"name": "HardFault", "message": "bad read"}),
               call(0x90, "idle", guess=True),
               unstable=True, end={"reason": "unreadable", "message": "cannot read 0x4"}),
        signal="SIGABRT", warnings=[{"kind": "missingFile", "message": "no libm.so.6"}]))
    assert result.stdout.splitlines() == [
        'Thread 1 "demo" stopped by SIGABRT',
        "#0  0x00000000 in unknown code",
        "        r4=0x1 sp=0x20",
        "#1  0x00000010 in libc.so.6+0x1ad46",
        "#2  0x00000020 in raise+0xe (libc.so.6)",
        "#3  <signal handler called> SIGSEGV (address 0x0)",
        "#4  0x00000040 in parse.cold+0x2 (demo)",
        "#5  0x00000050 in relay at src/a.c:3 (tail call)",
        f"#6  0x00000060 in main at {folder}x/b.c:9",
        "",
        "Thread 2 (unstable: not stopped by the stub)",
        "#0  <exception handler called> HardFault: bad read",
        "#1  0x00000090 in idle (guess)",
        "Backtrace stopped: cannot read 0x4",
    ]
    assert result.stderr == "farstack: warning: no libm.so.6\n"


def test_folding(farstack, showing):
    wait, cycle = call(1, "wait"), [call(2, "even"), call(3, "odd")]
    arguments = showing(thread(1, wait), thread(2, wait, name="pool"),
                        thread(3, *cycle * 5, cycle[0], wait, wait, wait),
                        thread(4, wait, name="pool"), thread(5, wait, name="log"), signal="SIGBUS")
    assert re.sub(r"0x\w+ in ", "", farstack.run(*arguments).stdout).splitlines() == [
        "Thread 1 stopped by SIGBUS", "#0  wait", "",
        'Threads 2, 4 "pool", 5 "log" (3 threads with the same stack)', "#0  wait", "",
        "Thread 3", "#0  even", "#1  odd",
        "    ... #2 to #9: the 2 frames above repeat 4 more times",
        "#10 even", "#11 wait", "#12 wait", "#13 wait",
    ]
    assert farstack.run(*arguments, "--no-fold").stdout.count("#") == 18


@pytest.mark.parametrize("caller, shown", [("std::rt::lang_start_internal", 2), ("run", 5)])
def test_a_rust_program_ends_at_its_own_main(farstack, showing, caller, shown):
    names = ["demo::task::main", "demo::main", "core::ops::function::FnOnce::call_once", caller,
             "main", "_start"]
    result = farstack.run(*showing(thread(1, *(call(*each) for each in enumerate(names, 1)))))
    assert re.findall(r" in (\S+)", result.stdout) == names[:shown]


STRING = "std::basic_string<char, std::char_traits<char>, std::allocator<char> >"


@pytest.mark.parametrize("name, shown", [
    (f"parse<{STRING} >", None),
    (f"Table<{STRING}, {STRING} >::operator<<",
     "Table<std::basic_string<...>, std::basic_string<...> >::operator<<"),
    (f"operator< <{', '.join([STRING] * 9)} >", "operator< <...>"),
    (f"<Job<{', '.join([STRING] * 9)}> as Fn<fn() -> u8>>::call", "<Job<...> as Fn<...>>::call"),
    ("odd<" * 50, None),
], ids=["short", "nested", "operator", "trait", "unbalanced"])
def test_long_names_are_shortened(farstack, showing, name, shown):
    arguments = showing(thread(1, call(1, name)))
    assert farstack.run(*arguments).stdout.endswith(f" in {shown or name}\n")
    assert name in farstack.run(*arguments, "--no-fold").stdout


def test_a_fatal_signal_is_named(farstack, showing):
    result = farstack.run(*showing(signal="SIGTERM", exitCode=143), status=1)
    assert "killed by SIGTERM" in result.stderr


def test_names_stay_text(farstack, showing):
    name = "\u00e9\x1b[2J\n#1 \x7f\x9b\u202e"
    result = farstack.run(*showing(
        thread(1, call(1, name, file=name), call(2, module=name), name=name,
               end={"reason": "loop", "message": name}),
        signal=name, warnings=[{"message": name}]), encoding="utf-8")
    text = result.stdout + result.stderr
    assert text.count("\u00e9" + r"\x1b[2J\x0a#1 \x7f\u009b\u202e") == 7
    assert all(line.isprintable() for line in text.split("\n"))


@pytest.mark.parametrize("env, coloured", [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_on_a_terminal(farstack, showing, cleanup, env, coloured):
    screen, terminal = pty.openpty()
    for fd in screen, terminal:
        cleanup.callback(os.close, fd)
    process = farstack.start(*showing(thread(1, call(1, "main"))), stdout=terminal,
                             env={"TERM": "xterm", "NO_COLOR": None, **env})
    assert process.status() == 0
    assert (b"\x1b[" in os.read(screen, 4096)) == coloured
