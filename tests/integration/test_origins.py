"""Return addresses that no call has left: damage, tracers, and the true ends of stacks."""

import re
from pathlib import Path

import pytest

from harness import build, build_bare, functions, wait_for

WITH_ASSEMBLY = ["aarch64", "x86_64"]
INNER = ["spoil", "victim"]


@pytest.fixture
def story(farstack, stubs, folder):
    """The faulting thread. Without names, the guest's addr2line supplies them."""
    def tell(name, words, *flags, stripped=False, tables=True):
        guest = build("origins.c", name, "-pthread", *["-static"] * stripped, *flags)
        given = guest.copy(folder)
        if stripped:
            given.tool("strip", *([] if tables else ["-R", ".eh_frame", "-R", ".eh_frame_hdr"]))
        thread = farstack.bt(stubs.qemu_user(guest, words), given, "--continue")["threads"][0]
        if stripped:
            calls = [hex(int(frame["pc"], 16) - (level > 0))
                     for level, frame in enumerate(thread["frames"])]
            for frame, found in zip(thread["frames"],
                                    guest.tool("addr2line", "-f", "-e", after=calls).split()[::2]):
                frame["function"] = found
        return thread
    return tell


def guesses(thread):
    return [frame.get("function") for frame in thread["frames"] if frame.get("guess")]


@pytest.mark.parametrize("stripped", [False, True])
@pytest.mark.parametrize("damage", ["zero", "text", "pointer", "stale"])
@pytest.mark.parametrize("name", ["thumb", "aarch64", "ppc", "x86_64"])
def test_an_overwritten_return_address_is_called_damage(story, name, damage, stripped):
    thread = story(name, damage, stripped=stripped)
    assert (functions(thread), guesses(thread)) == (INNER, [])
    assert thread["end"]["reason"] == "corrupt"
    assert "the stack is damaged" in thread["end"]["message"]


@pytest.mark.parametrize("name", WITH_ASSEMBLY)
def test_a_pointer_to_a_trampoline_is_no_signal(story, name):
    thread = story(name, "restorer")
    assert [frame["kind"] for frame in thread["frames"]] == ["call", "call"]
    assert "the stack is damaged" in thread["end"]["message"]


@pytest.mark.parametrize("name, words", [("aarch64", "constant"), ("x86_64", "local")])
def test_data_that_reads_as_code_is_no_caller(story, name, words):
    thread = story(name, words)
    assert functions(thread) == INNER
    assert "the stack is damaged" in thread["end"]["message"]


def test_a_call_through_a_pointer_proves_nothing_before_damage(story):
    thread = story("x86_64", "blind")
    assert functions(thread) == [*INNER, "blind_bystander"]
    assert guesses(thread) == ["blind_bystander"]
    assert thread["end"]["reason"] == "corrupt"


def test_a_coroutine_ends_in_its_start_routine(story, processor):
    thread = story(processor.name, "fiber")
    assert functions(thread)[:-1] == [*INNER, "caller", "fiber"]
    assert (guesses(thread), thread["end"]["reason"]) == ([], "outermost")


@pytest.mark.parametrize("words, first, beyond", [("fiber", "fiber", 1), ("thread", "start", 2)])
@pytest.mark.parametrize("name", ["thumb", "aarch64", "ppc", "ppc64le"])
def test_a_start_routine_is_known_by_its_code(story, name, words, first, beyond):
    thread = story(name, words, stripped=True)
    assert functions(thread)[:-beyond] == [*INNER, "caller", first]
    assert (guesses(thread), thread["end"]["reason"]) == ([], "outermost")


@pytest.mark.parametrize("name", ["sparc64", "i386"])
def test_a_coroutine_needs_neither_names_nor_tables(story, name):
    thread = story(name, "fiber", stripped=True, tables=False)
    assert functions(thread)[:-1] == [*INNER, "caller", "fiber"]
    assert thread["end"]["reason"] == "outermost"


@pytest.mark.parametrize("link", ["null", "abort"])
@pytest.mark.parametrize("name", WITH_ASSEMBLY)
def test_a_coroutine_that_was_made_by_hand_is_not_damaged(story, name, link):
    thread = story(name, link)
    assert (functions(thread), guesses(thread)) == ([*INNER, "caller", "fiber"], [])
    assert thread["end"]["reason"] == "noUnwindInfo"
    assert "a task may begin here" in thread["end"]["message"]


def test_a_function_that_the_entry_point_jumps_to_needs_neither(story):
    thread = story("ppc", "sound", stripped=True, tables=False)
    assert functions(thread)[:5] == [*INNER, "caller", "tell", "main"]
    assert thread["end"]["reason"] == "outermost"


def test_a_thread_without_tables_is_not_damaged(story):
    thread = story("i386", "thread", stripped=True, tables=False)
    assert functions(thread)[:-1] == [*INNER, "caller", "start", "start_thread"]
    assert thread["end"]["reason"] != "corrupt"


@pytest.mark.parametrize("name", ["thumb", "ppc64le", "x86_64", "mips"])
def test_an_early_constructor_ends_in_the_loader(story, name):
    thread = story(name, "early")
    assert functions(thread)[:4] == [*INNER, "caller", "early"]
    assert Path(thread["frames"][-1]["module"]).name.startswith("ld")
    assert (guesses(thread), thread["end"]["reason"]) == ([], "outermost")


@pytest.mark.parametrize("name", WITH_ASSEMBLY)
def test_the_chain_leads_past_a_tracer(story, name):
    thread = story(name, "hook", "-fno-omit-frame-pointer")
    assert functions(thread) == [*INNER, "tracer_return", "tell", "main"]
    assert guesses(thread)[:2] == ["tell", "main"]
    assert thread["end"]["reason"] != "outermost"


@pytest.mark.parametrize("name", ["x86_64", "mips"])
def test_without_a_chain_a_tracer_cuts_the_stack(story, name):
    thread = story(name, "hook")
    assert functions(thread) == [*INNER, "tracer_return"]
    assert "the stack is cut" in thread["end"]["message"]


@pytest.mark.parametrize("words, routine", [("higher", "on_stack"), ("lower", "on_stack"),
                                            ("label", "by_label"), ("untold", "untold")])
@pytest.mark.parametrize("name", WITH_ASSEMBLY)
def test_assembly_is_no_damage(story, name, words, routine):
    thread = story(name, words)
    assert functions(thread) == [*INNER, "caller", routine, "tell", "main"]
    assert (guesses(thread), thread["end"]["reason"]) == ([], "outermost")


@pytest.mark.parametrize("macro, beyond, reason, message", [
    ("TASK=0", [], "outermost", "reached work"),
    ("TASK=task_is_over", ["task_is_over"], "outermost", "reached task_is_over"),
    ("JUMP", [], "outermost", "reached work"),
    ("SPOILT=0", [], "corrupt", "the stack is damaged"),
    ("SPOILT=bystander", [], "corrupt", "the stack is damaged"),
    ("SPOILT=task_is_over", [], "corrupt", "the stack is damaged"),
    ("SPOILT=0x41414141", [], "corrupt", "the stack is damaged"),
    ("SPOILT=0x1ff00001", [], "noUnwindInfo", "no file covers"),
])
def test_a_task_is_told_from_damage(farstack, stubs, macro, beyond, reason, message):
    image = build_bare("firmware/origins.c", "cortex-m4", f"-D{macro}")
    machine = stubs.qemu_system(image, "cortex-m4")
    wait_for(lambda: machine.monitor(f"x /1wx {image.symbol('parked'):#x}").strip().endswith("1"),
             "the firmware to come to rest")
    [thread] = farstack.run("bt", machine.endpoint, image, "--json",
                            "--ram", "0x20000000-0x20010000").json["threads"]
    assert functions(thread) == ["rest", "work", *beyond]
    assert thread["end"]["reason"] == reason
    assert message in thread["end"]["message"]


def walk_from_clone(client, guest, **registers):
    """With the pc just past its system call, and no memory."""
    start = guest.symbol("__clone")
    listing = guest.tool("objdump", "-d", f"--start-address={start}",
                         f"--stop-address={start + 200}")
    registers["pc"] = "0x" + re.search(r"\t(?:svc|sc|ecall|syscall)\b.*\n *(\w+):", listing)[1]
    memory = []
    while "needs" in (answer := client.call("unwind", elf=[str(guest)], registers=registers,
                                            memory=memory)):
        memory += [{"address": need["address"], "data": ""} for need in answer["needs"]]
    return answer["threads"][0]


@pytest.mark.parametrize("name, stack, result", [
    ("aarch64", "sp", "x0"), ("ppc", "r1", "r3"), ("riscv64", "sp", "a0"), ("s390x", "r15", "r2")])
def test_a_thread_that_has_yet_to_run_has_no_caller(client, name, stack, result):
    guest = build("threads.c", name, "-static", "-pthread")
    child, parent = (walk_from_clone(client, guest, **{stack: "0x40000000", result: value})
                     for value in ("0x0", "0x1234"))
    assert child["end"]["reason"] == "outermost" != parent["end"]["reason"]


def test_a_parent_in_clone_has_its_caller_despite_a_false_pdr_record(client):
    guest = build("threads.c", "mips", "-static", "-pthread")
    listing = guest.tool("objdump", "--disassemble=__clone_internal")
    call = int(re.search(r"^ *(\w+):.*\t(?:bal|jalr)\t", listing, re.M)[1], 16)
    thread = walk_from_clone(client, guest, sp="0x40000000", v0="0x1234", ra=hex(call + 8))
    assert functions(thread)[1] == "__clone_internal" and thread["frames"][1]["sp"] == "0x40000020"
