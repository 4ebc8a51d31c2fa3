#include "server/source/policy.h"
#include "tests/unit/support/unit.h"

#include <string.h>

static const struct address_range devices[] = {
    {0x40000000, 0x60000000}, {0xa0000000, 0x100000000}, {0}};
static const struct arch board = {.word_size = 4, .device_ranges = devices};
static const struct arch large = {.word_size = 8};
static const struct memory_policy undeclared;

static void assert_fence(struct clearance verdict, uint64_t first, uint64_t last, bool is_known)
{
    assert_null(verdict.refusal);
    assert_int_equal(verdict.fence.first, first);
    assert_int_equal(verdict.fence.last, last);
    assert_int_equal(verdict.is_known, is_known);
}

static void assert_refused(struct clearance verdict, const char *reason)
{
    assert_non_null(verdict.refusal);
    assert_non_null(strstr(verdict.refusal, reason));
}

static void no_read_touches_a_device(void **state)
{
    static const enum memory_use uses[] = {MEMORY_STACK, MEMORY_OTHER, MEMORY_REQUESTED};
    for (size_t i = 0; i < sizeof uses / sizeof *uses; i++) {
        assert_refused(policy_judge(&undeclared, &board, 0x3ffffffd, 4, uses[i]), "device");
        assert_refused(policy_judge(&undeclared, &board, 0x5fffffff, 4, uses[i]), "device");
        assert_refused(policy_judge(&undeclared, &board, 0x140000000, 4, uses[i]), "device");
        assert_refused(policy_judge(&undeclared, &board, 0, 0x70000000, uses[i]), "device");
        assert_refused(policy_judge(&undeclared, &board, 0xfffffffe, 4, uses[i]), "end");
    }
    assert_fence(policy_judge(&undeclared, &board, 0x60000000, 4, MEMORY_STACK), 0x60000000,
                 0x9fffffff, false);
}

static void named_and_requested_bytes_are_read_alone(void **state)
{
    assert_fence(policy_judge(&undeclared, &board, 0xe000ed28, 4, MEMORY_REGISTER), 0xe000ed28,
                 0xe000ed2b, false);
    assert_refused(policy_judge(&undeclared, &board, 0xe000ed2a, 4, MEMORY_REGISTER), "aligned");
    assert_refused(policy_judge(&undeclared, &board, 0xe000ed00, 64, MEMORY_REGISTER), "aligned");
    assert_fence(policy_judge(&undeclared, &board, 0x1001, 3, MEMORY_REQUESTED), 0x1001, 0x1003,
                 false);
}

static void declared_ram_is_merged_and_bounds_the_stack(void **state)
{
    static const struct address_range ram[] = {
        {0x3fff0000, 0x50000000}, {0x2000, 0x3000}, {0x1000, 0x2000}, {0x1800, 0x1900}};
    struct memory_policy policy = {0};
    struct address_range range;
    assert_true(policy_declare_ram(&policy, ram, 4));
    assert_fence(policy_judge(&policy, &board, 0x1ffe, 4, MEMORY_STACK), 0x1000, 0x2fff, true);
    assert_refused(policy_judge(&policy, &board, 0x2ffe, 4, MEMORY_STACK), "--ram");
    assert_fence(policy_judge(&policy, &board, 0x3fff0000, 4, MEMORY_STACK), 0x3fff0000, 0x4fffffff,
                 true);
    assert_null(policy_judge(&policy, &board, 0x8000, 4, MEMORY_REQUESTED).refusal);
    assert_true(policy_ram_at(&policy, &board, 0, &range));
    assert_int_equal(range.end, 0x3000);
    assert_false(policy_ram_at(&policy, &board, 2, &range));
    policy_free(&policy);
}

static void declared_ram_wins_below_system_space(void **state)
{
    struct memory_policy policy = {0};
    assert_true(policy_declare_ram(&policy, &(struct address_range){0xc0000000, 0xf0000000}, 1));
    assert_fence(policy_judge(&policy, &board, 0xd0000000, 4, MEMORY_STACK), 0xc0000000, 0xdfffffff,
                 true);
    assert_null(policy_judge(&policy, &board, 0xc0000000, 4, MEMORY_REQUESTED).refusal);
    assert_refused(policy_judge(&policy, &board, 0xbffffffe, 4, MEMORY_REQUESTED), "device");
    assert_refused(policy_judge(&policy, &board, 0xe000e010, 4, MEMORY_STACK), "device");
    policy_free(&policy);
}

static void code_is_read_only_near_where_a_processor_has_run(void **state)
{
    struct memory_policy policy = {0};
    policy_note_code(&policy, 0x40200000);
    assert_null(policy_judge(&policy, &large, 0x41000000, 4, MEMORY_OTHER).refusal);
    assert_null(policy_judge(&policy, &large, 0xffff800008000000, 4, MEMORY_OTHER).refusal);
    assert_refused(policy_judge(&policy, &large, 0x9000000, 4, MEMORY_OTHER), "far from");
    assert_refused(policy_judge(&policy, &board, 0x60000000, 4, MEMORY_OTHER), "far from");
    policy_note_code(&policy, 0x60001000);
    assert_null(policy_judge(&policy, &board, 0x60000000, 4, MEMORY_OTHER).refusal);
}

/* A kernel maps devices too, and a driver's arguments point at them. */
static void a_pointer_is_followed_only_into_known_memory(void **state)
{
    struct memory_policy policy = {0};
    policy_note_code(&policy, 0x40000000);
    assert_refused(policy_judge(&policy, &large, 0x40000100, 1, MEMORY_POINTED), "not known");
    assert_refused(policy_judge(&policy, &large, 0xffff800008000000, 1, MEMORY_POINTED),
                   "not known");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_read_touches_a_device),
        cmocka_unit_test(named_and_requested_bytes_are_read_alone),
        cmocka_unit_test(declared_ram_is_merged_and_bounds_the_stack),
        cmocka_unit_test(declared_ram_wins_below_system_space),
        cmocka_unit_test(code_is_read_only_near_where_a_processor_has_run),
        cmocka_unit_test(a_pointer_is_followed_only_into_known_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
