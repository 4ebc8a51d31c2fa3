"""Runs inside GDB: follows the route in $ROUTE, and writes down the stack at each sample."""

import contextlib
import json
import os

import gdb


def move(address):
    # GDB steps some processors with breakpoints, by its own idea of the code. QEMU knows better.
    if address is None:
        gdb.execute("maintenance packet s")
    else:
        gdb.execute(f"maintenance packet Z0,{address:x},4")
        gdb.execute("maintenance packet c")
        gdb.execute(f"maintenance packet z0,{address:x},4")


def stack(depth):
    gdb.execute("maintenance flush register-cache")
    gdb.execute("maintenance flush dcache")
    pcs = []
    with contextlib.suppress(gdb.error):
        frame = gdb.newest_frame()
        while frame and len(pcs) < depth:
            if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
                pcs.append(frame.pc())
            frame = frame.older()
    return pcs


def main():
    with open(os.environ["ROUTE"]) as file:
        route = json.load(file)
    for command in ("set backtrace past-main on", "set debug-file-directory",
                    f"set sysroot {route['sysroot']}",
                    f"set solib-search-path {route['sysroot']}/lib", f"file {route['file']}",
                    f"target remote {route['socket']}"):
        gdb.execute(command)
    answers = []
    for moves, depth in route["samples"]:
        for address in moves:
            move(address)
        if not answers:
            gdb.execute("sharedlibrary")
        answers.append(stack(depth))
    with open(route["answers"], "w") as file:
        json.dump(answers, file)


main()
