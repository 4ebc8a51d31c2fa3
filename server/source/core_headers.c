/* A core's ELF header and segments. */
#include "arch/registry.h"
#include "server/base/warnings.h"
#include "server/source/core.h"
#include "unwind/array.h"
#include "unwind/elf/writer.h"

#include <elf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { SEGMENT_LIMIT = 1 << 22, NOTES_BUDGET = 1 << 30 };

struct core_header core_parse_header(const uint8_t *bytes, uint8_t word_size, bool big_endian)
{
    struct cursor fields = cursor_over(bytes, LARGEST_HEADER, big_endian);
    struct core_header header;
    cursor_skip(&fields, EI_NIDENT);
    header.type = cursor_u16(&fields);
    header.machine = cursor_u16(&fields);
    cursor_skip(&fields, sizeof(Elf32_Word) + word_size); /* the version and the entry point */
    header.segments_at = cursor_uint(&fields, word_size);
    header.sections_at = cursor_uint(&fields, word_size);
    header.flags = cursor_u32(&fields);
    cursor_u16(&fields); /* its own size */
    header.segment_size = cursor_u16(&fields);
    header.segment_count = cursor_u16(&fields);
    return header;
}

struct core_program_header core_parse_program_header(const uint8_t *bytes, const struct arch *arch)
{
    struct cursor fields = cursor_over(bytes, elf_segment_size(arch), arch->big_endian);
    struct core_program_header header = {.type = cursor_u32(&fields)};
    if (arch->word_size == 8)
        header.flags = cursor_u32(&fields);
    header.offset = cursor_uint(&fields, arch->word_size);
    header.address = cursor_uint(&fields, arch->word_size);
    header.physical = cursor_uint(&fields, arch->word_size);
    header.file_size = cursor_uint(&fields, arch->word_size);
    header.size = cursor_uint(&fields, arch->word_size);
    if (arch->word_size == 4)
        header.flags = cursor_u32(&fields);
    return header;
}

static bool refuse(const struct core *core, const char *what, struct error *error)
{
    return error_set(error, ERROR_BAD_FILE,
                     "%s is %s; the core or the stub's endpoint comes before the ELF files",
                     core->source.name, what);
}

static bool read_header(struct core *core, struct core_header *header, struct error *error)
{
    const char *name = core->source.name;
    uint8_t bytes[LARGEST_HEADER] = {0};
    size_t size = core->file.size < sizeof bytes ? (size_t)core->file.size : sizeof bytes;
    if (!core_file_read(&core->file, 0, bytes, size) ||
        memcmp(bytes, ELFMAG, size < SELFMAG ? size : SELFMAG) != 0)
        return refuse(core, "not a core file, a socket or a serial port", error);
    if (size < sizeof bytes)
        return error_set(error, ERROR_BAD_FILE,
                         "%s is %s; check 'ulimit -c' and the free space where it was written",
                         name, size ? "cut short within its header" : "empty");
    uint8_t word_size = bytes[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    bool big_endian = bytes[EI_DATA] == ELFDATA2MSB;
    *header = core_parse_header(bytes, word_size, big_endian);
    if (header->type == ET_EXEC || header->type == ET_DYN)
        return refuse(core, "a program or a library, not a core file", error);
    if (header->type != ET_CORE)
        return refuse(core, "an ELF file, but not a core file", error);
    core->arch = arch_by_elf(header->machine, header->flags, word_size, big_endian);
    if (!core->arch)
        return error_set(error, ERROR_UNSUPPORTED,
                         "%s is the core of a processor that farstack does not know (%s); use GDB",
                         name, arch_describe_unknown(header->machine, word_size).text);
    /* Most writers leave the flags out, and then they choose no variant. */
    if (header->flags == 0)
        core->arch = arch_by_name(core->arch->name);
    core->source.arch = core->arch;
    if (header->segment_size != elf_segment_size(core->arch))
        core_note_damage(core, "ELF header");
    return true;
}

/* A number that does not fit the header is in the first section's. That comes last in the file, so
 * without it the headers are taken to end where the first segment's bytes begin. */
static uint64_t count_segments(struct core *core, const struct core_header *header)
{
    const struct arch *arch = core->arch;
    size_t size = elf_segment_size(arch);
    size_t at =
        arch->word_size == 8 ? offsetof(Elf64_Shdr, sh_info) : offsetof(Elf32_Shdr, sh_info);
    uint8_t bytes[LARGEST_PROGRAM_HEADER];
    if (header->segment_count != PN_XNUM)
        return header->segment_count;
    if (header->sections_at && core_file_read(&core->file, header->sections_at + at, bytes, 4))
        return bytes_to_uint(bytes, 4, arch->big_endian);
    if (!core_file_read(&core->file, header->segments_at, bytes, size))
        return 0;
    return (core_parse_program_header(bytes, arch).offset - header->segments_at) / size;
}

static uint64_t bytes_held(const struct core *core, const struct core_program_header *header)
{
    uint64_t left = header->offset < core->file.size ? core->file.size - header->offset : 0;
    return header->file_size < left ? header->file_size : left;
}

static bool add_segment(struct core *core, const struct core_program_header *header,
                        struct error *error)
{
    uint64_t last = header->address + header->size - 1;
    if (header->file_size > header->size || last < header->address ||
        last != arch_wrap(core->arch, last)) {
        if (header->size || header->file_size)
            core_note_damage(core, "list of segments");
        return true;
    }
    struct core_segment *segments = array_with_room(core->segments, core->segment_count,
                                                    &core->segment_capacity, sizeof *segments);
    if (!segments)
        return error_no_memory(error);
    core->segments = segments;
    if (header->size)
        segments[core->segment_count++] =
            (struct core_segment){header->address,          header->size,         header->offset,
                                  bytes_held(core, header), header->flags & PF_X, header->physical};
    return true;
}

static int by_address(const void *left, const void *right)
{
    const struct core_segment *one = left, *other = right;
    if (one->address != other->address)
        return one->address < other->address ? -1 : 1;
    return (one->held < other->held) - (one->held > other->held);
}

/* gcore may write a file's sections as well as the memory around them. */
static void sort_segments(struct core *core)
{
    if (core->segment_count == 0)
        return;
    qsort(core->segments, core->segment_count, sizeof *core->segments, by_address);
    size_t kept = 1;
    for (size_t i = 1; i < core->segment_count; i++) {
        const struct core_segment *before = &core->segments[kept - 1], *next = &core->segments[i];
        uint64_t offset = next->address - before->address;
        if (offset >= before->held || next->held > before->held - offset)
            core->segments[kept++] = *next;
    }
    core->segment_count = kept;
}

static bool tell_of_cut(struct core *core, struct error *error)
{
    if (core->thread_count == 0 && core->own_note_count == 0)
        return error_set(error, ERROR_BAD_FILE,
                         "%s is cut short at %" PRIu64 " bytes, before any thread's registers; "
                         "check 'ulimit -c' and the free space where it was written",
                         core->source.name, core->file.size);
    warn(&core->source.lasting_warnings, "badFile",
         "%s is cut short at %" PRIu64 " bytes, so stacks may end early; check 'ulimit -c' and the "
         "free space where it was written",
         core->source.name, core->file.size);
    return true;
}

bool core_read_headers(struct core *core, struct error *error)
{
    struct core_header header = {0};
    if (!read_header(core, &header, error))
        return false;
    uint64_t count = count_segments(core, &header), budget = NOTES_BUDGET;
    size_t size = elf_segment_size(core->arch);
    bool is_cut = false;
    if (count > SEGMENT_LIMIT)
        core_note_damage(core, "ELF header");
    for (uint64_t i = 0; i < count && i < SEGMENT_LIMIT; i++) {
        uint8_t bytes[LARGEST_PROGRAM_HEADER];
        if (!core_file_read(&core->file, header.segments_at + i * size, bytes, size)) {
            is_cut = true;
            break;
        }
        struct core_program_header segment = core_parse_program_header(bytes, core->arch);
        if ((segment.type == PT_LOAD && !add_segment(core, &segment, error)) ||
            (segment.type == PT_NOTE &&
             !core_read_notes(core, segment.offset, segment.file_size, &budget, error)))
            return false;
        is_cut |= bytes_held(core, &segment) < segment.file_size;
    }
    sort_segments(core);
    return !is_cut || tell_of_cut(core, error);
}
