"""The true stack at each executed instruction, from the calls and returns before it."""

import functools
import re
from collections import namedtuple

from .listing import Instruction

# `callers` is (return address, the caller's callers), ending in (), or None if no stack is true.
# `can_step` tells whether one step of QEMU's leads to the next moment.
Moment = namedtuple("Moment", "pc callers can_step delay_slot")

# QEMU emulates ARM's kernel helpers, whose page holds no code.
KERNEL_HELPERS = range(0xffff0f60, 0xffff1000)
KERNEL_HELPER = Instruction("return", 4, 0, "")
# The C++ runtime overwrites saved registers from here on, before it jumps to a landing pad.
INSTALLS_CONTEXT = re.compile(r"uw_install_context_1|unwind_phase2|__gnu_Unwind_Resume")
ESCAPES = re.compile(r"longjmp|_Unwind_|restore_core_regs|^unnamed$")
# Thumb-1 calls these with a table after the call, and they return to one of its cases.
SWITCH_HELPERS = re.compile(r"__gnu_thumb1_case_")
LAZY_BINDING = re.compile(r"ld[-.6]")


class ShadowError(Exception):
    """The trace does something that the shadow stack cannot explain."""


def flatten(callers):
    addresses = []
    while callers:
        address, callers = callers
        addresses.append(address)
    return addresses


class Shadow:
    def __init__(self, listing):
        self.listing = listing
        self.function_at = functools.cache(listing.function_at)
        self.callers = ()
        self.moments = []
        self.stacks_at_returns = {}  # where a setjmp would come back to, and with which stack
        self.undefined_from = 0  # the first moment that a longjmp or a throw would make moot
        self.is_installing = False

    def is_call(self, pc, target, after):
        if target in self.listing.entries:
            return True
        # Otherwise it was not taken, reads the pc, or is a branch within hand-written code.
        function = self.function_at(pc)
        return target != after and not (function and function == self.function_at(target))

    def note_transfer(self):
        if not self.is_installing:
            self.undefined_from = len(self.moments)

    def call(self, target, after):
        self.note_transfer()
        self.stacks_at_returns[after] = self.callers
        self.callers = (after, self.callers)
        self.is_installing |= bool(INSTALLS_CONTEXT.match(self.function_at(target) or ""))

    def escape(self, callers):
        """Half-way through a longjmp or a throw, neither the old stack nor the new one is true."""
        self.moments[self.undefined_from:] = [moment._replace(callers=None)
                                              for moment in self.moments[self.undefined_from:]]
        self.callers = callers
        self.is_installing = False
        self.note_transfer()

    def callers_at_landing(self, pc, target):
        """The stack after a jump into the middle of a function that is waiting, or None."""
        function = self.function_at(target)
        if not function or function == self.function_at(pc) or target in self.listing.entries:
            return None
        if not ESCAPES.search(self.function_at(pc) or "unnamed"):
            return None
        waiting, callers = [], self.callers
        while callers:
            address, callers = callers
            if self.function_at(address - 1) == function:
                waiting.append(callers)
        at_setjmp = [stack for stack in waiting if stack is self.stacks_at_returns.get(target)]
        return next(iter(at_setjmp + waiting), None)

    def check_stray_return(self, pc, target):
        function = self.function_at(pc)
        module = self.listing.module_at(pc)
        if not (function and function == self.function_at(target)
                or module and LAZY_BINDING.match(module.elf.path.name)):
            raise ShadowError(f"{self.listing.describe(pc)} returns to "
                              f"{self.listing.describe(target)}, which made no call")

    def jump(self, pc, target, is_return):
        leaves = (self.function_at(pc) != self.function_at(target)
                  or self.listing.module_at(pc) is not self.listing.module_at(target))
        # Thumb-1 may return through any register.
        may_return = is_return or self.listing.instructions[pc].text.startswith("bx ")
        if self.callers and (
                target == self.callers[0] and (
                    may_return or leaves and target not in self.listing.entries)
                or is_return and SWITCH_HELPERS.match(self.function_at(pc) or "")):
            self.callers = self.callers[1]
            self.note_transfer()
        elif (callers := self.callers_at_landing(pc, target)) is not None:
            self.escape(callers)
        elif is_return:
            self.check_stray_return(pc, target)

    def follow(self, pcs):
        """The moments from the first instruction of main until it returns or the guest exits."""
        index, previous = 0, None
        while index < len(pcs) - 2:
            pc = pcs[index]
            is_emulated = pc in KERNEL_HELPERS
            kind, size, slot_size, _ = (KERNEL_HELPER if is_emulated
                                        else self.listing.instructions[pc])
            after = pc + size
            index += 1
            slot = after if slot_size else None
            # QEMU's step may stop in a delay slot, runs on after a system call, and may or may not
            # finish an instruction that repeats.
            can_step = not (slot or kind == "system" or is_emulated or pcs[index] == pc)
            while pcs[index] == pc:
                index += 1
            if slot:
                index += pcs[index] == slot
                after += slot_size
            self.moments.append(Moment(pc, None if is_emulated else self.callers, can_step, slot))
            target = pcs[index]
            links = previous == "link" or kind == "call" and previous != "unlink"
            if links and self.is_call(pc, target, after):
                self.call(target, after)
            elif kind == "return" and not self.callers:
                break
            elif target != after or kind == "return" and self.callers[0] == target:
                self.jump(pc, target, kind == "return")
            previous = kind
        return self.moments
