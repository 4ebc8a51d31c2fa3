#include "server/modules/match.h"

#include <string.h>

/* Some stubs show the breakpoints that they have planted. */
enum { WORD = 4, SAMPLE_COUNT = 4, BREAKPOINTS = 1 };

bool image_suits(const struct image *image, const struct arch *arch)
{
    const struct image_info *info = image_info(image);
    return info->machine == arch->elf_machine && info->word_size == arch->word_size &&
           info->big_endian == arch->big_endian;
}

enum reading window_read(struct stub *stub, uint64_t address, struct window *window,
                         struct error *error)
{
    window->address = arch_wrap(stub->arch, address - address % WORD);
    enum reading reading = stub_read(stub, window->address, window->bytes, WINDOW_SIZE, error);
    bool is_blank =
        reading == READ_OK && memcmp(window->bytes, window->bytes + WORD, WINDOW_SIZE - WORD) == 0;
    return is_blank ? READ_ABSENT : reading;
}

bool window_holds(const struct window *window, const uint8_t *code, uint64_t bias, bool big_endian,
                  unsigned patches)
{
    unsigned changed = 0, same = 0;
    for (size_t i = 0; i < WINDOW_SIZE && changed <= patches; i += WORD) {
        uint32_t found = (uint32_t)bytes_to_uint(window->bytes + i, WORD, big_endian);
        uint32_t linked = (uint32_t)bytes_to_uint(code + i, WORD, big_endian);
        same += found == linked;
        changed += found != linked && found != linked + (uint32_t)bias && linked != 0;
    }
    return changed <= patches && same >= WINDOW_SIZE / WORD / 2;
}

/* A loader may leave the note out, and then other bytes are no proof of another build. */
static bool compare_build_id(struct stub *stub, const struct image *image, uint64_t bias,
                             enum match *match, struct error *error)
{
    enum { OWNER = 4, LONGEST = 64 };
    struct span id = image_info(image)->build_id;
    uint8_t found[OWNER + LONGEST];
    size_t size = id.size < LONGEST ? id.size : LONGEST;
    enum reading reading = stub_read(stub, id.address + bias - OWNER, found, OWNER + size, error);
    if (reading == READ_OK && memcmp(found, "GNU", OWNER) == 0)
        *match = memcmp(found + OWNER, id.bytes, size) == 0 ? MATCH_SAME : MATCH_DIFFERENT;
    return reading != READ_FAILED;
}

/* The code of the segment with the entry point, or else of the first. One that can be written may
 * end in data, so there only functions count, and what lies before `known_code`. */
static struct span code_to_sample(const struct contents *contents, uint64_t known_code)
{
    const struct segment *segment = contents_segment_at(contents, contents->entry);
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

/* Any change shifts the code that follows it, so the samples lean towards the end. */
static bool compare_code(struct stub *stub, const struct target_module *module, struct image *image,
                         enum match *match, struct error *error)
{
    uint64_t bias = module->place.bias;
    const struct contents *contents = image_contents(image);
    if (has_writable_code(contents) && !image_prepare_in_pool(image, PART_SYMBOLS, error))
        return false;
    struct span code = code_to_sample(contents, arch_wrap(stub->arch, module->running_at - bias));
    if (code.size < WINDOW_SIZE + WORD)
        return true;
    size_t first = (size_t)(-code.address % WORD), last = code.size - WINDOW_SIZE;
    for (size_t i = 0; i < SAMPLE_COUNT && *match != MATCH_DIFFERENT; i++) {
        size_t offset = first + (last - first) * (SAMPLE_COUNT - i) / SAMPLE_COUNT / WORD * WORD;
        struct window window;
        enum reading reading = window_read(stub, code.address + offset + bias, &window, error);
        if (reading == READ_FAILED)
            return false;
        if (reading == READ_OK)
            *match = window_holds(&window, code.bytes + offset, bias, stub->arch->big_endian,
                                  BREAKPOINTS)
                         ? MATCH_SAME
                         : MATCH_DIFFERENT;
    }
    return true;
}

bool match_image(struct stub *stub, const struct target_module *module, struct image *image,
                 enum match *match, struct error *error)
{
    const struct image_info *info = image_info(image);
    uint64_t bias = module->place.bias;
    *match = MATCH_UNKNOWN;
    if (module->dynamic_address &&
        module->dynamic_address != arch_wrap(stub->arch, info->dynamic_address + bias)) {
        *match = MATCH_DIFFERENT;
        return true;
    }
    if (info->build_id_loaded && !compare_build_id(stub, image, bias, match, error))
        return false;
    return *match != MATCH_UNKNOWN || compare_code(stub, module, image, match, error);
}
