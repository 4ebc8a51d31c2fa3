"""Checks that each file includes only what its layer may know. See docs/architecture.md."""

import re
import sys
from pathlib import Path

# What any layer may use: the C library, without its input and output on descriptors.
PLAIN_C = """assert.h ctype.h errno.h float.h inttypes.h limits.h math.h stdalign.h stdarg.h
             stdatomic.h stdbool.h stddef.h stdint.h stdio.h stdlib.h string.h strings.h""".split()
FILES = """dirent.h fcntl.h pthread.h setjmp.h signal.h sys/mman.h sys/stat.h sys/types.h time.h
           unistd.h"""
ELF_LIBRARIES = "dwarf.h elfutils/ gelf.h libelf.h libiberty/ lzma.h isa-l/ zstd"

# A file belongs to the first folder that it is in. Each maps to the beginnings of the names that
# it may include, and of those that it may not all the same; * stands for any system header.
LAYERS = {
    "rsp/": ("rsp/ unwind/arena.h unwind/buffer.h expat.h signal.h", ""),
    "unwind/elf/": (f"unwind/ elf.h {ELF_LIBRARIES} {FILES}", "unwind/debuginfo/"),
    "unwind/debuginfo/": (f"unwind/ elf.h {ELF_LIBRARIES} {FILES}", ""),
    "unwind/": ("unwind/ elf.h dwarf.h", "unwind/elf/ unwind/debuginfo/"),
    "arch/": ("arch/ unwind/ elf.h Zydis/", "unwind/elf/ unwind/debuginfo/"),
}

# Each of the server's folders may use those before it.
SERVER = """base loop net source stub held modules os values stacks target
            launch profile rpc dap cli""".split()
# How tables and packets are encoded is no business of the server's.
HIDDEN_FROM_SERVER = f"expat.h Zydis/ unwind/tables/ {ELF_LIBRARIES}"
# Only a target knows that its source may be a stub.
WITHOUT_STUB = ("modules", "os", "values", "stacks")

for rank, folder in enumerate(SERVER):
    earlier = " ".join(f"server/{name}/" for name in SERVER[:rank + 1])
    private = " ".join(f"server/{name}/internal.h" for name in SERVER[:rank])
    LAYERS[f"server/{folder}/"] = (
        f"{earlier} unwind/ arch/registry.h * {'rsp/' * (folder == 'stub')}",
        f"{HIDDEN_FROM_SERVER} {private} {'server/stub/ server/held/' * (folder in WITHOUT_STUB)}")

INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')


def may_include(layer, header, is_system):
    allowed, denied = (tuple(names.split()) for names in LAYERS[layer])
    if ".." in header or header.startswith(denied):
        return False
    return header in PLAIN_C or header.startswith(allowed) or (is_system and "*" in allowed)


def faults(path):
    layer = next((folder for folder in LAYERS if path.startswith(folder)), None)
    if not layer:
        yield f"{path}: its folder is in no layer"
        return
    for number, line in enumerate(Path(path).read_text().splitlines(), 1):
        match = INCLUDE.match(line)
        if match and not may_include(layer, match[2], match[1] == "<"):
            yield f"{path}:{number}: {layer} may not include {match[2]}"


if __name__ == "__main__":
    sys.exit("\n".join(fault for path in sys.argv[1:] for fault in faults(path)) or 0)
