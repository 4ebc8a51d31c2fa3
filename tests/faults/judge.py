"""What a result may be when something went wrong on the way: less, and never anything else."""

import re


def outline(thread):
    """A sleeping thread is sometimes caught one instruction early, restarting its system call."""
    def place(frame):
        is_in_system_call = frame.get("module") == "libc.so.6" and frame["method"] == "registers"
        return None if is_in_system_call else frame.get("fileAddress")

    return [[frame.get("function"), frame.get("line"), frame.get("module"), place(frame)]
            for frame in thread["frames"]]


def is_beginning(part, whole):
    return part == whole[:len(part)]


def plain(values):
    """Addresses differ from run to run."""
    return {value["name"]: re.sub(r"0x[0-9a-f]{4,}", "@",
                                  value.get("value") or f"<{value['unavailable']}>")
            for value in values}


def variables(frame):
    return plain(frame.get("arguments", []) + frame.get("locals", []))


def agree(found, true):
    """Any part of a value may be missing, with a reason in angle brackets."""
    def fits(text, whole):
        return re.fullmatch(".*".join(map(re.escape, re.split(r"<[^<>]* [^<>]*>", text))), whole)

    return all(name in true and fits(text, true[name]) for name, text in found.items())


def is_subset(part, whole):
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(is_subset(value, whole.get(name)) for name, value in part.items())
    return part == whole


def is_part_of(thread, true, is_warned):
    """After a warning, a frame may lack its names."""
    def fits(frame, true_frame):
        return all(found == fact or (is_warned and found is None)
                   for found, fact in zip(frame, true_frame))

    return (len(thread["frames"]) <= len(true["frames"])
            and all(map(fits, outline(thread), outline(true)))
            and is_subset(thread.get("task", {}), true.get("task", {}))
            and all(agree(variables(frame), variables(true_frame))
                    for frame, true_frame in zip(thread["frames"], true["frames"])))


def facts(result):
    """All but the frames."""
    return (len(result["threads"]), result.get("deadlocks"), plain(result.get("values", [])),
            [thread.get("task") for thread in result["threads"]])


def describe(thread, result):
    frames = zip(outline(thread), map(variables, thread["frames"]))
    return str((result["warnings"], thread.get("task"), thread["end"], *frames))


def check_part(result, truth):
    """Each thread has one of the true stacks, or admits that it has only the beginning. Tasks and
    values are the true ones, and a warning tells if any is missing."""
    for thread in result["threads"]:
        fitting = [true for true in truth["threads"]
                   if is_part_of(thread, true, result["warnings"])]
        assert fitting, describe(thread, result)
        if not any(len(thread["frames"]) == len(true["frames"]) for true in fitting):
            assert thread["end"]["reason"] != "outermost" and thread["end"]["message"]
        values = [list(map(variables, each["frames"])) for each in (thread, *fitting)]
        assert result["warnings"] or any(is_beginning(values[0], true) for true in values[1:]), \
            describe(thread, result)
    assert agree(plain(result.get("values", [])), plain(truth.get("values", []))), result["values"]
    assert all(circle in truth["deadlocks"] for circle in result.get("deadlocks", []))
    assert result["warnings"] or facts(result) == facts(truth)


def check_complaint(result, fault):
    assert result.status == 1 and result.stderr.startswith("farstack: "), result
    assert fault.cause in result.stderr + result.stdout, result
