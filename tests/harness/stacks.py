"""Turning a thread of a `backtrace` result into something to compare."""


def to_main(thread, last="main"):
    """The frames up to and including `last`, or all of them if it is not there."""
    names = [frame.get("function") for frame in thread["frames"]]
    return thread["frames"][:names.index(last) + 1 if last in names else None]


def functions(thread, last="main"):
    return [frame.get("function") for frame in to_main(thread, last)]


def chain(thread, last="main"):
    """[(function, line)], to be compared with Guest.chain()."""
    return [(frame.get("function"), frame.get("line")) for frame in to_main(thread, last)]
