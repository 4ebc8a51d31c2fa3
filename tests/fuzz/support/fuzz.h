/* What the fuzzers share. Each reads its input with a cursor, so any bytes mean something; seeds.py
 * writes the same layouts. */
#ifndef TESTS_FUZZ_SUPPORT_FUZZ_H
#define TESTS_FUZZ_SUPPORT_FUZZ_H

#include "arch/table.h"
#include "unwind/arch.h"
#include "unwind/contents.h"

#include <stdio.h>

/* Each fuzzer defines this, and libFuzzer or mutate.c calls it. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* A property that no input may break. */
#define require(condition) ((condition) ? (void)0 : broken(#condition, __FILE__, __LINE__))
_Noreturn void broken(const char *condition, const char *file, int line);

/* Up to `size` bytes, in a block of their own, so that ASan sees a read beyond them. */
struct span take_copy(struct cursor *input, size_t size, uint64_t address);
void free_copy(struct span span);

/* Four bytes with their sign, so that both ends of any address space are near. */
uint64_t take_address(struct cursor *input, const struct arch *arch);

/* Four bytes, as in an ELF header: the machine, then bits for word size, byte order and variant.
 * NULL for one that we do not know. */
const struct arch *take_processor(struct cursor *input);

/* Checks a table's answer, and reads all that it points to. */
void check_lookup(enum lookup found, const struct arch *arch, const struct row *row,
                  const struct damage *damage);

/* Read what they are given, for ASan's sake. `text` may be NULL. */
void touch(const void *bytes, size_t size);
void touch_text(const char *text);

/* A file that has no name but `path`, and goes when it is closed. */
struct scratch {
    FILE *file;
    char path[32];
};

struct scratch scratch_with(struct span bytes);

/* From its start. A NUL follows the bytes, which are for free_copy(). */
struct span read_stream_whole(FILE *stream);

void in_task(void (*work)(void *argument), void *argument);

/* Calls `work` in a task, with the path of a file that holds the input. */
void try_as_file(struct span input, void (*work)(const char *path, struct span input));

/* Adds bytes to a digest, by which two runs are compared. */
void digest_add(uint64_t *digest, const void *bytes, size_t size);

#endif
