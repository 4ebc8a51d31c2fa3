"""The command with which each tool runs a guest to its fault and prints every stack."""

from harness import FARSTACK


def farstack(race, endpoint):
    return [FARSTACK, *race.arguments(endpoint)]


def gdb_session(file, endpoint, *commands, sysroot="/"):
    return ["gdb-multiarch", "-nx", "-batch", "-iex", "set debuginfod enabled off",
            "-iex", f"set sysroot {sysroot}", file,
            *(word for command in [f"target remote {endpoint.removeprefix('unix:')}", *commands]
              for word in ("-ex", command))]


def gdb(race, endpoint):
    return gdb_session(race.guest, endpoint, "continue", "thread apply all bt",
                       sysroot=race.processor.sysroot)


def lldb(race, endpoint):
    path = endpoint.removeprefix("unix:")
    commands = [f"target modules search-paths add / {race.processor.sysroot}/",
                f"process connect --plugin gdb-remote unix-connect://{path}", "continue"]
    # In a batch, a fault skips the commands that follow and runs those of -k.
    return ["lldb", "--no-lldbinit", "--script-language", "none", "--batch", race.guest,
            *(word for command in commands for word in ("-o", command)),
            "-k", "thread backtrace all", "-k", "process kill", "-k", "quit"]


TOOLS = {"farstack": farstack, "GDB": gdb, "LLDB": lldb}
