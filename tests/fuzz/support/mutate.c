/* Stands in for libFuzzer with any compiler, and does the same on every run.
 *
 *   FUZZER COUNT LAST FILE...
 *
 * Tries each file, and then COUNT damaged copies of them. LAST is left holding the input of the
 * last try, which is the one that failed if any did. */
#include "tests/fuzz/support/fuzz.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { INPUT_LIMIT = 1 << 18, CHANGE_LIMIT = 8, RUN_LIMIT = 32 };

static uint8_t bytes[INPUT_LIMIT];

static size_t random_below(size_t limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (size_t)(state >> 33) % limit;
}

static size_t load(const char *path)
{
    FILE *file = fopen(path, "rb");
    require(file);
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    require(size > 0);
    return size;
}

static void change(size_t size)
{
    static const uint8_t edges[] = {0, 0xff, 0x7f, 0x80, 'f', '0'};
    size_t at = random_below(size), from = random_below(size);
    size_t run = 1 + random_below(1 + random_below(RUN_LIMIT));
    size_t room = size - (at > from ? at : from);
    run = run < room ? run : room;
    switch (random_below(4)) {
    case 0:
        bytes[at] ^= (uint8_t)(1 << random_below(8));
        break;
    case 1:
        bytes[at] = (uint8_t)random_below(256);
        break;
    case 2:
        memset(bytes + at, edges[random_below(sizeof edges)], run);
        break;
    default:
        memmove(bytes + at, bytes + from, run);
    }
}

static size_t damage(size_t size)
{
    for (size_t changes = 1 + random_below(CHANGE_LIMIT); changes > 0; changes--)
        change(size);
    return random_below(16) ? size : random_below(size);
}

static void try(int last, size_t size)
{
    require(pwrite(last, bytes, size, 0) == (ssize_t)size && ftruncate(last, (off_t)size) == 0);
    struct cursor input = cursor_over(bytes, size, false);
    struct span copy = take_copy(&input, size, 0);
    LLVMFuzzerTestOneInput(copy.bytes, copy.size);
    free_copy(copy);
}

int main(int argc, char **argv)
{
    require(argc > 3);
    size_t count = strtoul(argv[1], NULL, 10), file_count = (size_t)argc - 3;
    int last = open(argv[2], O_WRONLY | O_CREAT, 0666);
    require(last >= 0);
    for (size_t i = 0; i < file_count + count; i++) {
        size_t size = load(argv[3 + i % file_count]);
        try(last, i < file_count ? size : damage(size));
    }
    close(last);
    printf("%zu inputs\n", file_count + count);
    return 0;
}
