#include "rsp/packet.h"
#include "tests/unit/support/unit.h"

#include <stdio.h>
#include <string.h>

/* Feeds `input` in two parts, and spells out the tokens. */
static const char *tokens_of(const char *input, size_t split)
{
    static const char *const marks[] = {"", "+", "-", "$", "%", "corrupt", "%corrupt", "oversize"};
    static char result[256];
    struct rsp_decoder decoder = {0};
    const uint8_t *next = (const uint8_t *)input;
    const uint8_t *ends[] = {next + split, next + strlen(input)};
    size_t size = 0;
    for (int part = 0; part < 2; part++) {
        while (next < ends[part]) {
            enum rsp_token token = rsp_decode(&decoder, &next, ends[part]);
            bool has_body = token == RSP_TOKEN_PACKET || token == RSP_TOKEN_NOTIFICATION;
            size += (size_t)sprintf(result + size, "%s%s%s", marks[token],
                                    has_body ? rsp_decoded(&decoder).text : "", token ? " " : "");
        }
    }
    buffer_free(&decoder.body);
    return result;
}

static void input_split_at_any_byte_parses_alike(void **state)
{
    static const char *const cases[][2] = {
        {"+$OK#9a-$#00", "+ $OK - $ "},
        {"$OK#9A", "$OK "},
        {"noise\r\n$OK#9a", "$OK "},
        {"$lost$OK#9a", "$OK "},
        {"$+-%#7d", "$+-% "},
        {"$0* #7a", "$0000 "},
        {"$0* 1*\"#f7", "$0000111111 "},
        {"$0** #a4", "$00000000000000  "},
        {"%ping#ae$OK#9a", "%ping $OK "},
        {"%ping#00$OK#9a", "%corrupt $OK "},
        {"$OK#9b$OK#8a$OK#zz$OK#9a", "corrupt corrupt corrupt $OK "},
        {"$* #4a", "corrupt "},
        {"$0*\x01#5b", "corrupt "},
        {"$0*#5a+", "corrupt + "},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        for (size_t split = 0; split <= strlen(cases[i][0]); split++)
            assert_string_equal(tokens_of(cases[i][0], split), cases[i][1]);
}

static void runs_cannot_outgrow_the_limit(void **state)
{
    static char input[1 << 15] = "$0";
    for (size_t i = 2; i + 2 < sizeof input; i += 2) {
        input[i] = '*';
        input[i + 1] = '~';
    }
    assert_string_equal(tokens_of(input, 0), "oversize ");
}

static void frames_carry_their_checksums(void **state)
{
    struct buffer output = {0};
    assert_true(rsp_encode_bytes(&output, "g", 1) && rsp_encode_bytes(&output, "qSupported", 10));
    assert_string_equal(output.data, "$g#67$qSupported#37");
    buffer_free(&output);
}

static void escapes_are_undone(void **state)
{
    char text[] = "a}]}\x03}\x04}\x0a} ", cut[] = "a}";
    struct rsp_packet packet = {text, sizeof text - 1};
    assert_true(rsp_unescape(&packet));
    assert_int_equal(packet.size, 6);
    assert_memory_equal(packet.text, "a}#$*\0", 6);
    assert_false(rsp_unescape(&(struct rsp_packet){cut, 2}));
}

#define PACKET(text) ((struct rsp_packet){(char[]){text}, sizeof(text) - 1})

static void replies_that_look_alike_are_told_apart(void **state)
{
    assert_true(rsp_is_error(PACKET("E14")) && rsp_is_error(PACKET("E.no")));
    assert_false(rsp_is_error(PACKET("E1")) || rsp_is_error(PACKET("E14F")));
    assert_true(rsp_is_output(PACKET("O")) && rsp_is_output(PACKET("O6869")));
    assert_false(rsp_is_output(PACKET("OK")));
    assert_true(rsp_is_stop(PACKET("S02")) && rsp_is_stop(PACKET("W7;process:1")));
    assert_false(rsp_is_stop(PACKET("Text=0")) || rsp_is_stop(PACKET("T")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(input_split_at_any_byte_parses_alike),
        cmocka_unit_test(runs_cannot_outgrow_the_limit),
        cmocka_unit_test(frames_carry_their_checksums),
        cmocka_unit_test(escapes_are_undone),
        cmocka_unit_test(replies_that_look_alike_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
