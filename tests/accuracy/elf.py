"""The little of ELF that the judge needs, read without farstack's help."""

import struct
from collections import namedtuple
from pathlib import Path

Section = namedtuple("Section", "name type flags address offset size link header")
Segment = namedtuple("Segment", "type offset address file_size size header")
Symbol = namedtuple("Symbol", "name start size entries")

EM_MIPS, EM_PPC64, EM_ARM = 8, 21, 40
PT_LOAD = 1
STT_FUNC, STT_GNU_IFUNC = 2, 10


class Elf:
    def __init__(self, path):
        self.path = Path(path)
        self.data = bytearray(self.path.read_bytes())
        self.is_wide = self.data[4] == 2
        self.order = "<" if self.data[5] == 1 else ">"
        (self.machine, _, self.entry, segments_at, sections_at, _, _, segment_size, segment_count,
         self.section_size, section_count, names) = self.unpack("HIWWWIHHHHHH", 18)
        self.segments = [self.read_segment(segments_at + segment_size * i)
                         for i in range(segment_count)]
        headers = [sections_at + self.section_size * i for i in range(section_count)]
        unnamed = [Section(*self.unpack("IIWWWWI", header), header) for header in headers]
        self.sections = [section._replace(name=self.text(unnamed[names].offset + section.name))
                         for section in unnamed]

    def unpack(self, layout, offset):
        """As struct does, with W for a word of the file's size."""
        layout = self.order + layout.replace("W", "Q" if self.is_wide else "I")
        return struct.unpack_from(layout, self.data, offset)

    def text(self, offset):
        return self.data[offset:self.data.index(0, offset)].decode()

    def read_segment(self, header):
        layout = "I4xWW8xWW" if self.is_wide else "IWW4xWW"
        return Segment(*self.unpack(layout, header), header)

    def section(self, name):
        return next((section for section in self.sections if section.name == name), None)

    def loaded(self):
        return [segment for segment in self.segments if segment.type == PT_LOAD]

    def functions(self):
        """Their symbols, with code addresses. `entries` are the places where calls may enter."""
        table = self.section(".symtab") or self.section(".dynsym")
        names = self.sections[table.link].offset
        descriptors = self.section(".opd")
        for offset in range(table.offset, table.offset + table.size, 24 if self.is_wide else 16):
            if self.is_wide:
                name, info, other, section, start, size = self.unpack("IBBHWW", offset)
            else:
                name, start, size, info, other, section = self.unpack("IWWBBH", offset)
            if info & 15 not in (STT_FUNC, STT_GNU_IFUNC) or not section:
                continue
            if descriptors and 0 <= start - descriptors.address < descriptors.size:
                [start] = self.unpack("W", descriptors.offset + start - descriptors.address)
            if self.machine in (EM_ARM, EM_MIPS):
                start &= ~1
            local_entry = (1 << (other >> 5)) & ~3 if self.machine == EM_PPC64 else 0
            yield Symbol(self.text(names + name), start, size, (start, start + local_entry))

    def erase(self, offset, size):
        self.data[offset:offset + size] = bytes(size)
