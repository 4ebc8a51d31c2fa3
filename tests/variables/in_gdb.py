"""Runs inside GDB: steps as $ROUTE says, and writes down each frame's values at some stops."""

import contextlib
import json
import os

import gdb


def values_of(frame):
    values, block = {}, frame.block()
    while block:
        for symbol in block:
            with contextlib.suppress(gdb.error):
                if symbol.is_argument or symbol.is_variable:
                    values.setdefault(symbol.name, str(frame.read_var(symbol, block)))
        block = None if block.function else block.superblock
    return values


def stack():
    gdb.execute("maintenance flush register-cache")
    gdb.execute("maintenance flush dcache")
    frames, frame = [], gdb.newest_frame()
    with contextlib.suppress(gdb.error, RuntimeError):
        while frame and frame.name() != "run":
            if frame.function():
                frames.append((frame.name(), frame.find_sal().line, values_of(frame)))
            frame = frame.older()
    return gdb.newest_frame().pc(), frames


def main():
    with open(os.environ["ROUTE"]) as file:
        route = json.load(file)
    for command in ("set auto-connect-native-target off", f"file {route['file']}",
                    f"target remote {route['socket']}", f"tbreak *{route['start']}", "continue"):
        gdb.execute(command)
    stops = {}
    for step in range(max(route["steps"]) + 1):
        if step in route["steps"]:
            stops[step] = stack()
        gdb.execute("maintenance packet s", to_string=True)
    with open(route["answers"], "w") as file:
        json.dump(stops, file)


main()
