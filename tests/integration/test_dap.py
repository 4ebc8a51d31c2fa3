"""The Debug Adapter, as an editor sees it."""

import base64
import struct

import pytest

from harness import GUESTS, HOST, build, build_bare, wait_for
from harness.dap import Editor
from harness.scenes import DEEP


@pytest.fixture
def editor(farstack, cleanup):
    return cleanup.enter_context(Editor(farstack))


@pytest.fixture
def guest():
    return build("crash.c", "aarch64")


def chain(frames):
    names = [frame["name"] for frame in frames]
    return [(frame["name"], frame["line"]) for frame in frames[:names.index("main") + 1]]


def registers(editor, frame):
    variables = editor.children(editor.scopes(frame)["Registers"])
    return {name: int(each["value"], 16) for name, each in variables.items()}


def break_at(editor, *names):
    return editor.call("setFunctionBreakpoints",
                       breakpoints=[{"name": name} for name in names])["breakpoints"]


def test_a_crash_and_the_death_that_follows(editor, guest):
    editor.launch(guest, "inline", sourceMap={str(GUESTS): "/elsewhere"})
    stop = editor.event("stopped")
    assert (stop["reason"], stop["text"]) == ("exception", "SIGSEGV")
    assert [thread["id"] for thread in editor.call("threads")["threads"]] == [stop["threadId"]]
    assert editor.call("exceptionInfo", threadId=stop["threadId"])["exceptionId"] == "SIGSEGV"
    frames = editor.stack(stop)
    assert chain(frames) == guest.chain("third", "inner", "outer", "inlines", "main.inline")
    assert frames[0]["source"] == {"name": "crash.c", "path": "/elsewhere/crash.c",
                                   "presentationHint": "deemphasize", "origin": "source not found"}
    modules = editor.call("modules")["modules"]
    assert {frame["moduleId"] for frame in frames} <= {module["id"] for module in modules}
    assert editor.call("modules", startModule=1, moduleCount=1) == {
        "modules": modules[1:2], "totalModules": len(modules)}

    editor.call("continue")
    assert editor.event("exited") == {"exitCode": 139}
    editor.event("terminated")
    assert editor.call("threads") == {"threads": []}
    assert "exited" in editor.error("stackTrace", threadId=stop["threadId"])
    editor.call("disconnect")


def test_options_and_the_editors_way_of_counting(farstack, guest):
    with Editor(farstack, "--source-map", f"{GUESTS}=/x", linesStartAt1=False) as editor:
        editor.launch(guest, "deep")
        [frame] = editor.stack(editor.event("stopped"), levels=1)
    assert (frame["source"]["path"], frame["line"]) == ("/x/crash.c", guest.line("third") - 1)


def test_each_frame_has_its_registers_and_memory_can_be_read(editor, guest):
    editor.launch(guest, "deep")
    frames = editor.stack(editor.event("stopped"), levels=4)
    values = [registers(editor, frame) for frame in frames]
    assert [each["pc"] for each in values] == [
        int(frame["instructionPointerReference"], 16) for frame in frames]
    assert "x0" in values[0] and "x0" not in values[2]
    saved_link = editor.call("readMemory", memoryReference=hex(values[1]["sp"]), offset=8, count=8)
    assert struct.unpack("<Q", base64.b64decode(saved_link["data"])) == (values[2]["pc"],)

    start = editor.call("modules")["modules"][0]["addressRange"].split("-")[0]
    for count in range(5):
        read = editor.call("readMemory", memoryReference=start, count=count)
        assert read == {"address": start, "data": base64.b64encode(b"\x7fELF"[:count]).decode()}
    assert editor.call("readMemory", memoryReference="0x10", count=16) == {
        "address": "0x10", "data": "", "unreadableBytes": 16}
    partial = editor.call("readMemory", memoryReference=start, count=1 << 20)
    assert partial["unreadableBytes"] > 0
    assert base64.b64decode(partial["data"])[:4096] == guest.path.read_bytes()[:4096]


def test_function_breakpoints_last_and_wait_for_their_library(editor, guest):
    assert not any(each["verified"] for each in break_at(editor, "absent", "sort"))
    editor.call("launch", program=guest, args=["qsort"])
    found = break_at(editor, "absent", "main", "qsort", "compare")
    assert [each["verified"] for each in found] == [False, True, False, True]
    editor.call("configurationDone")
    stops = [editor.event("stopped")]
    names = [editor.stack(stops[0], levels=1)[0]["name"]]
    for _ in range(3):
        stops.append(editor.resume())
        names.append(editor.stack(stops[-1], levels=1)[0]["name"])
    assert names == ["main", "qsort", "compare", "compare"]
    assert [stop["reason"] for stop in stops] == ["function breakpoint"] * 3 + ["exception"]
    assert [editor.breakpoint(each)["verified"] for each in found] == [False, True, True, True]


def test_a_breakpoint_is_hit_again_until_it_is_removed(editor, guest):
    break_at(editor, "recurse")
    editor.launch(guest, "recurse", "9")
    stop = editor.event("stopped")
    for depth in (1, 2, 3):
        assert [name for name, _ in chain(editor.stack(stop))] == ["recurse"] * depth + ["main"]
        stop = editor.resume()
    break_at(editor)
    assert editor.resume()["reason"] == "exception"


def test_a_step_by_instruction_makes_frames_stale(editor, guest):
    break_at(editor, "first")
    editor.launch(guest, "deep")
    [before] = editor.stack(editor.event("stopped"), levels=1)
    pc = registers(editor, before)["pc"]
    stop = editor.resume("stepIn", granularity="instruction")
    assert stop["reason"] == "step"
    assert registers(editor, editor.stack(stop)[0])["pc"] == pc + 4
    assert "no frame" in editor.error("scopes", frameId=before["id"])


def test_pause_and_leaving_ends_a_launched_program(editor, guest):
    editor.launch(guest, "spin", stopOnEntry=True)
    entry = editor.event("stopped")
    assert entry["reason"] == "entry"
    editor.call("continue")
    assert editor.event("output")["output"] == "spinning\n"
    assert [thread["id"] for thread in editor.call("threads")["threads"]] == [entry["threadId"]]
    assert "pause it" in editor.error("stackTrace", threadId=entry["threadId"])
    stop = editor.resume("pause")
    assert stop["reason"] == "pause"
    assert [name for name, _ in chain(editor.stack(stop))][-2:] == ["spin", "main"]
    editor.call("disconnect")
    assert editor.process.status() == 0
    assert editor.process.session() == []


def test_output_precedes_the_stop_and_a_boundary_is_a_label(editor):
    guest = build("console.c", "aarch64")
    editor.launch(f"./{guest.path.name}", "", "a b", cwd=guest.path.parent, env={"GREETING": "hi"})
    stop = editor.event("stopped")
    assert editor.output("stdout") == "€" * 20000 + "[][a b]hi\n"
    assert editor.output("stderr") == "a\ufffd\ufffdz"
    frames = editor.stack(stop)
    assert chain(frames)[0:1] + chain(frames)[-1:] == guest.chain("handle", "main")
    assert frames[1]["presentationHint"] == "label"
    assert frames[1]["name"].startswith("<signal handler called>")


def test_a_program_is_followed_past_an_exec(editor):
    editor.launch(build("console.c", "aarch64"), "exec")
    assert editor.event("exited") == {"exitCode": 7}
    assert editor.output("stdout") == "after exec\n"


def test_a_stack_that_ends_early_says_so_on_its_last_page(editor):
    editor.launch(build("smash.c", "aarch64", "-fno-stack-protector"), "0x41")
    stop = editor.event("stopped")
    frames = editor.stack(stop)
    assert frames[-1]["name"].startswith("Backtrace stopped: ")
    pages = [editor.stack(stop, startFrame=start, levels=1) for start in range(len(frames) + 2)]
    assert pages == [[frame] for frame in frames] + [[], []]


@pytest.mark.parametrize("suspend", [False, True])
def test_a_machine_runs_on_unless_it_is_suspended(editor, stubs, suspend):
    image = build_bare("bare.c", "arm-virt")
    machine = stubs.qemu_system(image, "arm-virt", "-S")
    break_at(editor, "third")
    editor.attach(machine, image)
    assert editor.event("stopped")["reason"] == "entry"
    frames = editor.stack(editor.resume())
    assert chain(frames)[1:] == image.chain("second", "first", "main")
    editor.call("disconnect", suspendDebuggee=suspend)
    assert machine.is_running() != suspend


def test_a_breakpoint_can_be_set_while_the_target_runs(editor, stubs):
    image = build_bare("bare.c", "arm-virt")
    machine = stubs.qemu_system(image, "arm-virt")
    wait_for(lambda: machine.word_at(image.symbol("ticks")))
    editor.attach(machine, image)
    [frame] = editor.stack(editor.event("stopped"), levels=1)
    editor.call("continue")
    assert break_at(editor, frame["instructionPointerReference"])[0]["verified"]
    assert editor.event("stopped")["reason"] == "function breakpoint"


def test_attach_to_gdbserver_and_lose_it(editor, stubs):
    guest = build("crash.c", HOST)
    relay = stubs.relay(stubs.gdbserver(guest, "deep"))
    editor.attach(relay, guest, stopOnEntry=False)
    assert chain(editor.stack(editor.event("stopped"))) == guest.chain(*DEEP)
    relay.hang_up()
    editor.event("terminated")
    assert "closed" in editor.output("console")


def test_the_user_can_leave_a_silent_stub(editor, stubs):
    stub = stubs.scripted({".*": None})
    attach = editor.send("attach", endpoint=stub.endpoint)
    wait_for(lambda: stub.requests)
    editor.call("disconnect")
    assert not editor.response(attach)["success"]


def test_bad_requests_fail_alone(editor, guest):
    editor.socket.sendall(b"Content-Length: x\r\n\r\n{}Content-Length: 1\r\n\r\n{")
    assert "attach or launch" in editor.error("continue")
    assert "bad frame" in editor.output("console") and "invalid JSON" in editor.output("console")
    assert "'stepBack'" in editor.error("stepBack")
    assert "'program'" in editor.error("launch")
    assert "'args[0]'" in editor.error("launch", program=guest, args=[1])
    assert "/absent" in editor.error("launch", program="/absent")
    assert "'name'" in editor.error("setFunctionBreakpoints", breakpoints=[7])
    [line] = editor.call("setBreakpoints", source={}, breakpoints=[{"line": 1}])["breakpoints"]
    assert not line["verified"]
    editor.launch(guest, "exit", "3", name="added by the editor", __sessionId="1")
    assert "another" in editor.error("launch", program=guest)
    assert editor.event("exited") == {"exitCode": 3}
    assert editor.output("stdout") == "finished\n"
