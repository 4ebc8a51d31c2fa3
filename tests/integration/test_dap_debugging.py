"""Breakpoints, steps and variables in an editor, and the settings that the extension offers."""

import base64
import json
import re
import shutil
import signal

import jsonschema
import pytest

from harness import GUESTS, HOST, ROOT, build, build_bare, wait_for
from harness.dap import Editor
from harness.node import listing
from harness.rtos import build_freertos, tell
from test_places import send_signal

SOURCE = GUESTS / "surveyor.c"


@pytest.fixture
def editor(farstack, cleanup):
    return cleanup.enter_context(Editor(farstack))


@pytest.fixture
def guest():
    return build("surveyor.c", "ppc", "-O0")


def stop_at(editor, guest, mark):
    editor.break_at_lines(SOURCE, guest.line(mark))
    editor.launch(guest)
    return editor.event("stopped")


def place(editor, stop, levels=1):
    return [(frame["name"], frame["line"]) for frame in editor.stack(stop, levels=levels)]


def pc(editor, stop):
    return int(editor.stack(stop, levels=1)[0]["instructionPointerReference"], 16)


def test_a_breakpoint_moves_to_the_next_line_with_code(editor, guest):
    early, beyond = editor.break_at_lines(SOURCE, guest.line("main.comment"), 999)
    assert (early["verified"], early["reason"]) == (False, "pending")
    editor.launch(guest)
    stop = editor.event("stopped")
    assert (stop["reason"], stop["hitBreakpointIds"]) == ("breakpoint", [early["id"]])
    assert place(editor, stop) == guest.chain("main.first")
    moved = editor.breakpoint(early)
    assert (moved["verified"], moved["line"]) == (True, guest.line("main.first"))
    assert not editor.breakpoint(beyond)["verified"] and editor.breakpoint(beyond)["message"]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_line_stops_wherever_it_was_inlined(editor, level):
    guest = build("surveyor.c", "thumb", level)
    stop = stop_at(editor, guest, "count_one")
    assert place(editor, stop, 2) == guest.chain("count_one", "main.once")
    assert place(editor, editor.resume(), 2) == guest.chain("count_one", "main.twice")
    assert editor.resume()["reason"] == "exception"


def test_each_request_replaces_only_its_own_breakpoints(editor, guest):
    entry = stop_at(editor, guest, "main.first")
    [function] = editor.call("setFunctionBreakpoints",
                             breakpoints=[{"name": "area"}])["breakpoints"]
    [instruction] = editor.call("setInstructionBreakpoints", breakpoints=[
        {"instructionReference": hex(pc(editor, entry)), "offset": 4}])["breakpoints"]
    [line] = editor.break_at_lines(SOURCE, guest.line("main.print"))
    assert not editor.break_at_lines(GUESTS / "demo.c", 14)[0]["verified"]
    editor.break_at_lines(GUESTS / "demo.c")
    stops = [editor.resume() for _ in range(3)]
    assert [(stop["reason"], stop["hitBreakpointIds"]) for stop in stops] == [
        ("instruction breakpoint", [instruction["id"]]), ("function breakpoint", [function["id"]]),
        ("breakpoint", [line["id"]])]
    editor.call("setFunctionBreakpoints", breakpoints=[])
    assert editor.resume()["reason"] == "exception"


def test_a_breakpoint_waits_for_its_library(editor):
    library = build("plugin.c", "aarch64", "-shared", "-fPIC")
    [waiting] = editor.break_at_lines(GUESTS / "plugin.c", library.line("plugin_entry"))
    editor.launch(build("plugin_loader.c", "aarch64"), library, stopOnEntry=True)
    editor.event("stopped")
    assert editor.breakpoint(waiting)["reason"] == "pending"
    assert place(editor, editor.resume()) == library.chain("plugin_entry")
    assert editor.breakpoint(waiting)["verified"]


def test_sources_that_have_moved_and_lines_from_0(farstack, guest, folder):
    moved = shutil.copy(SOURCE, folder)
    with Editor(farstack, linesStartAt1=False) as editor:
        editor.call("launch", program=guest, sourceMap={str(GUESTS): folder})
        [found] = editor.break_at_lines(moved, guest.line("area") - 1)
        editor.call("configurationDone")
        [frame] = editor.stack(editor.event("stopped"), levels=1)
    assert frame["source"] == {"name": "surveyor.c", "path": moved}
    assert frame["line"] == found["line"] == guest.line("area") - 1


def test_what_is_not_done_is_refused(editor, guest):
    line = guest.line("area")
    refused = editor.call("setBreakpoints", source={"path": SOURCE}, breakpoints=[
        {"line": line, "condition": "scale > 99"}, {"line": line, "hitCondition": "9"},
        {"line": line, "logMessage": "here"}])["breakpoints"]
    assert [(each["verified"], each["message"].split(";")[0]) for each in refused] == [
        (False, f"farstack has no {what}")
        for what in ("conditions or hit counts", "conditions or hit counts", "logpoints")]
    many = editor.break_at_lines(GUESTS / "demo.c", *range(1, 301))
    assert ["too many" in each["message"] for each in many] == [False] * 256 + [True] * 44
    editor.launch(guest)
    assert editor.event("stopped")["reason"] == "exception"
    assert "never changes" in editor.error("setVariable", name="size", value="1")
    assert not re.search("Conditional|LogPoints|Set|Write|Goto", " ".join(editor.capabilities))


def test_steps_into_over_and_out(editor, guest):
    stop_at(editor, guest, "main.first")
    for command, mark in [("stepIn", "area"), ("next", "area.loop"), ("stepOut", "main.first"),
                          ("next", "main.once"), ("next", "main.print"), ("stepIn", "main.twice")]:
        stop = editor.resume(command)
        assert (stop["reason"], place(editor, stop)) == ("step", guest.chain(mark)), command


@pytest.mark.parametrize("command, reached", [("next", "count_one"), ("stepIn", "area")])
def test_steps_by_instruction(editor, guest, command, reached):
    stop = stop_at(editor, guest, "main.first")
    addresses = []
    while place(editor, stop) == guest.chain("main.first"):
        addresses.append(pc(editor, stop))
        stop = editor.resume(command, granularity="instruction")
    assert len(addresses) > 2 and addresses == list(range(addresses[0], addresses[-1] + 4, 4))
    assert place(editor, stop)[0][0] == reached


@pytest.mark.parametrize("stub", ["gdbserver", "qemu_user"])
def test_a_step_leaves_its_breakpoint_though_a_signal_is_pending(editor, stubs, stub):
    guest = build("visitor.c", HOST, "-O0")
    editor.break_at_lines(guest.sources[0], guest.line("visit"))
    editor.attach(getattr(stubs, stub)(guest), guest, stopOnEntry=False)
    send_signal(guest, editor.event("stopped")["threadId"], signal.SIGUSR1)
    stop = editor.resume("next")
    assert (stop["reason"], place(editor, stop)) == ("step", guest.chain("visit.end"))
    assert editor.call("evaluate", expression="handled")["result"] == "1"


def test_a_step_that_never_ends_can_be_paused_or_left(editor):
    guest = build("crash.c", "aarch64", "-O0")
    editor.break_at_lines(GUESTS / "crash.c", guest.line("main.spin"))
    editor.launch(guest, "spin")
    editor.event("stopped")
    editor.call("next")
    assert editor.event("output")["output"] == "spinning\n"
    editor.break_at_lines(GUESTS / "crash.c")
    stop = editor.resume("pause")
    assert stop["reason"] == "pause"
    editor.call("stepOut")
    editor.call("disconnect")
    assert editor.process.status() == 0 and editor.process.session() == []


def test_a_snapshot_has_variables_but_cannot_run(editor, farstack, guest, folder):
    farstack.run("run", "--save", folder / "saved", guest, status=None)
    [wanted] = editor.break_at_lines(SOURCE, guest.line("area"))
    editor.call("attach", endpoint=folder / "saved", elf=[guest])
    editor.call("configurationDone")
    editor.event("stopped")
    assert editor.breakpoint(wanted)["reason"] == "failed"
    [frame] = editor.stack(editor.resume("next"), levels=1)
    assert "cannot run" in editor.output("important")
    assert editor.children(editor.scopes(frame)["Locals"])["scale"]["value"] == "120"


def test_a_crash_ends_a_step_and_survives_the_next(editor, guest):
    stop_at(editor, guest, "main.crash")
    for command in ("next", "next", "stepIn", "stepOut"):
        stop = editor.resume(command)
        assert (stop["reason"], stop["text"]) == ("exception", "SIGSEGV")
        assert place(editor, stop, 2) == guest.chain("area", "main.crash")
    assert "continuing delivers" in editor.output("important")
    assert "address 0x4" in editor.call("exceptionInfo", threadId=stop["threadId"])["description"]


def test_scopes_and_their_children(editor, guest):
    area, main, library = editor.stack(stop_at(editor, guest, "area.return"), levels=3)
    assert list(editor.scopes(area)) == ["Locals", "Globals", "Registers"]
    assert list(editor.scopes(library)) == ["Registers"]
    own = editor.children(editor.scopes(area)["Locals"])
    assert list(own) == ["plot", "scale", "size"]
    assert [(own[name]["type"], own[name]["value"]) for name in ("scale", "size")] == [
        ("int", "10"), ("int", "12")]
    assert list(editor.children(editor.scopes(area)["Locals"], start=1, count=1)) == ["scale"]

    plot = editor.children(own["plot"])
    assert plot["name"]["value"].endswith(' "meadow"')
    y = editor.children(editor.children(plot["next"])["corner"])["y"]
    assert (y["value"], y["variablesReference"]) == ("4", 0)
    again = editor.call("evaluate", expression=y["evaluateName"], frameId=area["id"])
    assert again["result"] == "4"
    read = editor.call("readMemory", memoryReference=y["memoryReference"], count=4)
    assert base64.b64decode(read["data"]) == b"\0\0\0\4"
    meadow = editor.children(editor.scopes(main)["Locals"])["meadow"]
    assert meadow["memoryReference"] == own["plot"]["memoryReference"]

    link = own["plot"]
    for _ in range(100):
        if link["variablesReference"]:
            link = editor.children(link)["next"]
    assert link["variablesReference"] == 0, "a circle is not followed for ever"
    editor.resume("next")
    assert "at this stop" in editor.error("variables",
                                          variablesReference=own["plot"]["variablesReference"])


def test_an_argument_that_a_local_hides(editor, guest):
    [frame] = editor.stack(stop_at(editor, guest, "area.inner"), levels=1)
    own = editor.children(editor.scopes(frame)["Locals"])
    assert (own["scale"]["value"], own["scale (argument)"]["value"]) == ("0", "10")
    assert "evaluateName" not in own["scale (argument)"]


def test_a_large_array_comes_in_pages(editor, guest):
    [frame] = editor.stack(stop_at(editor, guest, "area"), levels=1)
    squares = editor.children(editor.scopes(frame)["Globals"])["squares"]
    assert squares["indexedVariables"] == 2500
    page = editor.children(squares, filter="indexed", start=2400, count=200)
    assert {name: each["value"] for name, each in page.items()} == {
        f"[{i}]": str(i * i) for i in range(2400, 2500)}
    assert editor.children(squares, filter="named") == {}
    assert list(editor.children(squares))[-2:] == ["[999]", "..."]


def test_hover_and_watch(editor, guest):
    area, main = editor.stack(stop_at(editor, guest, "area"), levels=2)

    def evaluate(expression, frame):
        return editor.call("evaluate", expression=expression, frameId=frame["id"], context="hover")

    assert evaluate("plot->corner.x", area)["result"] == "3"
    assert editor.children(evaluate("meadow.corner", main))["y"]["value"] == "4"
    assert editor.call("evaluate", expression="squares[7]")["result"] == "49"
    assert editor.error("evaluate", expression="meadow", frameId=area["id"],
                        context="watch").startswith("there is no variable 'meadow'")
    assert "column 7" in editor.error("evaluate", expression="scale = 1", frameId=area["id"])


@pytest.mark.parametrize("filters", [None, ["faults"], []])
def test_a_machine_stops_at_the_line_that_faults(editor, stubs, filters):
    image = build_bare("firmware/cortex_m.c", "cortex-m4")
    if filters is not None:
        editor.call("setExceptionBreakpoints", filters=filters)
    editor.call("setFunctionBreakpoints", breakpoints=[{"name": "park"}])
    editor.attach(stubs.qemu_system(image, "cortex-m4", "-S"), image, stopOnEntry=False)
    stop = editor.event("stopped")
    opened = next(frame for frame in editor.stack(stop) if "source" in frame)
    if filters == []:
        assert (stop["reason"], opened["name"]) == ("function breakpoint", "park")
    else:
        assert (stop["reason"], stop["text"]) == ("exception", "HardFault")
        assert [(opened["name"], opened["line"])] == image.chain("third")
    details = editor.call("exceptionInfo", threadId=stop["threadId"])
    assert details["exceptionId"] == "HardFault" and "UNDEFINSTR" in details["description"]


@pytest.mark.parametrize("stays", [False, True])
def test_a_machine_that_is_found_in_its_fault_handler(editor, stubs, stays):
    image = build_bare("firmware/faulter.c", "cortex-m4", "-DPARKS", "-O2")
    machine = stubs.qemu_system(image, "cortex-m4")
    wait_for(lambda: "handler" in machine.monitor("info registers"), "the fault")
    editor.attach(machine, image, stopOnEntry=stays)
    stop = editor.event("stopped")
    assert (stop["reason"], stop["text"]) == ("exception", "HardFault")
    opened = next(frame for frame in editor.stack(stop) if "source" in frame)
    assert [(opened["name"], opened["line"])] == image.chain("second")
    editor.call("continue")
    assert editor.resume("pause")["reason"] == "pause"


def test_the_tasks_of_an_rtos_are_threads(editor, stubs):
    image = build_freertos("m3")
    editor.attach(tell(stubs, image, "m3", "still"), image)
    stop = editor.event("stopped")
    ids = {thread["name"]: thread["id"] for thread in editor.call("threads")["threads"]}
    assert ids["director (running)"] == stop["threadId"]
    assert {"paused (suspended)", "right (deadlocked on mutex knife, held by left)"} <= set(ids)
    waiter = {"threadId": next(ids[name] for name in ids if name.startswith("reader (blocked"))}
    *_, receive, reader = [frame for frame in editor.stack(waiter)
                           if frame.get("source", {}).get("name") == "stories.c"]
    assert [(each["name"], each["line"]) for each in (receive, reader)] == image.chain(
        "receive", "reader")
    assert "message" in editor.children(editor.scopes(receive)["Locals"])
    assert "not running" in editor.error("next", **waiter)
    stop = editor.resume("stepIn", threadId=stop["threadId"], granularity="instruction")
    assert (stop["reason"], stop["threadId"]) == ("step", ids["director (running)"])


@pytest.fixture
def debug_type():
    package = json.loads((ROOT / "server/dap/vscode/package.json").read_text())
    return package["contributes"]["debuggers"][0]


def test_the_extension_offers_each_parameter_of_attach(debug_type, client):
    [attach] = [each for each in client.call("rpc.discover")["methods"] if each["name"] == "attach"]
    assert set(debug_type["configurationAttributes"]["attach"]["properties"]) == {
        "stopOnEntry", "tasks", *(each["name"] for each in attach["params"])}


def test_snippets_and_the_manual_keep_to_the_schema(debug_type):
    for each in [*debug_type["initialConfigurations"],
                 *(snippet["body"] for snippet in debug_type["configurationSnippets"]),
                 *json.loads(listing("editors.md", "json"))["configurations"]]:
        assert each.pop("type") == "farstack" and each.pop("name")
        schema = debug_type["configurationAttributes"][each.pop("request")]
        jsonschema.validate(each, {**schema, "additionalProperties": False})
