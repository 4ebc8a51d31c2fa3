#include "server/held/guest.h"

#include "arch/registry.h"
#include "server/base/path.h"
#include "server/source/core.h"
#include "unwind/elf/writer.h"

#include <elf.h>
#include <stdio.h>

enum {
    HOST_IS_BIG_ENDIAN = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__,
    PAGE = 4096,
    IMAGE_WORDS = 32,
    LOAD_ADDRESS_WORD = 1,
    FEWEST_AUXV_ENTRIES = 12,
    SIGINFO_SIZE = 128,
};

/* What QEMU's struct image_info tells, in the guest's addresses. */
struct image_facts {
    uint64_t start, auxv, auxv_size;
};

static const struct arch *arch_of_emulator(const char *emulator)
{
    char name[32];
    const char *suffix = path_base_name(emulator) + strlen("qemu-");
    snprintf(name, sizeof name, "%.*s", (int)strcspn(suffix, "-. "), suffix);
    return arch_by_name(name);
}

/* Its fields come and go, but only the vector's address is followed by such a size. */
static bool read_facts(const struct arch *arch, struct memory *memory, uint64_t image,
                       struct image_facts *facts)
{
    size_t word = arch->word_size;
    uint8_t bytes[IMAGE_WORDS * sizeof(uint64_t)];
    if (!memory_read(memory, image, bytes, IMAGE_WORDS * word))
        return false;
    facts->start = bytes_to_uint(bytes + LOAD_ADDRESS_WORD * word, word, HOST_IS_BIG_ENDIAN);
    for (size_t i = 0; i + 1 < IMAGE_WORDS; i++) {
        facts->auxv = bytes_to_uint(bytes + i * word, word, HOST_IS_BIG_ENDIAN);
        facts->auxv_size = bytes_to_uint(bytes + (i + 1) * word, word, HOST_IS_BIG_ENDIAN);
        if (facts->auxv >= PAGE && facts->auxv_size % (2 * word) == 0 &&
            facts->auxv_size >= word * 2 * FEWEST_AUXV_ENTRIES && facts->auxv_size <= AUXV_LIMIT)
            return true;
    }
    return false;
}

static bool starts_auxv(const struct arch *arch, const uint8_t *bytes, size_t size)
{
    struct cursor entries = cursor_over(bytes, size, arch->big_endian);
    uint64_t words[5];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = cursor_uint(&entries, arch->word_size);
    return words[0] == AT_PHDR && words[2] == AT_PHENT && words[3] == elf_segment_size(arch) &&
           words[4] == AT_PHNUM;
}

/* A dynamic linker that is run as a program moves the vector down, by the arguments that it took.
 * What some processors put before AT_PHDR tells only of their caches. */
static bool read_auxv(struct guest *guest, struct memory *memory, const struct image_facts *facts)
{
    enum { LARGEST_MOVE = 256 };
    uint8_t bytes[LARGEST_MOVE + AUXV_LIMIT];
    size_t size = LARGEST_MOVE + (size_t)facts->auxv_size;
    if (!memory_read(memory, guest->base + facts->auxv - LARGEST_MOVE, bytes, size))
        return false;
    for (size_t at = size; at > 0;) {
        at -= guest->arch->word_size;
        if (starts_auxv(guest->arch, bytes + at, size - at)) {
            guest->auxv_size = size - at < AUXV_LIMIT ? size - at : AUXV_LIMIT;
            memcpy(guest->auxv, bytes + at, guest->auxv_size);
            return true;
        }
    }
    return false;
}

static bool read_header(const struct guest *guest, struct memory *memory,
                        const struct image_facts *facts, uint8_t bytes[LARGEST_HEADER],
                        struct core_header *header)
{
    const struct arch *arch = guest->arch;
    if (!memory_read(memory, guest->base + facts->start, bytes, LARGEST_HEADER))
        return false;
    *header = core_parse_header(bytes, arch->word_size, arch->big_endian);
    return memcmp(bytes, ELFMAG, SELFMAG) == 0 && header->machine == arch->elf_machine;
}

/* A buffer's overflow may run up the whole stack. The entries that place the program follow from
 * its header, and its own list leads to the libraries. */
static bool rebuild_auxv(struct guest *guest, struct memory *memory,
                         const struct image_facts *facts)
{
    const struct arch *arch = guest->arch;
    size_t word = arch->word_size;
    uint8_t bytes[LARGEST_HEADER];
    struct core_header header;
    const struct mapping *stack = memory_mapping_at(memory, guest->base + facts->auxv);
    if (!stack || !stack->writable || !read_header(guest, memory, facts, bytes, &header))
        return false;
    uint64_t entry = bytes_to_uint(bytes + offsetof(Elf64_Ehdr, e_entry), word, arch->big_endian);
    const uint64_t words[] = {
        AT_PHDR,  facts->start + header.segments_at,
        AT_PHNUM, header.segment_count,
        AT_ENTRY, entry + (header.type == ET_DYN ? facts->start : 0),
        AT_NULL,  0,
    };
    for (size_t i = 0; i < COUNT_OF(words); i++)
        uint_to_bytes(guest->auxv + i * word, word, arch->big_endian, words[i]);
    guest->auxv_size = COUNT_OF(words) * word;
    return true;
}

/* The base is 0 where the host allows. Otherwise one of the mappings is the program's first. */
static bool find_base(struct guest *guest, struct memory *memory, const struct image_facts *facts,
                      bool (*fits)(struct guest *, struct memory *, const struct image_facts *))
{
    uint64_t first_page = facts->start - facts->start % PAGE;
    guest->base = 0;
    for (size_t i = 0; !fits(guest, memory, facts); i++) {
        while (i < memory->count && memory->mappings[i].start < first_page)
            i++;
        if (i == memory->count)
            return false;
        guest->base = memory->mappings[i].start - first_page;
    }
    return true;
}

/* By AT_PHDR, which a dynamic linker that is run as a program points to what it has loaded. */
static void find_path(struct guest *guest, const struct memory *memory)
{
    static const char deleted[] = " (deleted)";
    size_t word = guest->arch->word_size;
    uint64_t headers = bytes_to_uint(guest->auxv + word, word, guest->arch->big_endian);
    const struct mapping *mapping = memory_mapping_at(memory, guest->base + headers);
    if (!mapping || *mapping->name != '/')
        return;
    size_t length = strlen(mapping->name);
    if (length > strlen(deleted) && strcmp(mapping->name + length - strlen(deleted), deleted) == 0)
        length -= strlen(deleted);
    snprintf(guest->path, sizeof guest->path, "%.*s", (int)length, mapping->name);
}

bool guest_find(struct guest *guest, struct memory *memory, const struct cpu *cpu,
                const char *emulator, struct error *error)
{
    struct image_facts facts;
    const struct arch *arch = arch_of_emulator(emulator);
    *guest = (struct guest){.arch = arch};
    if (!arch)
        return error_set(error, ERROR_UNSUPPORTED, "%s is for an unknown processor", emulator);
    if (!read_facts(arch, memory, cpu->image, &facts) ||
        (!find_base(guest, memory, &facts, read_auxv) &&
         !find_base(guest, memory, &facts, rebuild_auxv)))
        return cpus_refuse(error, "the program");

    uint8_t bytes[LARGEST_HEADER];
    struct core_header header;
    if (read_header(guest, memory, &facts, bytes, &header)) {
        guest->elf_flags = header.flags;
        guest->arch = arch_by_elf(header.machine, header.flags, arch->word_size, arch->big_endian);
    }
    if (!guest->arch)
        guest->arch = arch;
    find_path(guest, memory);
    return true;
}

/* A queue is a flag and a siginfo. That has the host's byte order, and in QEMU 10 the guest's
 * once the signal is taken. Of the code, only the low half is the kernel's. */
static struct signal_info read_queue(const struct arch *arch, struct memory *memory,
                                     const struct cpu *cpu, uint64_t index)
{
    size_t word = arch->word_size;
    uint8_t bytes[3 * sizeof(uint64_t)];
    if (!memory_read(memory, cpu->signals + index * (word + SIGINFO_SIZE) + word, bytes,
                     sizeof bytes))
        return (struct signal_info){0};
    bool big_endian = bytes[0] == 0;
    uint64_t code =
        bytes_to_uint(bytes + (arch->signals->code_before_errno ? 4 : 8), 4, big_endian);
    return (struct signal_info){.number = bytes_to_uint(bytes, 4, big_endian),
                                .code = (int32_t)sign_extend(code, 16),
                                .address = bytes_to_uint(bytes + 8 + word, word, big_endian)};
}

bool guest_find_fault(const struct guest *guest, struct memory *memory, const struct cpu *cpu,
                      const char *name, struct signal_info *info)
{
    struct cause cause;
    *info = read_queue(guest->arch, memory, cpu, 0);
    /* The queues are never cleared. If that signal was ever sent, the fault may be an old one. */
    return signal_name(guest->arch->signals, info->number, &cause) &&
           strcmp(cause.name, name) == 0 &&
           read_queue(guest->arch, memory, cpu, info->number).number == 0;
}
