"""Scripts for stubs that need hardware which we lack, each serving a snapshot."""

from .packets import encode
from .scripted import HangUp
from .snapshot import CORE_REGISTERS

SYSTEM_REGISTERS = ["msp", "psp"]


def output(text):
    return encode("O" + text.encode().hex())


def command(text):
    return "qRcmd," + text.encode().hex()


def final_output(text):
    """In place of OK."""
    return encode(text.encode().hex())


def description(architecture):
    def feature(name, registers):
        listed = "".join(f'<reg name="{register}" bitsize="32"/>' for register in registers)
        return f'<feature name="org.gnu.gdb.arm.{name}">{listed}</feature>'

    return (f"<target><architecture>{architecture}</architecture>"
            f"{feature('m-profile', CORE_REGISTERS)}{feature('m-system', SYSTEM_REGISTERS)}"
            "</target>")


def transfer(name, document):
    def piece(match):
        start, end = int(match[1], 16), int(match[1], 16) + int(match[2], 16)
        return ("m" if end < len(document) else "l") + document[start:end]

    return {rf"qXfer:{name}:read:[^:]*:(\w+),(\w+)": piece}


def memory(snapshot, largest):
    def read(match):
        assert int(match[2], 16) <= largest, "a longer read would overrun the stub's buffer"
        data = snapshot.read(int(match[1], 16), int(match[2], 16))
        return data.hex() if data else "E01"

    return {r"m(\w+),(\w+)": read}


def cortex_m(snapshot, architecture, largest):
    return {**transfer("features", description(architecture)), **memory(snapshot, largest),
            "g": snapshot.block(CORE_REGISTERS + SYSTEM_REGISTERS), "Hg.*|D.*": "OK"}


def black_magic(snapshot, scan="swd_scan", has_target=True):
    """It has no target until it has scanned and attached."""
    state = set()

    def run_scan(match):
        if not has_target:
            return output("Target voltage: 0.0V\n") + final_output("Failed\n")
        state.add("scanned")
        return output("Target voltage: 3.3V\n") + output(" 1 ARM Cortex-M3\n") + encode("OK")

    def attach(match):
        if "scanned" not in state:
            return "E01"
        state.add("attached")
        return "T05thread:1;"

    def detach(match):
        state.discard("attached")
        return "OK"

    def once_attached(reply, otherwise="EFF"):
        return lambda match: (otherwise if "attached" not in state
                              else reply(match) if callable(reply) else reply)

    return {
        "qSupported.*": "PacketSize=400;qXfer:memory-map:read+;qXfer:features:read+;"
                        "vContSupported+;QStartNoAckMode+",
        "QStartNoAckMode": "OK", command(scan): run_scan, "vAttach;1": attach, "D": detach,
        command("tpwr enable"):
            output("Target already powered (3.3V)\n") + final_output("Failed\n"),
        r"\?": once_attached("T05thread:1;", "W00"), "qfThreadInfo": "m1", "qsThreadInfo": "l",
        **{pattern: once_attached(reply)
           for pattern, reply in cortex_m(snapshot, "arm", 512).items()}}


def pyocd(snapshot, architecture="armv7e-m"):
    """It lists an RTOS's task once it has been told where that is, and to believe it."""
    state = {"task": None, "current": 1}
    wanted = b"pxCurrentTCB".hex()

    def take_symbol(match):
        state["task"] = int.from_bytes(snapshot.read(int(match[1], 16), 4), "little")
        return "OK"

    def enable_threads(match):
        state["current"] = state["task"] or 1
        return final_output("Threads enabled\n" if state["task"] else "Threads are unavailable\n")

    return {
        "qSupported.*": "qXfer:features:read+;QStartNoAckMode+;qXfer:threads:read+;QNonStop+;"
                        "PacketSize=800;qXfer:memory-map:read+",
        "QStartNoAckMode": "OK", "qSymbol::": f"qSymbol:{wanted}",
        rf"qSymbol:(\w+):{wanted}": take_symbol, command("threads enable"): enable_threads,
        command("halt"): final_output("Successfully halted device\n"),
        "qRcmd,.*": final_output("Error: unrecognized command\n"),
        r"\?": lambda match: f"T02thread:{state['current']:x};",
        "qXfer:threads:read::0,.*":
            lambda match: f'l<threads><thread id="{state["current"]:x}"/></threads>',
        **cortex_m(snapshot, architecture, 0x400)}


class ProbeRs:
    """A connection halts the core, and `D` leaves it as it is. A hang-up without `D` ends the
    server, and so does a step that says nothing of the other cores."""

    def __init__(self, stubs, snapshot, architecture="armv7"):
        self.running, self.has_detached = True, False
        self.stub = stubs.scripted({
            "qSupported.*": self.greet, "QStartNoAckMode": "OK", r"\?": "T05thread:p01.01;",
            "qfThreadInfo": "mp01.01", "qsThreadInfo": "l", "qC": "QCp01.01",
            r"vCont\?": "vCont;c;C;s;S", r"vCont;s:[^;]*;c": "S05", "vCont;s.*": HangUp(),
            "c|vCont;c": self.resume, "\x03": self.interrupt, "D.*": self.detach, "[Zz]1.*": "OK",
            command("info"): output("Target: chip\n") + encode("OK"),
            "qRcmd,.*": output("Supported Commands:\n\n    info\n") + encode("OK"),
            **{pattern: reply for pattern, reply in cortex_m(snapshot, architecture, 0x800).items()
               if pattern != "Hg.*|D.*"}, "Hg.*": "OK"}, tcp=True)
        self.endpoint, self.requests = self.stub.endpoint, self.stub.requests

    def greet(self, match):
        self.running = self.has_detached = False
        return ("PacketSize=1000;vContSupported+;multiprocess+;QStartNoAckMode+;hwbreak+;"
                "qXfer:features:read+;qXfer:memory-map:read+")

    def resume(self, match):
        self.running = True

    def interrupt(self, match):
        self.running = False
        return "S02"

    def detach(self, match):
        self.has_detached = True
        return "OK"


def kgdb(snapshot, tasks):
    """It announces nothing, has ARM's old register block, and lists threads 17 at a time."""
    ids = ["fffffffe", *(f"{task:x}" for task in range(1, tasks + 1))]
    pages = []

    def list_threads(match):
        if match[1] == "f":
            pages[:] = ["m" + ",".join(ids[start:start + 17]) for start in range(0, len(ids), 17)]
        return pages.pop(0) if pages else ""

    return {r"\?": output("Entering KGDB\n") + encode("S05"), "qC": "QCfffffffe",
            "q([fs])ThreadInfo": list_threads, "Hg.*|D": "OK", **memory(snapshot, 199),
            "g": snapshot.block(CORE_REGISTERS[:16]) + "00" * 100 + snapshot.block(["xpsr"])}
