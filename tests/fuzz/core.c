/* The reader of core files. The input is the file. */
#include "server/source/core.h"

#include "tests/fuzz/support/fuzz.h"

#include <string.h>

enum { SAMPLE = 64, SEGMENTS_TRIED = 64 };

/* What is read must be the file's own bytes, and what it lacks must not be read. */
static void check_segments(struct core *core, struct span file, bool is_packed)
{
    for (size_t i = 0; i < core->segment_count && i < SEGMENTS_TRIED; i++) {
        const struct core_segment *segment = &core->segments[i];
        const struct core_segment *next = i + 1 < core->segment_count ? segment + 1 : NULL;
        uint8_t bytes[SAMPLE];
        require(segment->held <= segment->size && (!next || segment->address <= next->address));
        core_read(core, segment->address + segment->held - 1, bytes, sizeof bytes);
        source_lost_code_at(&core->source, segment->address);
        if (next && next->address - segment->address < segment->size)
            continue;
        size_t size = segment->held < SAMPLE ? (size_t)segment->held : SAMPLE;
        require(core_read(core, segment->address, bytes, size));
        require(is_packed || size == 0 || memcmp(bytes, file.bytes + segment->offset, size) == 0);
        require(segment->held == segment->size ||
                !core_read(core, segment->address + segment->held, bytes, 1));
    }
}

static void check_threads(struct source *source)
{
    const struct source_thread *threads;
    size_t count;
    struct error error;
    require(source_read_threads(source, &threads, &count, &error));
    require(count == 0 || source_check_thread(source, source->stopped_thread, &error));
    for (size_t i = 0; i < count; i++) {
        require(threads[i].id > 0 && (i == 0 || threads[i].id != threads[0].id));
        for (uint8_t slot = 0; slot < source->arch->register_count; slot++) {
            uint64_t value;
            enum reading reading =
                source_read_register(source, threads[i].id, slot, &value, &error);
            require(reading == READ_OK || (slot != source->arch->pc && slot != source->arch->sp));
        }
    }
}

static void check_notes(const struct core *core)
{
    touch_text(core->source.stop.signal);
    touch_text(core->executable);
    for (size_t i = 0; i < core->library_count; i++)
        touch_text(core->libraries[i].path);
    for (size_t i = 0; i < core->own_note_count; i++)
        touch(core->own_notes[i].bytes, core->own_notes[i].size);
}

static void check_ram(struct core *core)
{
    struct address_range ram;
    uint8_t bytes[SAMPLE];
    for (size_t i = 0; i < SEGMENTS_TRIED && core_dumped_ram_at(&core->source, i, &ram); i++) {
        core_peek_physical(&core->source, ram.start, bytes, sizeof bytes, false);
        core_peek_physical(&core->source, ram.end - 1, bytes, sizeof bytes, false);
    }
}

static void try_file(const char *path, struct span input)
{
    struct error error = {0};
    struct core *core = core_open(path, &error);
    require(core || strstr(error.message, path));
    if (core) {
        check_segments(core, input, input.bytes[0] != 0x7f);
        check_threads(&core->source);
        check_notes(core);
        check_ram(core);
        source_free(&core->source);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    try_as_file((struct span){bytes, size, 0}, try_file);
    return 0;
}
