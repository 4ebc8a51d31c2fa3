"""The files that farstack is given: whole, without tables, and without symbols as well."""

import re
import subprocess

from .elf import PT_LOAD, Elf

VARIANTS = ("tables", "symbols", "stripped")
TABLES = re.compile(r"\.(eh_frame|eh_frame_hdr|debug_frame|ARM\.exidx.*|ARM\.extab.*|pdr|sframe)")
TABLE_SEGMENTS = (0x6474e550, 0x6474e554)  # PT_GNU_EH_FRAME, PT_GNU_SFRAME


def erase_tables(path):
    """Zeroes the tables and the headers that lead to them.

    objcopy --remove-section would leave program headers behind, and may move what follows.
    """
    elf = Elf(path)
    tables = [section for section in elf.sections if TABLES.fullmatch(section.name)]
    for section in tables:
        elf.erase(section.offset, section.size)
        elf.erase(section.header, elf.section_size)
    places = {section.offset for section in tables if section.size}
    for segment in elf.segments:
        covers_table = segment.type != PT_LOAD and segment.file_size and segment.offset in places
        if covers_table or segment.type in TABLE_SEGMENTS:
            elf.erase(segment.header, 56 if elf.is_wide else 32)
    path.write_bytes(elf.data)


def reduce(processor, whole, variant, path):
    """Writes the variant `symbols` or `stripped` of a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    option = "--strip-all" if variant == "stripped" else "--strip-debug"
    subprocess.run([processor.tool("objcopy"), option, "--remove-section=.gnu_debuglink", whole,
                    path], check=True)
    erase_tables(path)


def hide_build_id(path):
    """Keeps a library's debug file, if this host has one, from being found."""
    elf = Elf(path)
    if note := elf.section(".note.gnu.build-id"):
        elf.erase(note.offset + 8, 4)  # the note's type
        path.write_bytes(elf.data)
