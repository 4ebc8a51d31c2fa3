/* A JIT compiler's part of GDB's interface, which may be a library. It takes an object file of one
 * section of code, puts that code in memory, and announces the file with the section's address. */
#include "announcer.h"

#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

struct entry {
    struct entry *next, *previous;
    const void *file;
    uint64_t size;
};

struct {
    uint32_t version, action;
    struct entry *changed, *first;
} descriptor __asm__("__jit_debug_descriptor") = {.version = 1};

static struct entry entry;
static _Alignas(8) char file[1 << 16];
static char *code;

routine *announce(const char *path)
{
    FILE *stream = fopen(path, "rb");
    size_t size = fread(file, 1, sizeof file, stream);
    fclose(stream);
    if (!code)
        code =
            mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const ElfW(Ehdr) *header = (void *)file;
    ElfW(Shdr) *section = (void *)(file + header->e_shoff);
    while (!(section->sh_flags & SHF_EXECINSTR) || !section->sh_size)
        section++;
    memcpy(code, file + section->sh_offset, section->sh_size);
    __builtin___clear_cache(code, code + section->sh_size);
    section->sh_addr = (uintptr_t)code;
    entry = (struct entry){.file = file, .size = size};
    descriptor.first = descriptor.changed = &entry;
    return (routine *)code;
}

void retract(void)
{
    descriptor.first = NULL;
}
