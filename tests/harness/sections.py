"""Finding and changing the sections of a guest."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Section:
    address: int
    offset: int
    size: int
    is_code: bool

    @property
    def addresses(self):
        return range(self.address, self.address + self.size)


def sections(guest):
    """{name: Section}, according to readelf."""
    rows = re.findall(r"\] (\S+) +\S+ +(\w+) (\w+) (\w+) \w+ +([A-Za-z]*) ",
                      guest.tool("readelf", "-SW"))
    return {name: Section(*(int(number, 16) for number in numbers), "X" in flags)
            for name, *numbers, flags in rows if name.startswith(".")}


def overwrite(guest, offset, data):
    """Changes bytes at an offset in the file, which must be a copy."""
    with open(guest.path, "r+b") as file:
        file.seek(offset)
        file.write(data)
