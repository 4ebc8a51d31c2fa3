/* Jansson's own writer is the truth. */
#include "server/base/json_writer.h"
#include "tests/unit/support/unit.h"

#include <stdlib.h>

static void it_spells_as_jansson_does(void **state)
{
    static const char *const texts[] = {
        "{}",
        "[[], {}, [1, [2]], {\"a\": {\"b\": [null, true, false]}, \"\": \"\"}]",
        "[0, 9, 10, -1, 9223372036854775807, -9223372036854775808, 0.1, 1e300]",
        "{\"q\\\"\\\\\": \"a\\u0000b\\n\\u001f\\u007f/~\", \"\\u00e9\": \"x\\ud83d\\ude00\"}",
        "\"alone\"",
    };
    static const size_t flags[] = {0, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12)};
    for (size_t i = 0; i < 2 * (sizeof texts / sizeof *texts); i++) {
        json_t *value = json_loads(texts[i / 2], JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        assert_non_null(value);
        char *ours = json_write(value, flags[i % 2]);
        char *expected = json_dumps(value, flags[i % 2] | JSON_COMPACT | JSON_ENCODE_ANY);
        assert_string_equal(ours, expected);
        free(ours);
        free(expected);
        json_decref(value);
    }
}

static void it_refuses_what_is_not_utf8(void **state)
{
    json_t *value = json_pack("[o]", json_string_nocheck("a\xff"));
    assert_null(json_write(value, 0));
    json_decref(value);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_spells_as_jansson_does),
        cmocka_unit_test(it_refuses_what_is_not_utf8),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
