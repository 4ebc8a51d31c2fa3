"""Seeds for the stub fuzzer: scripts in the form of support/actor.h."""

import contextlib
import io
import itertools
import resource
import tempfile
from pathlib import Path

from harness import HOST, Farstack, Processes, Stubs, build, encode

ONLY_PACKETS, SERIAL, MONITOR, SYMBOLS = 1, 2, 4, 8
CALLS = b"acdebfgchiacj"

QEMU = "PacketSize=1000;qXfer:features:read+;vContSupported+;multiprocess+"
FEATURES = [
    QEMU, f"{QEMU};qXfer:auxv:read+", "",
    "PacketSize=47ff;QPassSignals+;QProgramSignals+;QStartupWithShell+;QStartNoAckMode+;"
    "qXfer:features:read+;qXfer:auxv:read+;qXfer:threads:read+;qXfer:exec-file:read+;"
    "qXfer:libraries-svr4:read+;multiprocess+;swbreak+;QCatchSyscalls+",
    "PacketSize=20000;QStartNoAckMode+;QThreadSuffixSupported+;qEcho+;qXfer:auxv:read+;"
    "qXfer:features:read+;binary-upload+",
    "PacketSize=400;qXfer:memory-map:read+;qXfer:features:read+;QStartNoAckMode+"]
REPLIES = [
    ("?", "T05thread:p1.1;01:00100000;swbreak:;"),
    ("qXfer:features:read:target", "=<target><architecture>arm</architecture>"
     "<xi:include href='a.xml'/><xi:include href='b.xml'/></target>"),
    ("qXfer:features:read:a", "=<feature name='core'><reg name='r0' bitsize='32'/>"
     "<reg name='sp' bitsize='32' offset='4'/><reg name='pc' bitsize='32'/></feature>"),
    ("qXfer:features:read:b", "=<feature name='x'><reg name='psp' bitsize='32' regnum='25'/>"
     "</feature>"),
    ("qXfer:threads", "=<threads><thread id='p1.1' name='a'/><thread id='p1.2'/></threads>"),
    ("qXfer:libraries", "=<library-list-svr4><library name='/lib' l_addr='0x10' l_ld='0x20'/>"
     "</library-list-svr4>"),
    ("qXfer:auxv", "=\3\0\0\0}]\0\0\0"), ("qXfer:exec", "=/bin/a"),
    ("qfT", "mp1.1,p1.2"), ("qsT", "l"), ("qC", "QCp1.1"), ("qThreadExtra", "6162"),
    ("qThreadStop", "T00thread:1;name:a;hexname:62;"), ("qRcmd", "!+$O6869#2c$OK#9a"),
    ("qSymbol", "qSymbol:61"), ("qSymbol", "OK"),
    ("g", "xxxxxxxx001000000*\"20"), ("g", "000000006162636400200000"), ("p", "00300000"),
    ("vFile:setfs", "F0"), ("vFile:open", "F3"), ("vFile:pread", "F3;a}]c"), ("vFile:pread", "F0;"),
    ("vFile:fstat", "F40;" + "\0" * 35 + "\3" + "\0" * 28), ("vFile:close", "F0"),
    ("vAttach", "T05"), ("vCont?", "vCont;c;C;s;S"), ("vCont;", "T0bthread:p1.2;"),
    ("c", "Fwrite,1,1000,2"), ("c", "!+"), ("F", "S05"), ("s", "S05"), ("S", "S05"), ("\3", "S02"),
    *((request, "OK") for request in "QHZzPGMDT")]
DEBUGGER = ["qSupported:multiprocess+;swbreak+", "QStartNoAckMode", "?", "Hgp1.2", "Hc-1", "qC",
            "qfThreadInfo", "g", "Z0,1000,4", "Z2,20,4", "m1000,8", "!\3", "M10,1:00", "qSymbol::",
            "qSymbol:10:61", "QPassSignals:e;14", "QCatchSyscalls:1", "qRcmd,61",
            "vCont;s:p1.1;c", "z0,1000,4", "c", "F2", "D"]


def script(records, options=0, calls=CALLS):
    return bytes([options, 0, len(calls)]) + calls + b"".join(
        f"{request}\t{reply}".encode("latin-1").replace(b"\xff", b"?") + b"\xff"
        for request, reply in records)


def scripted():
    yield bytes([ONLY_PACKETS, 0]) + b"+-%Stop:T05#99" + encode("0* }]") + encode("OK")
    for features, options in itertools.product(FEATURES, (0, SERIAL, MONITOR | SYMBOLS)):
        records = [("qSupported", features), *REPLIES]
        yield script(records, options, CALLS[:-1])
        yield script(records + [(">", packet) for packet in DEBUGGER], options, b"jac")
    yield script([("qSupported", FEATURES[-1]), ("?", "W00"), *REPLIES])


def recorded():
    """What real stubs say during a backtrace. It differs from run to run."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the guests crash
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="farstack-")))
        processes = stack.enter_context(Processes(folder))
        stubs, farstack = Stubs(folder, processes, stack), Farstack(folder, processes)
        for name, start in ("thumb", stubs.qemu_user), (HOST.name, stubs.gdbserver):
            guest = build("crash.c", name)
            relay = stubs.relay(start(guest, "deep"))
            farstack.bt(relay, guest, "--continue")
            replies = (packet.text for packet in relay.log if not packet.is_request)
            yield script((request[:28], reply) for request, reply in zip(relay.requests, replies)
                         if not request.startswith(("m", "x", "vFile:pread")))
