/* Analysis gives up on code that would cost too much, rather than stall the server. */
#include "arch/registry.h"
#include "tests/unit/support/fake_target.h"
#include "tests/unit/support/unit.h"
#include "unwind/analysis/entry.h"

#include <string.h>

enum { NOP = 0x90, RETURN = 0xc3, CALL = 0xe8, CALL_SIZE = 5, ROUTINE_SIZE = 1100 };

/* On i386 each call's routine is searched for a return that pops arguments. */
static enum reach reach_after_calls(size_t count)
{
    static uint8_t bytes[FAKE_DATA - FAKE_CODE];
    memset(bytes, NOP, sizeof bytes);
    size_t size = ROUTINE_SIZE;
    for (; count > 0; count--) {
        bytes[size++] = CALL;
        uint32_t distance = (uint32_t)(0 - (size + CALL_SIZE - 1));
        for (unsigned shift = 0; shift < 32; shift += 8)
            bytes[size++] = (uint8_t)(distance >> shift);
    }
    bytes[size] = RETURN;
    struct fake_target *fake = fake_new(arch_by_name("i386"));
    fake->segments[0].bytes = (struct span){bytes, sizeof bytes, FAKE_CODE};
    fake->contents.ready = PART_SYMBOLS;
    struct frame frame = {.pc = FAKE_CODE + size, .module = &fake->module, .exact = true};
    struct code code = code_around(&fake->attempt, &frame);
    struct entry entry = {.at.address = FAKE_CODE + ROUTINE_SIZE, .link = NO_SLOT};
    struct row row;
    return entry_analyse(&code, &frame, &entry, &row);
}

static void many_calls_to_a_long_routine(void **state)
{
    assert_int_equal(reach_after_calls(100), REACH_BY_CALLS);
    assert_int_equal(reach_after_calls(2000), REACH_PERHAPS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(many_calls_to_a_long_routine, fake_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
