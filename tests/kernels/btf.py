"""The offsets that a kernel's BTF gives, from a dump of its memory."""

import contextlib
import re
import struct

INT, ARRAY, STRUCT, UNION, ENUM, TYPEDEF, VOLATILE, CONST = 1, 3, 4, 5, 6, 8, 9, 10
FUNCTION_TYPE, VARIABLE, SECTION, TAG, WIDE_ENUM = 13, 14, 15, 17, 19
FIXED_BYTES = {INT: 4, ARRAY: 12, VARIABLE: 4, TAG: 4}
BYTES_EACH = {STRUCT: 12, UNION: 12, ENUM: 8, FUNCTION_TYPE: 8, SECTION: 12, WIDE_ENUM: 12}
LEAST_SIZE = 1 << 20


class Btf:
    def __init__(self, types, strings):
        self.types, self.structs, at = [None], {}, 0
        while at < len(types):
            name, info, target = struct.unpack_from("<III", types, at)
            kind, count, at = info >> 24 & 31, info & 0xffff, at + 12
            members = [struct.unpack_from("<III", types, at + 12 * i)
                       for i in range(count if kind in (STRUCT, UNION) else 0)]
            if kind == STRUCT:
                self.structs.setdefault(self.text(strings, name), len(self.types))
            self.types.append((kind, target, [(self.text(strings, name), inner, bits % 2**24 // 8)
                                              for name, inner, bits in members]))
            at += FIXED_BYTES.get(kind, 0) + BYTES_EACH.get(kind, 0) * count

    @staticmethod
    def text(strings, at):
        return strings[at:strings.index(0, at)].decode()

    @classmethod
    def find(cls, memory):
        """None if the kernel has none."""
        for match in re.finditer(rb"\x9f\xeb\x01\x00[\x18\x20]\0\0\0\0\0\0\0", memory):
            size, types, types_size, strings, strings_size = struct.unpack_from(
                "<5I", memory, match.start() + 4)
            body = match.start() + size
            # A boot leaves copies behind, which are partly overwritten.
            with contextlib.suppress(ValueError, struct.error):
                if types_size > LEAST_SIZE and strings >= types_size:
                    found = cls(memory[body + types:body + types + types_size],
                                memory[body + strings:body + strings + strings_size])
                    if "task_struct" in found.structs:
                        return found
        return None

    def offset(self, number, path):
        """Of the member that a list of names leads to, or None."""
        if not path:
            return 0
        kind, target, members = self.types[number]
        if kind in (TYPEDEF, VOLATILE, CONST):
            return self.offset(target, path)
        for name, inner, offset in members:
            rest = path[1:] if name else path
            if name in ("", path[0]) and (within := self.offset(inner, rest)) is not None:
                return offset + within
        return None
