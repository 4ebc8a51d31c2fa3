#include "tests/unit/support/scripted_stub.h"
#include "tests/unit/support/unit.h"

#include <stdio.h>
#include <string.h>

static void assert_threads(const char *expected)
{
    const struct rsp_thread *threads = NULL;
    size_t count = 0, size = 0;
    char text[128] = "";
    assert_fetched(rsp_peek_threads(stub.client, &threads, &count), RSP_PRESENT);
    for (size_t i = 0; i < count; i++)
        size += (size_t)sprintf(text + size, "%s%lld%s", i ? " " : "", (long long)threads[i].id,
                                threads[i].name ? threads[i].name : "");
    assert_string_equal(text, expected);
}

static void the_plain_list_is_read_once_without_repeats(void **state)
{
    stub_connect(QEMU_USER);
    stub_once("qfThreadInfo", "mp01.01,p01.0a");
    stub_once("qsThreadInfo", "mp1.a");
    stub_once("qsThreadInfo", "mp2.7,p1.2");
    stub_once("qsThreadInfo", "l");
    assert_threads("1 10 2");
    stub_heard();
    assert_threads("1 10 2");
    assert_string_equal(stub_heard(), "");
}

static void a_lost_part_starts_the_list_anew(void **state)
{
    stub_connect("QStartNoAckMode+");
    stub_always("qfThreadInfo", "m1");
    stub_once("qsThreadInfo", "!$m2#00");
    stub_once("qsThreadInfo", "m2");
    assert_threads("1 2");
    assert_non_null(strstr(stub_heard(), "|qfThreadInfo|qsThreadInfo|qsThreadInfo"));
}

static void a_list_that_repeats_itself_ends(void **state)
{
    stub_connect(QEMU_USER);
    stub_always("q", "m1,2");
    assert_threads("1 2");
}

static const char *list_new_threads(const char *request)
{
    static char reply[1024];
    static unsigned id;
    size_t size = 0;
    for (int i = 0; i < 100; i++)
        size += (size_t)sprintf(reply + size, "%c%x", i ? ',' : 'm', ++id);
    return reply;
}

static void an_endless_list_is_an_error(void **state)
{
    const struct rsp_thread *threads;
    size_t count;
    stub_connect(QEMU_USER);
    stub.answer = list_new_threads;
    do
        assert_int_equal(rsp_peek_threads(stub.client, &threads, &count), RSP_MISSING);
    while (rsp_fetch(stub.client, &stub.error));
    assert_int_equal(stub.error.kind, RSP_LIMIT);
}

static void the_xml_list_has_names(void **state)
{
    stub_connect(GDBSERVER);
    stub_once("qXfer:threads", "l<threads><thread id='p1.1' name='a&lt;b'/>"
                               "<thread id='p1.2'/></threads>");
    assert_threads("1a<b 2");
    assert_string_equal(stub_heard(), "qXfer:threads:read::0,47fa");
}

static void a_name_that_spoils_the_xml_loses_no_thread(void **state)
{
    stub_connect(GDBSERVER);
    stub_once("qXfer:threads", "l<threads><thread id='p1.1' name='a'/>"
                               "<thread id='p1.2' name='\xc3'/><thread id='p1.3'/></threads>");
    stub_once("qfThreadInfo", "mp1.1,p1.2,p1.3");
    assert_threads("1a 2 3");
}

static void a_stub_without_threads_gets_one(void **state)
{
    stub_always("?", "S02");
    stub_always("qC", "QC0");
    stub_always("qfThreadInfo", "l");
    stub_always("g", "111122223333");
    stub_connect("qXfer:features:read+");
    assert_int_equal(stub.stop.thread, 1);
    assert_threads("1");
    assert_register(1, "pc", "3333");
    assert_string_equal(stub_heard(), "g");
}

static void a_stop_without_a_thread_gets_the_current_one(void **state)
{
    stub_always("?", "S05");
    stub_always("qC", "QC2a");
    stub_connect("");
    assert_int_equal(stub.stop.thread, 42);
    assert_threads("42");
}

static void libraries_are_listed(void **state)
{
    const struct rsp_library *libraries = NULL;
    size_t count = 0;
    stub_connect(GDBSERVER);
    stub_once("qXfer:libraries-svr4",
              "l<library-list-svr4><library name='' l_addr='0x0'/>"
              "<library name='/lib/libc.so.6' l_addr='0xffffffffff000000' l_ld='0x7f10'/>"
              "</library-list-svr4>");
    assert_fetched(rsp_peek_libraries(stub.client, &libraries, &count), RSP_PRESENT);
    assert_int_equal(count, 1);
    assert_string_equal(libraries[0].path, "/lib/libc.so.6");
    assert_int_equal(libraries[0].bias, 0xffffffffff000000);
    assert_int_equal(libraries[0].dynamic_address, 0x7f10);
}

static void objects_come_in_pieces_and_only_if_announced(void **state)
{
    struct rsp_bytes auxv = {0};
    const char *path;
    stub_connect(QEMU_USER);
    stub_once("qXfer:auxv:read::0,", "ma} ");
    stub_once("qXfer:auxv:read::2,", "l}\x03");
    assert_fetched(rsp_peek_auxv(stub.client, &auxv), RSP_PRESENT);
    assert_int_equal(auxv.size, 3);
    assert_memory_equal(auxv.bytes, "a\0#", 3);
    assert_int_equal(rsp_peek_executable(stub.client, &path), RSP_UNAVAILABLE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STUB_TEST(the_plain_list_is_read_once_without_repeats),
        STUB_TEST(a_lost_part_starts_the_list_anew),
        STUB_TEST(a_list_that_repeats_itself_ends),
        STUB_TEST(an_endless_list_is_an_error),
        STUB_TEST(the_xml_list_has_names),
        STUB_TEST(a_name_that_spoils_the_xml_loses_no_thread),
        STUB_TEST(a_stub_without_threads_gets_one),
        STUB_TEST(a_stop_without_a_thread_gets_the_current_one),
        STUB_TEST(libraries_are_listed),
        STUB_TEST(objects_come_in_pieces_and_only_if_announced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
