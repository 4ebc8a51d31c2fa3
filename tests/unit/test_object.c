#include "server/values/object.h"
#include "tests/unit/support/unit.h"

/* An array that has an address is read from there, to its end. */
static void an_object_that_is_partly_in_memory_has_no_address(void **state)
{
    static const struct arch arch = {.word_size = 4};
    struct attempt attempt = {.arch = &arch};
    struct scene scene = {.attempt = &attempt};
    struct object object = {0};
    uint64_t address;
    location_in_memory(&object.location, &(struct site){.scene = &scene}, 0x1000);
    assert_true(object_address(&object, &address));
    assert_int_equal(address, 0x1000);
    object.location.pieces[0].bit_count = 32;
    assert_false(object_address(&object, &address));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_object_that_is_partly_in_memory_has_no_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
