/* Real targets for a fuzzer whose input is not the target itself. subjects.py leaves them as
 * FUZZER-NUMBER.core and .elf in $FUZZ_SUBJECTS, or else in build/subjects. */
#ifndef TESTS_FUZZ_SUPPORT_SUBJECTS_H
#define TESTS_FUZZ_SUPPORT_SUBJECTS_H

#include "tests/fuzz/support/fuzz.h"

#include <limits.h>

enum { SUBJECT_LIMIT = 16 };

struct subject_file {
    char path[PATH_MAX];
    struct span bytes; /* empty if there is no such file */
};

struct subject {
    struct subject_file core, elf;
};

/* Any number gives one of them. All are read at the first call, and last for ever. */
const struct subject *subject_of(const char *fuzzer, size_t number);

/* A copy of its bytes, which is the caller's. */
uint8_t *subject_copy(const struct subject_file *file);

#endif
