/* qemu-user's cores lack a module's code and its build id, so its data must tell another build. */
#include "server/modules/match.h"

#include <elf.h>

enum { DYNAMIC_ENTRY_LIMIT = 512, WORD_LIMIT = 8192 };

struct comparison {
    struct source *source;
    const struct contents *contents;
    uint64_t bias;
    struct error *error;
    bool failed;
};

static bool read_word(struct comparison *comparison, uint64_t in_file, uint64_t *word)
{
    struct source *source = comparison->source;
    uint64_t address = arch_wrap(source->arch, in_file + comparison->bias);
    enum reading reading = source_read_words(source, address, word, 1, comparison->error);
    comparison->failed |= reading == READ_FAILED;
    return reading == READ_OK;
}

/* Dynamic linkers relocate some words and leave others. */
static bool agrees(const struct comparison *comparison, uint64_t own, uint64_t found)
{
    return found == own || found == arch_wrap(comparison->source->arch, own + comparison->bias);
}

/* Its entries tell the sizes of most parts of a file. */
static bool dynamic_section_differs(struct comparison *comparison, const struct image_info *info)
{
    const struct arch *arch = comparison->source->arch;
    struct span held = contents_bytes_at(comparison->contents, info->dynamic_address);
    struct cursor entries = cursor_over(held.bytes, held.size, arch->big_endian);
    for (size_t i = 0; info->dynamic_size && i < DYNAMIC_ENTRY_LIMIT; i++) {
        uint64_t at = info->dynamic_address + entries.offset, found_tag, found;
        uint64_t tag = cursor_uint(&entries, arch->word_size);
        uint64_t value = cursor_uint(&entries, arch->word_size);
        if (tag == DT_NULL || !read_word(comparison, at, &found_tag) ||
            !read_word(comparison, at + arch->word_size, &found))
            break;
        bool may_change = tag == DT_DEBUG || tag >= DT_LOPROC;
        if (found_tag != tag || (!may_change && !agrees(comparison, value, found)))
            return true;
    }
    return false;
}

static bool is_code(const struct comparison *comparison, uint64_t in_file)
{
    const struct segment *segment = contents_segment_at(comparison->contents, in_file);
    return segment && segment->executable && !segment->writable;
}

/* Another build moves most of what its data points to. A program changes few of those pointers, and
 * a dynamic linker mostly makes them lead to other modules. */
static bool pointers_differ(struct comparison *comparison, const struct segment *segment)
{
    enum { FEW = 16, SMALL_NUMBER = 4096 };
    const struct arch *arch = comparison->source->arch;
    struct cursor words = cursor_over(segment->bytes.bytes, segment->bytes.size, arch->big_endian);
    size_t same = 0, moved = 0;
    cursor_skip(&words, -segment->bytes.address % arch->word_size);
    for (size_t i = 0; i < WORD_LIMIT && cursor_left(&words) && !comparison->failed; i++) {
        uint64_t at = segment->bytes.address + words.offset, found;
        uint64_t own = cursor_uint(&words, arch->word_size);
        if (own < SMALL_NUMBER || !is_code(comparison, own) || !read_word(comparison, at, &found))
            continue;
        if (agrees(comparison, own, found))
            same++;
        else
            moved += is_code(comparison, arch_wrap(arch, found - comparison->bias));
    }
    return moved > FEW && moved > same;
}

bool match_data(struct source *source, const struct target_module *module,
                const struct image *image, enum match *match, struct error *error)
{
    const struct contents *contents = image_contents(image);
    const struct image_info *info = image_info(image);
    struct comparison comparison = {source, contents, module->place.bias, error, false};
    bool differs = dynamic_section_differs(&comparison, info);
    /* Where symbols are bound at run time, too many pointers move within one build. */
    for (size_t i = 0; !differs && !info->dynamic_size && i < contents->segment_count; i++)
        differs =
            contents->segments[i].writable && pointers_differ(&comparison, &contents->segments[i]);
    if (differs)
        *match = MATCH_DIFFERENT;
    return !comparison.failed;
}
