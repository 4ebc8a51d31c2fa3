/* A stopped thread with one module and a stack, behind a view whose cache the test controls. */
#ifndef TESTS_UNIT_SUPPORT_FAKE_TARGET_H
#define TESTS_UNIT_SUPPORT_FAKE_TARGET_H

#include "tests/unit/support/assembler.h"
#include "unwind/walk.h"

/* Code lies from FAKE_CODE to FAKE_DATA, and the module ends at FAKE_END. */
enum { FAKE_CODE = 0x1000, FAKE_DATA = 0x4000, FAKE_END = 0x5000 };
enum { FAKE_STACK = 0x8000, FAKE_STACK_SIZE = 0x1000 };

/* What the cache holds or lacks: each 4 bytes of the stack, each register, the module list. */
enum {
    FAKE_FIRST_REGISTER = FAKE_STACK_SIZE / 4,
    FAKE_MODULE_LIST = FAKE_FIRST_REGISTER + SLOT_LIMIT,
    FAKE_ITEM_COUNT
};

struct fake_target {
    const struct arch *arch;
    struct section eh_frame, debug_frame, exidx; /* indexed by each walk */
    uint8_t stack[FAKE_STACK_SIZE];
    uint64_t registers[SLOT_LIMIT];
    uint64_t absent_registers;
    bool unfetched[FAKE_ITEM_COUNT];
    unsigned unprepared_parts;

    unsigned fetches, damage_reports;
    struct walk walk;

    bool wanted[FAKE_ITEM_COUNT];
    unsigned wanted_parts;
    struct segment segments[2];
    struct symbol symbols[8];
    struct contents contents;
    struct module module;
    struct view view;
    struct attempt attempt;
};

/* All is fetched at first. There is one fake at a time; fake_teardown() suits cmocka. */
struct fake_target *fake_new(const struct arch *arch);
int fake_teardown(void **state);

/* In the order of their addresses. */
void fake_add_function(struct fake_target *fake, const char *name, uint64_t address, uint64_t size);
/* "pc=1000 sp=8000", in hex. */
void fake_set_registers(struct fake_target *fake, const char *assignments);
/* Consecutive words on the stack: "8020 0 1104", in hex. */
void fake_store(struct fake_target *fake, uint64_t address, const char *words);

/* Walks to the end, fetching what is missed: "1000 cfi:1104 chain?:1208 outermost", where "?" marks
 * a guess and "!" an exact frame. Valid until the next call. */
const char *fake_trace(struct fake_target *fake);
/* After that, a frame's registers by name: "rbx rbp" gives "3 ?", where "?" is unknown. */
const char *fake_registers(struct fake_target *fake, size_t frame, const char *names);

#endif
