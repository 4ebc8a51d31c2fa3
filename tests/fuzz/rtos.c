/* The readers of an RTOS's tasks, and the running of its switch code.
 *
 * Input: the number of a subject; whether to show locals; changes, each a kind, a place and a
 * value, to the memory in its snapshot or to its firmware's file. */
#include "server/source/core.h"
#include "tests/fuzz/support/look.h"
#include "tests/fuzz/support/subjects.h"

#include <stdlib.h>
#include <string.h>

enum { FEWEST_TASKS = 6, FILL = 0x55, LONGEST_FILL = 128, WORD_LIMIT = 1 << 13 };
enum change { COPY, MOVE, SET, SET_SMALL, POINT_AT, FILL_FROM, CHANGE_FIRMWARE, CHANGE_KINDS };

/* The words worth changing: not the fill of unused stacks, which is most of the memory. */
static struct words {
    const struct subject *subject;
    struct word {
        size_t offset;
        uint64_t address;
    } items[WORD_LIMIT];
    size_t count, size;
} known[SUBJECT_LIMIT];

struct trial {
    struct words *words;
    struct cursor input;
};

static bool is_fill(const uint8_t *bytes, size_t size)
{
    return *bytes != 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static size_t look(const char *path, const char *elf, bool locals)
{
    struct backtrace_options options = {.max_frames = 32, .tasks = TASKS_ALL, .locals = locals};
    return look_at_file(path, elf, options);
}

static void list_words(void *argument)
{
    struct words *words = argument;
    const struct subject *subject = words->subject;
    struct error error;
    struct core *core = core_open(subject->core.path, &error);
    require(core);
    size_t size = words->size = core->arch->word_size;
    for (size_t i = 0; i < core->segment_count; i++) {
        const struct core_segment *segment = &core->segments[i];
        for (uint64_t at = -segment->address % size; at + size <= segment->held; at += size) {
            require(words->count < WORD_LIMIT);
            if (!is_fill(subject->core.bytes.bytes + segment->offset + at, size))
                words->items[words->count++] =
                    (struct word){segment->offset + at, segment->address + at};
        }
    }
    source_free(&core->source);
    require(words->count > 0 && look(subject->core.path, subject->elf.path, false) >= FEWEST_TASKS);
}

static void change_memory(const struct words *words, uint8_t *file, enum change kind,
                          uint32_t place, uint32_t given)
{
    const struct span original = words->subject->core.bytes;
    const struct word *other = &words->items[given % words->count];
    size_t at = words->items[place % words->count].offset;
    uint64_t value = given;
    if (kind == COPY)
        value = bytes_to_uint(original.bytes + other->offset, words->size, false);
    else if (kind == MOVE)
        value = bytes_to_uint(file + at, words->size, false) + (uint64_t)sign_extend(given, 8);
    else if (kind == SET_SMALL)
        value = (uint64_t)sign_extend(given, 4);
    else if (kind == POINT_AT)
        value = other->address;
    if (kind != FILL_FROM)
        uint_to_bytes(file + at, words->size, false, value);
    else if (at + LONGEST_FILL <= original.size)
        memset(file + at, FILL, given % LONGEST_FILL);
}

static void try_changes(void *argument)
{
    struct trial *trial = argument;
    const struct subject *subject = trial->words->subject;
    uint8_t *core = subject_copy(&subject->core), *elf = subject_copy(&subject->elf);
    bool locals = cursor_u8(&trial->input) & 1;
    while (cursor_left(&trial->input)) {
        enum change kind = cursor_u8(&trial->input) % CHANGE_KINDS;
        uint32_t place = cursor_u32(&trial->input), value = cursor_u32(&trial->input);
        if (kind == CHANGE_FIRMWARE)
            elf[place % subject->elf.bytes.size] ^= (uint8_t)value;
        else
            change_memory(trial->words, core, kind, place, value);
    }
    struct scratch saved = scratch_with((struct span){core, subject->core.bytes.size, 0});
    struct scratch firmware = scratch_with((struct span){elf, subject->elf.bytes.size, 0});
    look(saved.path, firmware.path, locals);
    fclose(saved.file);
    fclose(firmware.file);
    free(core);
    free(elf);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct trial trial = {known, cursor_over(bytes, size, false)};
    const struct subject *subject = subject_of("rtos", cursor_u8(&trial.input));
    trial.words += subject - subject_of("rtos", 0);
    if (!trial.words->subject) {
        trial.words->subject = subject;
        in_task(list_words, trial.words);
    }
    in_task(try_changes, &trial);
    return 0;
}
