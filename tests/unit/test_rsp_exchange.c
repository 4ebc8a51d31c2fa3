#include "tests/unit/support/scripted_stub.h"
#include "tests/unit/support/unit.h"

#include <string.h>

#define OFFER "qSupported:multiprocess+;swbreak+;hwbreak+;exec-events+"

static bool fetch_registers(void)
{
    struct rsp_bytes value;
    assert_int_equal(rsp_peek_register(stub.client, 1, "r0", &value), RSP_MISSING);
    return rsp_fetch(stub.client, &stub.error);
}

static void qemu_user_gets_one_request_at_a_time(void **state)
{
    assert_true(stub_try_connect(QEMU_USER));
    assert_string_equal(stub_heard(), OFFER "|?|qXfer:features:read:target.xml:0,ffb");
    assert_string_equal(rsp_traits(stub.client)->name, "qemu-user");
    assert_true(rsp_traits(stub.client)->serves_once);
    assert_memory_reads(0x17ff, 2, RSP_ACCESS_STACK);
    assert_string_equal(stub_heard(), "m1000,800|m1800,800");
}

static void gdbserver_is_ready_after_three_round_trips(void **state)
{
    const char *path = NULL;
    stub_always("qXfer:exec-file", "l/bin/demo");
    stub_connect(GDBSERVER);
    assert_string_equal(rsp_traits(stub.client)->name, "gdbserver");
    assert_int_equal(rsp_peek_executable(stub.client, &path), RSP_PRESENT);
    assert_string_equal(path, "/bin/demo");
    assert_int_equal(rsp_stats(stub.client)->round_trips, 3);
}

static void a_first_stop_may_be_an_exec(void **state)
{
    const char *path = NULL;
    stub_always("?", "T05exec:2f61;thread:p1.1;");
    stub_always("qXfer:exec-file", "l/a");
    stub_connect(GDBSERVER);
    assert_int_equal(rsp_peek_executable(stub.client, &path), RSP_MISSING);
    assert_true(rsp_fetch(stub.client, &stub.error));
    assert_int_equal(rsp_peek_executable(stub.client, &path), RSP_PRESENT);
    assert_string_equal(path, "/a");
}

static void an_unknown_stub_is_pipelined_only_without_acks(void **state)
{
    assert_true(stub_try_connect("PacketSize=400;QStartNoAckMode+;qXfer:features:read-"));
    assert_string_equal(stub_heard(), OFFER "|QStartNoAckMode|?");
    assert_memory_reads(0x10ff, 2, RSP_ACCESS_DATA);
    assert_string_equal(stub_heard(), "m1000,100 m1100,100");
}

static void the_pause_that_qemu_system_reports_is_skipped(void **state)
{
    stub_say("{T02thread:p1.1;}");
    stub_connect(QEMU_SYSTEM);
    assert_string_equal(rsp_traits(stub.client)->name, "qemu-system");
    assert_int_equal(stub.stop.signal, RSP_SIGTRAP);
}

static void replies_in_pieces_of_any_size_parse_alike(void **state)
{
    for (size_t piece = 1; piece < 40; piece++) {
        stub_tear_down(state);
        stub_set_up(state);
        stub.piece = piece;
        stub_always("g", "!{O6869}{0* 1234abcd}");
        stub_connect(GDBSERVER);
        assert_register(1, "pc", "abcd");
        assert_memory_reads(0x1f00, 0x200, RSP_ACCESS_DATA);
        assert_string_equal(stub_heard(), "m1000,1000 m2000,1000");
    }
}

static void silence_times_out(void **state)
{
    stub_always("", "!");
    assert_fails(stub_try_connect(""), RSP_TIMEOUT, "'qSupported' within 5 seconds");
}

static void noise_does_not_put_off_the_time_out(void **state)
{
    stub_always("", "!login@login@login@login@login");
    assert_fails(stub_try_connect(""), RSP_TIMEOUT, "qSupported");
    assert_true(stub.clock < 6);
}

static void keep_alives_put_off_the_time_out(void **state)
{
    stub_connect(QEMU_USER);
    stub_once("g", "!+@{O}@%ping#ae@{111122223333}");
    assert_register(1, "sp", "2222");
    assert_string_equal(stub_heard(), "g");
}

static void endless_keep_alives_time_out(void **state)
{
    char script[256] = "!+";
    for (int i = 0; i < 50; i++)
        memcpy(script + 2 + 4 * i, "@{O}", 5);
    stub_connect(QEMU_USER);
    stub_once("g", script);
    assert_fails(fetch_registers(), RSP_TIMEOUT, "'g'");
    assert_true(stub.clock < 61);
}

static void a_late_reply_is_not_taken_for_the_next(void **state)
{
    stub_connect(QEMU_USER);
    stub_once("g", "!+@@{deaddeaddead}");
    stub_always("g", "111122223333");
    assert_fails(fetch_registers(), RSP_TIMEOUT, "'g'");
    assert_false(rsp_broken(stub.client));
    assert_register(1, "r0", "1111");
    assert_string_equal(stub_heard(), "g|" OFFER "|Hgp1.1|g");
}

static void a_stub_that_stays_silent_is_given_up(void **state)
{
    stub_connect(QEMU_USER);
    stub_always("", "!");
    assert_fails(fetch_registers(), RSP_TIMEOUT, "'g'");
    assert_fails(fetch_registers(), RSP_TIMEOUT, "no longer answers");
    assert_true(rsp_broken(stub.client));
}

static void death_in_the_middle_of_a_reply(void **state)
{
    stub_connect(QEMU_USER);
    stub_once("g", "!+$1111~");
    assert_fails(fetch_registers(), RSP_DISCONNECTED, "in the middle of a reply");
    assert_true(rsp_broken(stub.client));
    assert_fails(fetch_registers(), RSP_DISCONNECTED, "lost");
}

static void damaged_packets_are_sent_again(void **state)
{
    stub_connect(QEMU_USER);
    stub_once("g", "!-");
    stub_once("g", "!+$deaddeaddead#00");
    stub_once("-", "!{111122223333}");
    assert_register(1, "r0", "1111");
    assert_string_equal(stub_heard(), "g|g|-");
}

static void lasting_damage_is_an_error(void **state)
{
    stub_connect(QEMU_USER);
    stub_always("g", "!+$dead#00");
    stub_always("-", "!$dead#00");
    assert_fails(fetch_registers(), RSP_PROTOCOL, "checksums");
}

static void damage_without_acks_repeats_the_batch(void **state)
{
    stub_connect(GDBSERVER);
    stub_once("m2000", "!$dead#00");
    assert_memory_reads(0x1fff, 2, RSP_ACCESS_DATA);
    assert_string_equal(stub_heard(), "m1000,1000 m2000,1000|" OFFER "|m1000,1000 m2000,1000");
}

static void a_doubled_reply_spoils_its_whole_batch(void **state)
{
    stub_connect(GDBSERVER);
    stub_once("m1000", "!{dead}{dead}");
    assert_memory_reads(0x1000, 0x1002, RSP_ACCESS_DATA);
}

/* The stub gets the first read twice, and the replies that follow are each one place late. */
static const char *answer_one_late(const char *request)
{
    static unsigned count;
    static const char *const replies[] = {"aaaa", "aaaa", "bbbb"};
    if (request[0] != 'm' && strcmp(request, "vCont?") != 0)
        return NULL;
    return count < sizeof replies / sizeof *replies ? replies[count++] : NULL;
}

static void a_surplus_that_comes_late_is_not_taken_for_the_next_read(void **state)
{
    uint8_t byte;
    stub_connect(QEMU_USER);
    stub.answer = answer_one_late;
    assert_fetched(rsp_peek_memory(stub.client, 0x1000, &byte, 1, RSP_ACCESS_DATA, RSP_NO_FENCE),
                   RSP_PRESENT);
    assert_memory_reads(0x2000, 2, RSP_ACCESS_DATA);
    assert_string_equal(stub_heard(), "m1000,800|m2000,800|vCont?|" OFFER "|m2000,800|vCont?");
}

static void a_late_surplus_spoils_reads_ahead(void **state)
{
    stub_connect(GDBSERVER);
    stub_once("m1000", "!{dead}{dead}");
    stub_once("m4000", "!@{beef}");
    assert_memory_reads(0x1000, 2, RSP_ACCESS_STACK);
    assert_non_null(strstr(stub_heard(), "m4000,1000 vCont?|" OFFER "|m1000,1000"));
}

static void true_twins_cost_one_seal(void **state)
{
    uint8_t bytes[0x1000];
    stub_connect(QEMU_USER);
    stub.ram_start = 0x4000;
    assert_fetched(
        rsp_peek_memory(stub.client, 0x1000, bytes, sizeof bytes, RSP_ACCESS_DATA, RSP_NO_FENCE),
        RSP_UNAVAILABLE);
    assert_memory_reads(0x4000, 2, RSP_ACCESS_DATA);
    assert_string_equal(stub_heard(), "m1000,800|m1800,800|vCont?|m4000,800");
}

static void a_stub_with_an_odd_answer_to_the_seal_is_still_read(void **state)
{
    stub_always("vCont?", "E01");
    stub_connect(GDBSERVER);
    assert_memory_reads(0x1000, 2, RSP_ACCESS_STACK);
    stub_heard();
    assert_memory_reads(0x20000, 2, RSP_ACCESS_STACK);
    assert_null(strstr(stub_heard(), "vCont?"));
}

static void a_reply_ahead_of_its_ack_is_an_old_one(void **state)
{
    stub_connect(QEMU_USER);
    stub_once("g", "!{deaddeaddead}@+{111122223333}");
    stub_always("g", "111122223333");
    assert_register(1, "r0", "1111");
}

static void registers_behind_a_stray_stop_are_read_again(void **state)
{
    stub_connect(QEMU_USER);
    stub_once("g", "!+{T0bthread:p1.2;}{deaddeaddead}");
    stub_always("g", "111122223333");
    assert_register(1, "r0", "1111");
    assert_string_equal(stub_heard(), "g|Hgp1.1|g");
}

static void among_several_stopped_threads_a_lost_request_is_repeated(void **state)
{
    stub_connect(QEMU_USER);
    stub_once("g", "!{T0bthread:p1.2;}");
    stub_always("g", "111122223333");
    stub_once("c", "!");
    stub_once("c", "!+");
    assert_register(1, "r0", "1111");
    assert_true(rsp_resume(stub.client, false, 1, 0, &stub.error));
    assert_string_equal(stub_heard(), "g|" OFFER "|Hgp1.1|g|c|" OFFER "|c");
    assert_true(stub.clock < 2);
}

static void an_exit_during_a_stop_is_reported(void **state)
{
    bool stopped;
    stub_connect(QEMU_USER);
    stub_once("g", "!{W03}~");
    assert_fails(fetch_registers(), RSP_DISCONNECTED, "program ended");
    assert_true(rsp_poll(stub.client, 0, &stopped, &stub.stop, &stub.error) && stopped);
    assert_int_equal(stub.stop.exit_code, 3);
}

static void an_oversize_packet_ends_the_connection(void **state)
{
    static char reply[(1 << 20) + 2];
    memset(reply, '0', sizeof reply - 1);
    stub_connect(QEMU_USER);
    stub_once("g", reply);
    assert_fails(fetch_registers(), RSP_PROTOCOL, "more than");
    assert_true(rsp_broken(stub.client));
}

static void nonsense_is_quoted_as_plain_text(void **state)
{
    stub_connect(QEMU_USER);
    stub_once("g", "\033[2J\xff");
    assert_fails(fetch_registers(), RSP_PROTOCOL, "'?[2J?'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STUB_TEST(qemu_user_gets_one_request_at_a_time),
        STUB_TEST(gdbserver_is_ready_after_three_round_trips),
        STUB_TEST(a_first_stop_may_be_an_exec),
        STUB_TEST(an_unknown_stub_is_pipelined_only_without_acks),
        STUB_TEST(the_pause_that_qemu_system_reports_is_skipped),
        STUB_TEST(replies_in_pieces_of_any_size_parse_alike),
        STUB_TEST(silence_times_out),
        STUB_TEST(noise_does_not_put_off_the_time_out),
        STUB_TEST(keep_alives_put_off_the_time_out),
        STUB_TEST(endless_keep_alives_time_out),
        STUB_TEST(a_late_reply_is_not_taken_for_the_next),
        STUB_TEST(a_stub_that_stays_silent_is_given_up),
        STUB_TEST(death_in_the_middle_of_a_reply),
        STUB_TEST(damaged_packets_are_sent_again),
        STUB_TEST(lasting_damage_is_an_error),
        STUB_TEST(damage_without_acks_repeats_the_batch),
        STUB_TEST(a_doubled_reply_spoils_its_whole_batch),
        STUB_TEST(a_surplus_that_comes_late_is_not_taken_for_the_next_read),
        STUB_TEST(a_late_surplus_spoils_reads_ahead),
        STUB_TEST(true_twins_cost_one_seal),
        STUB_TEST(a_stub_with_an_odd_answer_to_the_seal_is_still_read),
        STUB_TEST(a_reply_ahead_of_its_ack_is_an_old_one),
        STUB_TEST(registers_behind_a_stray_stop_are_read_again),
        STUB_TEST(among_several_stopped_threads_a_lost_request_is_repeated),
        STUB_TEST(an_exit_during_a_stop_is_reported),
        STUB_TEST(an_oversize_packet_ends_the_connection),
        STUB_TEST(nonsense_is_quoted_as_plain_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
