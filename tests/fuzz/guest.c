/* The readers of a Linux guest's memory. A guest is too large to be the input, which is a list of
 * changes to a snapshot of one. Most hit pointers, since those lead the readers on. */
#include "tests/fuzz/support/look.h"
#include "tests/fuzz/support/subjects.h"

#include <string.h>

enum { SIZE_LIMIT = 16 << 20, WORD = 4 };
enum change { COPY_POINTER, MOVE_POINTER, SET_POINTER, SET_NEIGHBOUR, SET_ANY };

static const uint8_t *original;
static uint8_t changed[SIZE_LIMIT];
static uint32_t pointers[SIZE_LIMIT / WORD]; /* their offsets */
static size_t file_size, pointer_count, threads_found;

static uint64_t word_at(size_t offset)
{
    return bytes_to_uint(original + offset, WORD, false);
}

/* Structs have zeros among their pointers. Code and kallsyms have none, and damage to those would
 * end most runs early. */
static void list_pointers(void)
{
    enum { LOWEST_TOP = 0xb, ZERO_WITHIN = 8 };
    for (size_t at = 0; at + ZERO_WITHIN * (size_t)WORD <= file_size; at += WORD) {
        bool is_near_zero = false;
        for (size_t i = 1; i < ZERO_WITHIN; i++)
            is_near_zero |= word_at(at + i * WORD) == 0;
        if (is_near_zero && word_at(at) >> 28 >= LOWEST_TOP && word_at(at) % WORD == 0)
            pointers[pointer_count++] = (uint32_t)at;
    }
    require(pointer_count > 0);
}

static void load(void)
{
    struct span saved = subject_of("guest", 0)->core.bytes;
    require(saved.size <= SIZE_LIMIT);
    original = saved.bytes;
    file_size = saved.size;
    list_pointers();
}

static void change(struct cursor *input)
{
    uint8_t form = cursor_u8(input);
    enum change kind = form == UINT8_MAX ? SET_ANY : form % SET_ANY;
    uint32_t choice = cursor_u32(input), value = cursor_u32(input);
    size_t at = kind == SET_ANY ? choice % (file_size - WORD) : pointers[choice % pointer_count];
    if (kind == COPY_POINTER)
        value = (uint32_t)word_at(pointers[value % pointer_count]);
    else if (kind == MOVE_POINTER)
        value = (uint32_t)(word_at(at) + (uint64_t)sign_extend(value, 8));
    uint_to_bytes(changed + at + (kind == SET_NEIGHBOUR ? WORD : 0), WORD, false, value);
}

static void look(const char *path, struct span input)
{
    (void)input;
    struct backtrace_options options = {.max_frames = 64, .tasks = TASKS_ALL};
    threads_found = look_at_file(path, NULL, options);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    enum { FEWEST_TASKS = 20 };
    if (file_size == 0) {
        load();
        try_as_file((struct span){original, file_size, 0}, look);
        require(threads_found >= FEWEST_TASKS);
    }
    memcpy(changed, original, file_size);
    for (struct cursor input = cursor_over(bytes, size, false); cursor_left(&input);)
        change(&input);
    try_as_file((struct span){changed, file_size, 0}, look);
    return 0;
}
