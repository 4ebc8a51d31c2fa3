#include "tests/fuzz/support/subjects.h"

#include <stdlib.h>
#include <string.h>

static bool load(struct subject_file *file, const char *fuzzer, size_t number, const char *suffix)
{
    const char *folder = getenv("FUZZ_SUBJECTS");
    snprintf(file->path, sizeof file->path, "%s/%s-%zu.%s", folder ? folder : "build/subjects",
             fuzzer, number, suffix);
    FILE *stream = fopen(file->path, "rb");
    if (stream) {
        file->bytes = read_stream_whole(stream);
        fclose(stream);
    }
    return stream;
}

const struct subject *subject_of(const char *fuzzer, size_t number)
{
    static struct subject subjects[SUBJECT_LIMIT];
    static size_t count;
    if (count == 0) {
        for (; count < SUBJECT_LIMIT && load(&subjects[count].core, fuzzer, count, "core"); count++)
            load(&subjects[count].elf, fuzzer, count, "elf");
    }
    require(count > 0);
    return &subjects[number % count];
}

uint8_t *subject_copy(const struct subject_file *file)
{
    uint8_t *copy = malloc(file->bytes.size);
    require(copy);
    return memcpy(copy, file->bytes.bytes, file->bytes.size);
}
