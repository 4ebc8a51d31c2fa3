#include "server/profile/profile.h"
#include "server/profile/tally.h"
#include "tests/unit/support/unit.h"

static void merge(struct profile *profile, const char *function, int samples, double period_ms)
{
    struct error error;
    json_t *result = json_pack("{si sf sf sf sf s[{ss ss}] s[{s[i] si}]}", "samples", samples,
                               "durationMs", samples * period_ms, "haltedMs", 0.0, "samplingMs",
                               0.0, "periodMs", period_ms, "frames", "name", function, "kind",
                               "call", "stacks", "frames", 0, "count", samples);
    assert_true(profile_merge(profile, result, &error));
    json_decref(result);
}

/* Of two functions that were sampled one after the other. */
static void expect_counts(struct profile *profile, json_int_t first, json_int_t second)
{
    profile_settle(profile);
    void *entry = json_object_iter(profile->stacks);
    assert_int_equal(tally_count(entry), first);
    assert_int_equal(tally_count(json_object_iter_next(profile->stacks, entry)), second);
    assert_int_equal(profile->stack_total, first + second);
    profile_free(profile);
}

static void an_even_rate_gives_the_counts_as_seen(void **state)
{
    (void)state;
    struct profile profile;
    assert_true(profile_init(&profile));
    merge(&profile, "often", 997, 10.0 / 3);
    merge(&profile, "once", 1, 10.0 / 3);
    expect_counts(&profile, 997, 1);
}

static void equal_times_count_alike_at_any_rate(void **state)
{
    (void)state;
    struct profile profile;
    assert_true(profile_init(&profile));
    merge(&profile, "cheap", 100, 10);
    merge(&profile, "dear", 20, 50);
    expect_counts(&profile, 60, 60);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_even_rate_gives_the_counts_as_seen),
        cmocka_unit_test(equal_times_count_alike_at_any_rate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
