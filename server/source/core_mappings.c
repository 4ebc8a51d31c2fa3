/* The program and its libraries, from a core's list of mapped files. That survives where the
 * dynamic linker's own list is overwritten or cut off, and its paths are absolute. */
#include "server/source/core.h"
#include "unwind/array.h"
#include "unwind/elf/writer.h"

#include <elf.h>
#include <string.h>

enum { PROGRAM_HEADER_LIMIT = 64 };

/* Mappings of one file that follow each other, from its first byte on. */
struct mapped_file {
    struct source_library library;
    uint64_t start, end;
    uint64_t extent; /* of its segments, by its headers; 0 if they are not in the core */
    size_t count;
    bool is_other; /* its first bytes are no ELF header for this processor */
    bool may_hold_code;
};

/* gcore writes no segment for code that it leaves out. */
static bool may_be_code(const struct core *core, uint64_t address)
{
    const struct core_segment *segment = core_segment_at(core, address);
    return !segment || segment->is_executable;
}

static struct mapped_file begin_file(struct core *core, const char *path, uint64_t start)
{
    const struct arch *arch = core->arch;
    struct mapped_file file = {.library = {.path = path, .bias = start}, .start = start};
    struct source_library *library = &file.library;
    uint8_t bytes[LARGEST_HEADER];
    if (!core_read(core, start, bytes, sizeof bytes))
        return file;
    struct core_header header = core_parse_header(bytes, arch->word_size, arch->big_endian);
    file.is_other = memcmp(bytes, ELFMAG, SELFMAG) != 0 || header.machine != arch->elf_machine;
    size_t size = elf_segment_size(arch);
    for (size_t i = 0; !file.is_other && i < header.segment_count && i < PROGRAM_HEADER_LIMIT &&
                       core_read(core, start + header.segments_at + i * size, bytes, size);
         i++) {
        struct core_program_header segment = core_parse_program_header(bytes, arch);
        if (segment.type == PT_LOAD && !file.extent)
            library->bias = arch_wrap(arch, start - (segment.address - segment.offset));
        if (segment.type == PT_LOAD)
            file.extent = arch_wrap(arch, segment.address + library->bias - start) + segment.size;
        if (segment.type == PT_DYNAMIC && file.extent)
            library->dynamic_address = arch_wrap(arch, segment.address + library->bias);
    }
    return file;
}

/* A file that is mapped in one piece is being read, not run. */
static bool add_file(struct core *core, const struct mapped_file *file, uint64_t entry,
                     struct error *error)
{
    if (entry >= file->start && entry < file->end) {
        core->executable = file->library.path;
        return true;
    }
    if (file->is_other || !file->may_hold_code || file->count < 2)
        return true;
    struct source_library *libraries = array_with_room(core->libraries, core->library_count,
                                                       &core->library_capacity, sizeof *libraries);
    if (!libraries)
        return error_no_memory(error);
    core->libraries = libraries;
    libraries[core->library_count++] = file->library;
    return true;
}

/* The kernel marks a file that has been removed or replaced. The same build may be back. */
static const char *take_path(struct core *core, struct cursor *paths)
{
    static const char mark[] = " (deleted)";
    char *path = (char *)core->mappings.bytes + paths->offset;
    size_t length = strlen(cursor_string(paths));
    if (length >= sizeof mark && strcmp(path + length - strlen(mark), mark) == 0)
        path[length - strlen(mark)] = '\0';
    return path;
}

bool core_list_files(struct core *core, struct error *error)
{
    size_t word = core->arch->word_size;
    uint64_t entry;
    if (!core->mappings.bytes ||
        source_read_auxv(&core->source, AT_ENTRY, &entry, error) != READ_OK)
        return true;
    struct cursor paths =
        cursor_over(core->mappings.bytes, core->mappings.size, core->arch->big_endian);
    uint64_t count = cursor_uint(&paths, word);
    cursor_skip(&paths, word); /* the unit of the offsets */
    struct cursor ranges = cursor_take(&paths, count > paths.end ? UINT64_MAX : count * 3 * word);
    struct mapped_file file = {0};
    for (uint64_t i = 0; i < count && !paths.failed; i++) {
        uint64_t start = cursor_uint(&ranges, word), end = cursor_uint(&ranges, word);
        bool is_at_start = cursor_uint(&ranges, word) == 0;
        const char *path = take_path(core, &paths);
        if (paths.failed)
            break;
        bool is_same = file.count && strcmp(path, file.library.path) == 0;
        /* All the segments of a small library may begin in its first page. */
        if (is_at_start && !(is_same && start - file.start < file.extent)) {
            if (!add_file(core, &file, entry, error))
                return false;
            file = begin_file(core, path, start);
        } else if (!is_same) {
            continue;
        }
        file.end = end;
        file.count++;
        file.may_hold_code |= may_be_code(core, start);
    }
    if (!paths.failed)
        return add_file(core, &file, entry, error);
    core_note_damage(core, "list of files");
    core->library_count = 0;
    return true;
}
