#include "server/modules/match.h"

#include <string.h>

/* A sample may hold a checksum that was put in after linking. */
enum { WORD = 4, SAMPLE_COUNT = 4, SAMPLE_SIZE = 128, STAMPS = 1, PAGE = 4096 };
enum { IMAGE_ALIGNMENT = 128 };

bool image_suits(const struct image *image, const struct arch *arch)
{
    const struct image_info *info = image_info(image);
    return info->machine == arch->elf_machine && info->word_size == arch->word_size &&
           info->big_endian == arch->big_endian;
}

bool bytes_are_blank(const uint8_t *bytes, size_t size)
{
    size_t period = size > 4 * WORD ? WORD : 1;
    return memcmp(bytes, bytes + period, size - period) == 0;
}

bool match_piece_at(const struct source *source, const struct target_module *module,
                    struct image *image, uint64_t address, struct piece *piece, struct error *error)
{
    *piece = (struct piece){0};
    if (source->traits.is_process && image_info(image)->relocates_code)
        return true;
    if (!image_prepare_in_pool(image, PART_SYMBOLS, error))
        return false;
    *piece = piece_at(image, module_address_in_file(module, image, address));
    /* Some processors' PLT is code that the dynamic linker writes. */
    if (piece->code.size && !piece->is_function && source->traits.is_process &&
        contents_segment_at(image_contents(image), piece->code.address)->writable)
        piece->code.size = 0;
    return true;
}

enum reading match_piece(struct source *source, const struct target_module *module,
                         const struct image *image, struct piece piece, size_t *count,
                         struct error *error)
{
    uint8_t found[PIECE_LIMIT];
    uint64_t bias = module->place.bias,
             address = arch_wrap(source->arch, piece.code.address + bias);
    size_t size = piece.code.size;
    enum reading reading = size ? source_read(source, address, found, size, error) : READ_ABSENT;
    if (reading == READ_OK)
        *count = bytes_are_blank(found, size) && memcmp(found, piece.code.bytes, size) != 0
                     ? BLANK
                     : piece_differences(image, source->arch, piece, found, bias);
    return reading;
}

bool match_is_other_code(struct piece piece, size_t count)
{
    return count != BLANK && count > 1 && count > piece_words(piece) / (piece.is_function ? 4 : 2);
}

/* A loader may leave the note out, and then other bytes are no proof of another build. */
static bool compare_build_id(struct source *source, const struct image *image, uint64_t bias,
                             enum match *match, struct error *error)
{
    enum { OWNER = 4, LONGEST = 64 };
    struct span id = image_info(image)->build_id;
    uint8_t found[OWNER + LONGEST];
    size_t size = id.size < LONGEST ? id.size : LONGEST;
    enum reading reading =
        source_read(source, id.address + bias - OWNER, found, OWNER + size, error);
    if (reading == READ_OK && memcmp(found, "GNU", OWNER) == 0)
        *match = memcmp(found + OWNER, id.bytes, size) == 0 ? MATCH_SAME : MATCH_DIFFERENT;
    return reading != READ_FAILED;
}

/* The code of the segment at `preferred`, or else of the first. One that can be written may
 * end in data, so there only functions count, and what lies before `known_code`. */
static struct span code_to_sample(const struct contents *contents, uint64_t preferred,
                                  uint64_t known_code)
{
    const struct segment *segment = contents_segment_at(contents, preferred);
    for (size_t i = 0; (!segment || !segment->executable) && i < contents->segment_count; i++)
        segment = &contents->segments[i];
    if (!segment || !segment->executable)
        return (struct span){0};
    struct span code = segment->bytes;
    if (!segment->writable)
        return code;
    uint64_t size = known_code - code.address < code.size ? known_code - code.address : 0;
    for (size_t i = 0; i < contents->symbol_count; i++) {
        uint64_t end = contents->symbols[i].address + contents->symbols[i].size - code.address;
        if (contents->symbols[i].sized && end <= code.size && end > size)
            size = end;
    }
    code.size = size < code.size ? (size_t)size : code.size;
    return code;
}

static bool has_writable_code(const struct contents *contents)
{
    for (size_t i = 0; i < contents->segment_count; i++) {
        if (contents->segments[i].executable && contents->segments[i].writable)
            return true;
    }
    return false;
}

/* With `is_strict`, even a few differences refute the file. Without, nothing confirms it. */
static bool compare_piece(struct source *source, const struct target_module *module,
                          const struct image *image, struct piece piece, bool is_strict,
                          enum match *match, struct error *error)
{
    size_t count;
    enum reading reading = *match == MATCH_DIFFERENT
                               ? READ_ABSENT
                               : match_piece(source, module, image, piece, &count, error);
    if (reading != READ_OK || count == BLANK)
        return reading != READ_FAILED;
    if (is_strict ? count > STAMPS : match_is_other_code(piece, count))
        *match = MATCH_DIFFERENT;
    else if (is_strict && !bytes_are_blank(piece.code.bytes, piece.code.size))
        *match = MATCH_SAME;
    return true;
}

static struct piece sample_at(const struct image *image, struct span code, size_t offset)
{
    size_t size = code.size - offset < SAMPLE_SIZE ? code.size - offset : SAMPLE_SIZE;
    return piece_of(image,
                    (struct span){size ? code.bytes + offset : NULL, size, code.address + offset});
}

/* A change that shifts the code behind it looks like a move, but leaves the beginning where it was.
 * A move by whole pages is no such shift, and may have left start-up code behind. */
static bool compare_beginning(struct source *source, const struct target_module *module,
                              const struct image *image, enum match *match, struct error *error)
{
    struct piece piece = sample_at(image, image_info(image)->first_code, 0);
    size_t count;
    if (*match != MATCH_SAME || piece.code.size == 0)
        return true;
    enum reading reading = match_piece(source, module, image, piece, &count, error);
    if (reading == READ_ABSENT && source->traits.is_excerpt)
        return true;
    bool is_seen = reading == READ_OK && count != BLANK;
    /* A short vector table may be all that has stayed, and no loader picks so odd a place. */
    size_t stamps = module->place.bias % IMAGE_ALIGNMENT == 0 ? STAMPS : 0;
    if (module->place.bias % PAGE == 0 ? is_seen && match_is_other_code(piece, count)
                                       : !is_seen || count > stamps)
        *match = MATCH_DIFFERENT;
    return reading != READ_FAILED;
}

/* Any change shifts the code that follows it, so the samples lean towards the end. */
static bool compare_code(struct source *source, const struct target_module *module,
                         struct image *image, enum match *match, struct error *error)
{
    uint64_t bias = module->place.bias;
    const struct contents *contents = image_contents(image);
    const struct image_info *info = image_info(image);
    if (has_writable_code(contents) && !image_prepare_in_pool(image, PART_SYMBOLS, error))
        return false;
    uint64_t running_at = module_address_in_file(module, image, module->running_at);
    struct span code =
        code_to_sample(contents, module->is_mirror ? running_at : contents->entry, running_at);
    /* A segment may begin with the file's headers, which `load` and objcopy leave out. */
    uint64_t lead_in = info->first_code.address - code.address;
    size_t first = !source->traits.is_process && lead_in < code.size ? (size_t)lead_in : 0;
    first += (size_t)(-(code.address + first) % WORD);
    size_t room = code.size > first + SAMPLE_SIZE ? code.size - first - SAMPLE_SIZE : 0;
    bool is_strict = !source->traits.is_process || !info->relocates_code;
    struct piece samples[SAMPLE_COUNT];
    size_t count = first < code.size ? SAMPLE_COUNT : 0;
    for (size_t i = 0; i < count; i++) {
        samples[i] =
            sample_at(image, code, first + room * (SAMPLE_COUNT - i) / SAMPLE_COUNT / WORD * WORD);
        uint64_t start = arch_wrap(source->arch, samples[i].code.address + bias);
        /* On a board, the first sample's verdict may spare a wrong place the other reads. */
        if (source->traits.batches_reads && source->traits.is_process)
            source_anticipate_memory(
                source, (struct address_range){start, start + samples[i].code.size}, MEMORY_OTHER);
    }
    for (size_t i = 0; i < count; i++) {
        if (!compare_piece(source, module, image, samples[i], is_strict, match, error))
            return false;
    }
    uint64_t near = running_at - running_at % SAMPLE_SIZE - code.address;
    near = near > running_at - code.address ? 0 : near;
    if (*match == MATCH_UNKNOWN && source->traits.is_excerpt && module->running_at &&
        running_at - code.address < code.size &&
        !compare_piece(source, module, image, sample_at(image, code, (size_t)near), is_strict,
                       match, error))
        return false;
    if (module->given && bias != 0 && !module->is_mirror &&
        !compare_beginning(source, module, image, match, error))
        return false;
    struct piece suspect;
    return !module->replacements ||
           (match_piece_at(source, module, image, module->suspect, &suspect, error) &&
            compare_piece(source, module, image, suspect, false, match, error));
}

static bool is_known_as_other_build(struct source *source, const struct target_module *module,
                                    const struct image_info *info)
{
    uint64_t start = arch_wrap(source->arch, info->start + module->place.bias);
    return source->methods->had_other_build && info->build_id.size &&
           source->methods->had_other_build(source, start, info->build_id);
}

bool match_image(struct source *source, struct target_module *module, struct image *image,
                 enum match *match, struct error *error)
{
    const struct image_info *info = image_info(image);
    uint64_t bias = module->place.bias;
    *match = MATCH_UNKNOWN;
    if ((module->entry_address && (info->movable ? bias % PAGE : bias) != 0) ||
        (module->dynamic_address &&
         module->dynamic_address != arch_wrap(source->arch, info->dynamic_address + bias)) ||
        is_known_as_other_build(source, module, info)) {
        *match = MATCH_DIFFERENT;
        return true;
    }
    if (info->build_id_loaded && !module->is_mirror &&
        !compare_build_id(source, image, bias, match, error))
        return false;
    module->is_identified = *match == MATCH_SAME || !info->path;
    if (*match == MATCH_UNKNOWN && !compare_code(source, module, image, match, error))
        return false;
    return *match != MATCH_UNKNOWN || !source->traits.is_process ||
           !source->methods->lost_code_at || match_data(source, module, image, match, error);
}
