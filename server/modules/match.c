#include "server/modules/match.h"

#include <string.h>

enum { SAMPLE_SIZE = 64, SAMPLE_COUNT = 4 };

bool image_suits(const struct image *image, const struct arch *arch)
{
    const struct image_info *info = image_info(image);
    return info->machine == arch->elf_machine && info->word_size == arch->word_size &&
           info->big_endian == arch->big_endian;
}

static bool compare(struct stub *stub, struct span expected, uint64_t bias, enum match *match,
                    struct error *error)
{
    uint8_t found[SAMPLE_SIZE];
    size_t size = expected.size < sizeof found ? expected.size : sizeof found;
    enum reading reading = stub_read(stub, expected.address + bias, found, size, error);
    if (reading == READ_OK)
        *match = memcmp(found, expected.bytes, size) == 0 ? MATCH_SAME : MATCH_DIFFERENT;
    return reading != READ_FAILED;
}

/* Any change shifts the code that follows it, so the samples lean towards the end. */
static bool compare_code(struct stub *stub, const struct contents *contents, uint64_t bias,
                         enum match *match, struct error *error)
{
    const struct segment *segment = contents_segment_at(contents, contents->entry);
    for (size_t i = 0; !segment && i < contents->segment_count; i++)
        segment = contents->segments[i].executable ? &contents->segments[i] : NULL;
    if (!segment || segment->writable || segment->bytes.size < SAMPLE_SIZE)
        return true;
    size_t last = segment->bytes.size - SAMPLE_SIZE;
    for (size_t i = 0; i < SAMPLE_COUNT && *match != MATCH_DIFFERENT; i++) {
        uint64_t address = segment->bytes.address + last - last / SAMPLE_COUNT * i;
        if (!compare(stub, contents_bytes_at(contents, address), bias, match, error))
            return false;
    }
    return true;
}

bool match_image(struct stub *stub, const struct target_module *module, const struct image *image,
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
    if (info->build_id_loaded)
        return compare(stub, info->build_id, bias, match, error);
    return compare_code(stub, image_contents(image), bias, match, error);
}
