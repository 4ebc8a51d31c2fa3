"""Cortex-M3 firmware, and the state that it reaches under QEMU, for models of hardware to hold."""

import re
from dataclasses import dataclass

from .guests import build_bare
from .processes import wait_for
from .processors import PROCESSORS, Board
from .settings import GUESTS

BOARD = Board("mps2-an385", PROCESSORS["armel"], ("-M", "mps2-an385"),
              ("-mcpu=cortex-m3", "-mthumb", "-T", GUESTS / "probed" / "probed.ld"))
FLASH, RAM = 0, 0x20000000
FAULT_REGISTERS = range(0xe000ed24, 0xe000ed40, 4)
VECTOR_TABLE_REGISTER = 0xe000ed08  # which leads to the code that switches tasks
COUNTER_CHAIN = ("third", "second", "first", "counter")
CORE_REGISTERS = [*(f"r{number}" for number in range(13)), "sp", "lr", "pc", "xpsr"]


def build_firmware(faults=False):
    return build_bare("probed/probed.c", BOARD, *["-DFAULTS"] * faults)


def check_fault(thread, image):
    """The handler, the boundary with its cause, and the task on the process stack."""
    handler, boundary, *task = thread["frames"]
    assert handler["function"] == "handler"
    assert (boundary["kind"], boundary["cause"]["address"]) == ("exception", "0x70000000")
    assert [(frame["function"], frame["line"]) for frame in task[:-1]] \
        == image.chain("third.fault", *COUNTER_CHAIN[1:])
    assert thread["end"]["reason"] == "outermost"


def start_firmware(stubs, image):
    """A machine that has reached its loop."""
    machine = stubs.qemu_system(image, BOARD)
    wait_for_progress(machine, image)
    return machine


def wait_for_progress(machine, image):
    address = image.symbol("ticks")
    ticks = machine.word_at(address)
    wait_for(lambda: machine.word_at(address) != ticks, "the firmware to count")


@dataclass
class Snapshot:
    registers: dict
    regions: dict  # {address: bytes}

    def read(self, address, size):
        """None unless all of it is there."""
        for start, data in self.regions.items():
            if start <= address and address + size <= start + len(data):
                return data[address - start:address - start + size]
        return None

    def block(self, names):
        return "".join(self.registers[name].to_bytes(4, "little").hex() for name in names)


def take_snapshot(stubs, image):
    """Of firmware in its fault handler. Its RAM ends with its data, in the middle of a block."""
    machine = start_firmware(stubs, image)
    snapshot = freeze(stubs, machine, 0x1000, image.symbol("_end"))
    snapshot.registers.update(msp=snapshot.registers["sp"], control=0,
                              psp=machine.word_at(image.symbol("psp_at_fault")))
    machine.process.end()
    return snapshot


def freeze(stubs, machine, flash_end, ram_end):
    """Stops the machine. The caller adds the registers that the monitor does not show."""
    machine.monitor("stop")
    values = re.findall(r"(?:R\d\d|XPSR)=(\w+)", machine.monitor("info registers"))
    registers = dict(zip(CORE_REGISTERS, (int(value, 16) for value in values)))
    regions = {address: int(machine.monitor(f"x /1wx {address:#x}").split()[-1], 16)
               .to_bytes(4, "little") for address in FAULT_REGISTERS}
    for start, size in [(FLASH, flash_end), (RAM, ram_end - RAM)]:
        path = stubs.folder / "memory"
        machine.monitor(f'pmemsave {start:#x} {size:#x} "{path}"')
        regions[start] = path.read_bytes()
    return Snapshot(registers, regions)
