/* A line must come out the same however it arrives, and be spelled again as it came. */
#include "server/base/json_writer.h"
#include "server/rpc/reply_reader.h"
#include "tests/unit/support/unit.h"

#include <stdlib.h>
#include <string.h>

#define FRAME(sp) \
    "{\"pc\":\"0x10\",\"sp\":\"" sp "\",\"function\":\"a\\\"}],\\\\\",\"aliases\":[\"b\",\"c\"]}"
#define RESULT(frames)                                        \
    "{\"id\":1,\"result\":{\"threads\":[{\"frames\":[" frames \
    "],\"end\":{}},{\"frames\":[]}],\"frames\":[1]}}"

static json_t *read_in_pieces(const char *line, size_t size)
{
    struct reply_reader reader = {0};
    json_t *message = NULL;
    for (size_t at = 0, length = strlen(line); at < length; at += size) {
        struct text piece = {line + at, length - at < size ? length - at : size};
        assert_int_equal(reply_reader_feed(&reader, &piece, &message), REPLY_GOES_ON);
    }
    assert_int_equal(reply_reader_feed(&reader, &(struct text){"\r\n", 2}, &message),
                     REPLY_IS_WHOLE);
    return message;
}

static void it_reads_in_any_pieces(void **state)
{
    static const char line[] =
        RESULT(FRAME("0x20") "," FRAME("0xffffffffffffffff") "," FRAME("no") ",{}");
    for (size_t size = 1; size < sizeof line; size++) {
        json_t *message = read_in_pieces(line, size);
        json_t *thread =
            json_array_get(json_object_get(json_object_get(message, "result"), "threads"), 0);
        json_t *frames = json_object_get(thread, "frames");
        assert_int_equal(json_rows_count(frames), 4);
        assert_ptr_equal(json_array_get(frames, 0), json_array_get(frames, 1));
        char *text = json_write(message, 0);
        assert_string_equal(text, line);
        free(text);
        json_decref(message);
    }
}

static void it_refuses_what_is_no_json(void **state)
{
    static const char *const lines[] = {
        RESULT("{},"),
        RESULT(",{}"),
        RESULT("1"),
        RESULT("{}}"),
        RESULT("{\"a\"}"),
        "]]",
        "{\"result\":{\"threads\":[{\"frames\":[{},{",
    };
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++)
        assert_null(read_in_pieces(lines[i], 3));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_reads_in_any_pieces),
        cmocka_unit_test(it_refuses_what_is_no_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
