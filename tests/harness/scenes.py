"""Crashes whose stacks must come out the same from every stub and on every processor."""

from .stacks import chain, to_main

DEEP = ("third", "second", "first", "main.deep")


def check_deep(thread, guest):
    assert chain(thread) == guest.chain(*DEEP)


def check_qsort(thread, guest):
    found = chain(thread)
    assert found[:1] + found[-2:] == guest.chain("compare", "sort", "main.qsort")
    between = to_main(thread)[1:-2]
    assert {frame["module"] for frame in between} == {"libc.so.6"}
    assert "qsort" in between[-1]["function"]


def check_null(thread, guest):
    expected = guest.chain("call_null", "main.null")
    # With function descriptors it is the caller that faults, as it reads one.
    if ".opd" not in guest.tool("readelf", "--sections"):
        assert thread["frames"][0]["pc"] == "0x0"
        expected.insert(0, (None, None))
    assert chain(thread) == expected


def check_inline(thread, guest):
    assert chain(thread) == guest.chain("third", "inner", "outer", "inlines", "main.inline")
    frames = to_main(thread)
    assert [frame["kind"] for frame in frames] == ["call", "inline", "inline", "call", "call"]
    assert len({(frame["pc"], frame["sp"]) for frame in frames[1:4]}) == 1


# By the argument of guests/crash.c.
SCENES = {"deep": check_deep, "qsort": check_qsort, "null": check_null, "inline": check_inline}


def check_scene(result, guest, scene):
    assert result["signal"] == "SIGSEGV"
    assert result["arch"] == guest.processor.arch
    assert result["warnings"] == []
    [thread] = result["threads"]
    SCENES[scene](thread, guest)
    assert not any(frame.get("guess") for frame in to_main(thread))


def check_workers(threads, guest, count=31):
    """Checks the parked threads of guests/threads.c, and returns them by their depth."""
    workers = {}
    for thread in threads:
        own = [frame for frame in chain(thread, "work") if frame[0] in ("park", "descend", "work")]
        depth = len(own) - 3
        expected = guest.chain("park", "descend.last", *["descend"] * depth, "work")
        assert chain(thread, "work")[-len(own):] == expected
        workers[depth] = thread
    assert sorted(workers) == list(range(count))
    return workers
