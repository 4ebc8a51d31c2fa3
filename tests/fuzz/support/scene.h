/* A stopped thread whose registers, stack, code, symbols and tables all come from the input. */
#ifndef TESTS_FUZZ_SUPPORT_SCENE_H
#define TESTS_FUZZ_SUPPORT_SCENE_H

#include "tests/fuzz/support/fuzz.h"
#include "unwind/view.h"

enum scene_option {
    SCENE_PROCESS = 1,
    SCENE_MODULE = 2,       /* a module covers the code */
    SCENE_FILE = 4,         /* which holds its bytes */
    SCENE_SAVED = 8,        /* the walk starts from given registers */
    SCENE_LONG_STACK = 16,  /* the stack's bytes repeat */
    SCENE_LONG_CODE = 0xe0, /* and so do the code's */
};

enum { SCENE_REGISTERS = 8, SCENE_SYMBOLS = 32, SCENE_ITEMS = 1024, TRAMPOLINES_SIZE = 1024 };

struct scene {
    const struct arch *arch;
    struct view view;
    unsigned options;
    uint64_t registers[SCENE_REGISTERS]; /* pc, sp, link, and values that the others share */
    uint32_t absent_registers;

    struct span code, stack;
    uint8_t trampolines[TRAMPOLINES_SIZE]; /* the processor's own, 64 bytes apart */
    struct segment segment;
    struct symbol symbols[SCENE_SYMBOLS];
    struct contents contents;
    struct module module;

    /* The cache. Blocks of memory and registers share its items, by a hash. */
    enum { FETCHED, UNFETCHED, WANTED } items[SCENE_ITEMS];
    unsigned wanted_parts;
};

/* All is fetched at first. False if there is no such processor; there is then nothing to free. */
bool scene_take(struct scene *scene, struct cursor *input);
void scene_free(struct scene *scene);

void scene_empty_cache(struct scene *scene);
/* False if nothing was asked for. */
bool scene_fetch(struct scene *scene);

#endif
