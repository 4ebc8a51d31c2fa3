#include "server/os/relocation.h"

#include "server/loop/pool.h"
#include "server/modules/match.h"

/* A kernel rewrites some of its instructions at boot. */
enum { WORD = 4, PATCHES = 10 };
/* Code that is larger is a kernel's, which moves by whole pages. */
enum { PAGE = 4 << 10, LARGEST_UNALIGNED = 4 << 20 };

struct search {
    struct image *image;
    const struct snippet *snippet;
    enum move_kind kind;
    struct relocations *found;
};

enum reading snippet_read(struct source *source, uint64_t address, struct snippet *snippet,
                          struct error *error)
{
    snippet->address = arch_wrap(source->arch, address - address % WORD);
    enum reading reading =
        source_read(source, snippet->address, snippet->bytes, SNIPPET_SIZE, error);
    return reading == READ_OK && bytes_are_blank(snippet->bytes, SNIPPET_SIZE) ? READ_ABSENT
                                                                               : reading;
}

/* Compares as much of the snippet as lies in `code`. It is quick and rough, for finding candidates.
 */
static bool snippet_holds(const struct search *search, struct span code, uint64_t bias)
{
    bool big_endian = image_info(search->image)->big_endian;
    uint64_t start = search->snippet->address - bias - code.address;
    unsigned compared = 0, changed = 0, same = 0;
    for (size_t i = 0; i < SNIPPET_SIZE && changed <= PATCHES; i += WORD) {
        if (start + i > code.size - WORD)
            continue;
        uint32_t found = (uint32_t)bytes_to_uint(search->snippet->bytes + i, WORD, big_endian);
        uint32_t linked = (uint32_t)bytes_to_uint(code.bytes + (start + i), WORD, big_endian);
        compared++;
        same += found == linked;
        changed += found != linked && found != linked + (uint32_t)bias && linked != 0;
    }
    return changed <= PATCHES && same > 0 && 2 * same >= compared;
}

/* With a round step there are few places, so one will do where the snippet juts out of the code. */
static void search_code(struct search *search, struct span code, uint64_t step)
{
    struct relocations *found = search->found;
    uint64_t jut = step >= PAGE ? SNIPPET_SIZE - WORD : 0;
    for (uint64_t offset = (search->snippet->address - code.address + jut) % step;
         offset + SNIPPET_SIZE <= code.size + 2 * jut && found->count < RELOCATION_LIMIT;
         offset += step) {
        uint64_t bias = search->snippet->address - (code.address + offset - jut);
        if ((bias != 0 || search->kind == MOVE_MIRROR) && snippet_holds(search, code, bias))
            found->biases[found->count++] = bias;
    }
}

static bool is_possible_step(enum move_kind kind, uint64_t step, size_t code_size)
{
    if (kind == MOVE_MIRROR)
        return step > PAGE || (step == PAGE && code_size <= LARGEST_UNALIGNED);
    return step >= PAGE || code_size <= LARGEST_UNALIGNED;
}

/* Images move by round amounts as a rule, which spares reading most of a large file. */
static void search_image(void *argument)
{
    static const uint64_t steps[] = {64 << 10, PAGE, WORD};
    struct search *search = argument;
    const struct contents *contents = image_contents(search->image);
    for (size_t i = 0; i < sizeof steps / sizeof *steps && search->found->count == 0; i++) {
        for (size_t j = 0; j < contents->segment_count; j++) {
            struct span code = contents->segments[j].bytes;
            if (contents->segments[j].executable && code.size >= WORD &&
                is_possible_step(search->kind, steps[i], code.size))
                search_code(search, code, steps[i]);
        }
    }
}

void relocations_find(struct image *image, const struct snippet *snippet, enum move_kind kind,
                      struct relocations *found)
{
    found->count = 0;
    pool_run(search_image, &(struct search){image, snippet, kind, found});
}
