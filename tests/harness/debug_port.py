"""The debug side of a Cortex-M3, as OpenOCD's remote_bitbang adapter sees it: a JTAG port, one
memory access port, and the core's debug registers. It holds a snapshot, and executes nothing, but
a core that is resumed with a breakpoint comparator set gets there at once."""

from .snapshot import CORE_REGISTERS
from .sockets import Listener

# The states of IEEE 1149.1, each with its successors for TMS low and high.
TAP = {"reset": ("idle", "reset"), "idle": ("idle", "select-dr"),
       "select-dr": ("capture-dr", "select-ir"), "select-ir": ("capture-ir", "reset")}
for side in ("dr", "ir"):
    for state, low, high in [("capture", "shift", "exit1"), ("shift", "shift", "exit1"),
                             ("exit1", "pause", "update"), ("pause", "pause", "exit2"),
                             ("exit2", "shift", "update")]:
        TAP[f"{state}-{side}"] = (f"{low}-{side}", f"{high}-{side}")
    TAP[f"update-{side}"] = ("idle", "select-dr")

ABORT, DPACC, APACC, IDCODE = 0x8, 0xa, 0xb, 0xe
ACK_OK, STICKY_ERROR, POWER_REQUESTS = 0b010, 1 << 5, 0x50000000
CSW, TAR, DRW, BANKED, IDR = 0x0, 0x4, 0xc, 0x10, 0xfc
SYSTEM = 0xe0000000
CPUID, AIRCR, DFSR = 0xe000ed00, 0xe000ed0c, 0xe000ed30
DHCSR, DCRSR, DCRDR = 0xe000edf0, 0xe000edf4, 0xe000edf8
C_HALT, S_REGRDY, S_HALT = 1 << 1, 1 << 16, 1 << 17
FP_CTRL, COMPARATORS = 0xe0002000, range(0xe0002008, 0xe0002010, 4)
HALTED, BKPT = 1, 2  # in DFSR


class DebugPort(Listener):
    """`halted` tells whether the core is; `harm` lists writes to memory, and resets; `loads` lists
    what was read."""

    def __init__(self, folder, snapshot):
        super().__init__(folder)
        self.snapshot = snapshot
        self.halted = False
        self.harm, self.loads = [], []
        self.system = {CPUID: 0x412fc231, DFSR: 0, FP_CTRL: len(COMPARATORS) << 4}
        self.access_port = {CSW: 0, TAR: 0, IDR: 0x24770011}
        self.status = self.select = self.result = 0
        self.state, self.instruction = "reset", IDCODE
        self.shifter, self.width = 0, 1

    def core_register(self, number):
        registers = self.snapshot.registers
        if number == 20:
            return registers["control"] << 24
        names = [*CORE_REGISTERS, "msp", "psp"]
        return registers[names[number]] if number < len(names) else 0

    def load(self, address):
        self.loads.append(address)
        if address == DHCSR:
            return self.system.get(DHCSR, 0) & 0xf | S_REGRDY | (S_HALT if self.halted else 0)
        if address != DFSR and (data := self.snapshot.read(address, 4)):
            return int.from_bytes(data, "little")
        if address < SYSTEM:
            self.status |= STICKY_ERROR
        return self.system.get(address, 0)

    def store(self, address, value):
        if address < SYSTEM or address == AIRCR:
            self.harm.append(address)
        if address == DFSR:
            value = self.system[DFSR] & ~value
        elif address == FP_CTRL:
            value = self.system[FP_CTRL] & ~1 | value & 1
        self.system[address] = value
        if address == DHCSR:
            self.control(bool(value & C_HALT))
        elif address == DCRSR:
            self.system[DCRDR] = self.core_register(value & 0x7f)

    def halt(self, reason):
        self.halted = True
        self.system[DFSR] |= reason

    def control(self, halts):
        if halts and not self.halted:
            self.halt(HALTED)
        elif self.halted and not halts:
            self.halted = False
            for comparator in (self.system.get(address, 0) for address in COMPARATORS):
                if comparator & self.system[FP_CTRL] & 1:
                    self.snapshot.registers["pc"] = comparator & 0x1ffffffc | comparator >> 30 & 2
                    self.halt(BKPT)

    def use_access_port(self, register, is_read, value):
        port = self.access_port
        if register == DRW:
            address = port[TAR] & ~3
            port[TAR] += 1 << (port[CSW] & 3) if port[CSW] & 0x10 else 0
        elif register & 0xf0 == BANKED:
            address = port[TAR] & ~0xf | register & 0xc
        else:
            if not is_read:
                port[register] = value & ~0x20 if register == CSW else value  # no packed transfers
            return port.get(register, 0)
        return self.load(address) if is_read else self.store(address, value)

    def use_debug_port(self, register, is_read, value):
        if is_read:
            return {4: self.status | (self.status & POWER_REQUESTS) << 1}.get(register, 0)
        if register == 4:
            self.status = value & POWER_REQUESTS | self.status & ~value & STICKY_ERROR
        elif register == 8:
            self.select = value

    def transact(self):
        request = (self.shifter << 1 & 0xc, self.shifter & 1, self.shifter >> 3)
        if self.instruction == DPACC:
            self.result = self.use_debug_port(*request) or 0
        elif self.instruction == APACC and self.select >> 24 == 0:
            self.result = self.use_access_port(self.select & 0xf0 | request[0], *request[1:]) or 0
        else:
            self.result = 0

    def clock(self, tms, tdi):
        if self.state in ("shift-dr", "shift-ir"):
            self.shifter = self.shifter >> 1 | tdi << self.width - 1
        self.state = TAP[self.state][tms]
        if self.state == "reset":
            self.instruction = IDCODE
        elif self.state == "capture-ir":
            self.shifter, self.width = 1, 4
        elif self.state == "update-ir":
            self.instruction = self.shifter
        elif self.state == "capture-dr" and self.instruction in (ABORT, DPACC, APACC):
            self.shifter, self.width = self.result << 3 | ACK_OK, 35
        elif self.state == "capture-dr":
            self.shifter, self.width = (0x4ba00477, 32) if self.instruction == IDCODE else (0, 1)
        elif self.state == "update-dr":
            self.transact()

    def serve(self, link):
        """A digit sets the pins TCK, TMS and TDI; R asks for TDO."""
        was_high = False
        while commands := link.recv(1 << 16):
            output = bytearray()
            for command in commands:
                if command == ord("R"):
                    output.append(ord("0") + (self.shifter & 1))
                elif command >> 3 == ord("0") >> 3:
                    if command & 4 and not was_high:
                        self.clock(command >> 1 & 1, command & 1)
                    was_high = command & 4
            link.sendall(output)
