"""What the executed instructions are, according to objdump."""

import bisect
import re
import subprocess
from collections import namedtuple

from .elf import EM_ARM, EM_MIPS, Elf

Instruction = namedtuple("Instruction", "kind size slot_size text")
Function = namedtuple("Function", "name start end")

CONDITION = "(eq|ne|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le|al)?"

# By the start of the triplet. The first pattern that matches gives the kind. Conditions are
# ignored, since the trace shows what was taken. `link` makes a call of the next instruction, and
# `unlink` a jump: the lazy-binding stubs of MIPS call, but are never returned to. `jump` is only
# needed where there are delay slots. RISC-V's PLT stubs link in t1, only to identify themselves.
X86 = {"call": r"((notrack|bnd|addr32) )*call", "return": r"((repz?|bnd) )?ret",
       "system": r"syscall|sysenter|int "}
KINDS = {
    "x86_64": X86,
    "i686": X86,
    "aarch64": {"call": r"bl |blr", "return": r"ret", "system": r"svc"},
    "arm": {"call": rf"blx?{CONDITION}(\.w)? ", "link": rf"mov{CONDITION} lr, pc",
            "return": r"bx\S* lr|(pop|ldm).*pc\}|ldr\S* pc, \[sp|mov\S* pc, lr",
            "system": r"svc"},
    "powerpc": {"other": r"bcl 20,|b(lt|le)[+-]? ", "return": r"b\w*lr[+-]?( |$)",
                "call": r"b\w*l[+-]?( |$)", "system": r"scv?( |$)"},
    "riscv": {"return": r"ret|jr t0$", "call": r"jalr? (?!t1,)", "system": r"ecall"},
    "s390x": {"call": r"(brasl?|basr?) ", "return": r"b\w*r %r14", "system": r"svc"},
    "mips": {"call": r"jal|bal |b(gez|ltz)al", "return": r"jrc? ra|jraddiusp",
             "jump": r"j|b(?!reak)", "unlink": r"move t7,ra", "system": r"syscall"},
}
NO_DELAY_SLOT = re.compile(r"(jr|jalr|beqz|bnez)c |jraddiusp")
LINE = re.compile(r"^ *([0-9a-f]+):\t([0-9a-f ]+)\t(.*)$", re.M)
LONGEST_INSTRUCTION = 16
LONGEST_GAP = 8192  # that is cheaper to list than to start objdump again


def size_of(encoding):
    return len(encoding.replace(" ", "")) // 2


def stretches(addresses):
    """(first, last) for each group of addresses that lie close together."""
    addresses = sorted(addresses)
    breaks = [i for i in range(1, len(addresses)) if addresses[i] - addresses[i - 1] > LONGEST_GAP]
    return [(addresses[start], addresses[end - 1])
            for start, end in zip([0, *breaks], [*breaks, len(addresses)])]


class Module:
    """A file as it is loaded. Addresses are run-time ones, unless they say otherwise."""

    def __init__(self, processor, path, bias):
        self.processor = processor
        self.elf = Elf(path)
        self.bias = bias
        self.start = bias + min(segment.address for segment in self.elf.loaded())
        self.end = bias + max(segment.address + segment.size for segment in self.elf.loaded())
        symbols = list(self.elf.functions())
        self.entries = {entry + bias for symbol in symbols for entry in symbol.entries}
        self.functions = sorted((Function(name, start + bias, start + bias + size)
                                 for name, start, size, _ in symbols),
                                key=lambda function: (function.start, function.end))
        self.starts = [function.start for function in self.functions]
        self.kinds = [(kind, re.compile(pattern))
                      for family, patterns in KINDS.items() if processor.triplet.startswith(family)
                      for kind, pattern in patterns.items()]

    def function_at(self, address):
        index = bisect.bisect_right(self.starts, address) - 1
        if index >= 0 and address < self.functions[index].end:
            return self.functions[index]
        return None

    def objdump(self, first, last, is_thumb):
        options, shift = ["--disassemble", "--insn-width=16"], self.bias
        if self.elf.machine == EM_ARM and not self.elf.section(".symtab"):
            # Without mapping symbols objdump would guess the instruction set.
            options = ["-D", "-b", "binary", "-m", "arm", *(["-Mforce-thumb"] if is_thumb else [])]
            shift += self.elf.loaded()[0].address - self.elf.loaded()[0].offset
        command = [self.processor.tool("objdump"), *options, "--disassemble-zeroes",
                   f"--start-address={first - shift}",
                   f"--stop-address={last - shift + LONGEST_INSTRUCTION}", self.elf.path]
        text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        return {int(address, 16) + shift: rest for address, *rest in LINE.findall(text)}

    def has_delay_slot(self, kind, encoding, text):
        # objdump shows compressed code in halves. MIPS16's branches have no slot.
        is_mips16 = "-mips16" in self.processor.flags and encoding[4:5] == " "
        return (self.elf.machine == EM_MIPS and kind in ("call", "return", "jump") and
                not NO_DELAY_SLOT.match(text) and not (is_mips16 and text[0] == "b"))

    def classify(self, lines, address):
        """The Instruction at an address of what objdump() gave."""
        encoding, text = lines[address]
        text, size = " ".join(text.split()), size_of(encoding)
        kind = next((kind for kind, pattern in self.kinds if pattern.match(text)), "other")
        slot = self.has_delay_slot(kind, encoding, text) and lines.get(address + size)
        return Instruction(kind, size, size_of(slot[0]) if slot else 0, text)

    def decode(self, addresses, is_thumb):
        """{address: Instruction}. Data can put a listing out of step, so it may start again."""
        found, missing = {}, set(addresses)
        while missing:
            for first, last in stretches(missing):
                lines = self.objdump(first, last, is_thumb)
                if first not in lines:
                    raise RuntimeError(f"objdump lists nothing at {first - self.bias:#x} in "
                                       f"{self.elf.path}")
                found.update((address, self.classify(lines, address))
                             for address in missing & lines.keys() if address <= last)
            missing -= found.keys()
        return found


class Listing:
    """The instructions at the given addresses. `modules` has the program first."""

    def __init__(self, modules, addresses, thumb_addresses):
        self.modules = modules
        self.entries = set().union(*(module.entries for module in modules))
        self.instructions = {}
        for module in modules:
            own = {address for address in addresses if module.start <= address < module.end}
            self.instructions.update(module.decode(own - thumb_addresses, False))
            self.instructions.update(module.decode(own & thumb_addresses, True))

    def module_at(self, address):
        return next((module for module in self.modules if module.start <= address < module.end),
                    None)

    def function_at(self, address):
        """The name of the function in the source, which its cold part shares, or None."""
        module = self.module_at(address)
        function = module and module.function_at(address)
        return function and function.name.partition(".cold")[0]

    def describe(self, address):
        module = self.module_at(address)
        if not module:
            return f"{address:#x}"
        place = f"{address - module.bias:#x}"
        if module is not self.modules[0]:
            place = f"{module.elf.path.name}+{place}"
        function = module.function_at(address)
        return f"{place} {function.name}+{address - function.start:#x}" if function else place
