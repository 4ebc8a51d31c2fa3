#include "server/modules/relocation.h"

#include "server/loop/pool.h"

/* A kernel rewrites some of its instructions at boot. */
enum { PATCHES = 10 };
/* Code that is larger is a kernel's, which moves by whole pages. */
enum { PAGE = 4 << 10, LARGEST_UNALIGNED = 4 << 20 };

struct search {
    struct image *image;
    const struct window *window;
    struct relocations *found;
};

static void search_code(struct search *search, struct span code, uint64_t step)
{
    struct relocations *found = search->found;
    bool big_endian = image_info(search->image)->big_endian;
    for (uint64_t offset = (search->window->address - code.address) % step;
         offset + WINDOW_SIZE <= code.size && found->count < RELOCATION_LIMIT; offset += step) {
        uint64_t bias = search->window->address - (code.address + offset);
        if (bias != 0 &&
            window_holds(search->window, code.bytes + offset, bias, big_endian, PATCHES))
            found->biases[found->count++] = bias;
    }
}

/* Images move by round amounts as a rule, which spares reading most of a large file. */
static void search_image(void *argument)
{
    static const uint64_t steps[] = {64 << 10, PAGE, 4};
    struct search *search = argument;
    const struct contents *contents = image_contents(search->image);
    for (size_t i = 0; i < sizeof steps / sizeof *steps && search->found->count == 0; i++) {
        for (size_t j = 0; j < contents->segment_count; j++) {
            const struct segment *segment = &contents->segments[j];
            if (segment->executable &&
                (steps[i] >= PAGE || segment->bytes.size <= LARGEST_UNALIGNED))
                search_code(search, segment->bytes, steps[i]);
        }
    }
}

void relocations_find(struct image *image, const struct window *window, struct relocations *found)
{
    found->count = 0;
    pool_run(search_image, &(struct search){image, window, found});
}
