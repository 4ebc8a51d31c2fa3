#include "tests/unit/support/scripted_stub.h"
#include "tests/unit/support/unit.h"

#include <signal.h>
#include <string.h>

static void resume(bool step, int64_t thread, int signal)
{
    assert_true(rsp_resume(stub.client, step, thread, signal, &stub.error));
}

static bool stops_within(double seconds)
{
    bool stopped;
    assert_true(rsp_poll(stub.client, seconds, &stopped, &stub.stop, &stub.error));
    return stopped;
}

static void detach(int signal)
{
    bool must_return;
    assert_true(rsp_detach(stub.client, 1, signal, &must_return, &stub.error));
    assert_false(must_return);
}

static void signals_have_gdbs_numbers(void **state)
{
    assert_string_equal(rsp_signal_name(10), "SIGBUS");
    assert_string_equal(rsp_signal_name(30), "SIGUSR1");
    assert_string_equal(rsp_signal_name(75), "SIG63");
    assert_string_equal(rsp_signal_name(78), "SIG64");
    assert_true(!rsp_signal_name(0) && !rsp_signal_name(-1) && !rsp_signal_name(255));
    assert_int_equal(rsp_signal_on_host(10), SIGBUS);
    assert_int_equal(rsp_signal_on_host(20), SIGCHLD);
    assert_true(rsp_signal_is_crash(12) && !rsp_signal_is_crash(13));
}

static void exits_come_in_any_width(void **state)
{
    stub_connect(GDBSERVER);
    stub_once("vCont;c", "W7;process:1");
    stub_once("vCont;c", "Xb;process:1");
    resume(false, 1, 0);
    assert_true(stops_within(0) && stub.stop.kind == RSP_EXITED && stub.stop.exit_code == 7);
    resume(false, 1, 0);
    assert_true(stops_within(0) && stub.stop.kind == RSP_KILLED && stub.stop.signal == 11);
}

static void output_is_skipped_and_files_are_refused(void **state)
{
    stub_connect(QEMU_SYSTEM);
    stub_once("c", "!+{O6869}{Fopen,144/7x,0,1a4}");
    stub_once("F", "!+@{T05thread:p1.2;}");
    resume(false, 1, 0);
    assert_false(stops_within(1));
    assert_true(stops_within(5));
    assert_int_equal(stub.stop.thread, 2);
    assert_string_equal(stub_heard(), "c|F-1,2");
}

static void a_running_target_gets_nothing_but_one_interrupt(void **state)
{
    uint8_t byte;
    stub_connect(QEMU_SYSTEM);
    stub_once("c", "!+");
    resume(false, 1, 0);
    assert_int_equal(rsp_peek_memory(stub.client, 0x1000, &byte, 1, RSP_ACCESS_DATA, RSP_NO_FENCE),
                     RSP_MISSING);
    assert_fails(rsp_fetch(stub.client, &stub.error), RSP_REFUSED, "running");
    assert_true(rsp_interrupt(stub.client, &stub.error) && rsp_interrupt(stub.client, &stub.error));
    assert_string_equal(stub_heard(), "c|\x03");
}

static void steps_and_signals_name_their_thread(void **state)
{
    stub_connect(GDBSERVER);
    stub_always("vCont", "T05thread:p1.1;");
    resume(true, 26, 0);
    assert_true(stops_within(0));
    resume(false, 2, 30);
    assert_string_equal(stub_heard(), "vCont;s:p1.1a|vCont;C1e:p1.2;c");
}

static void without_vcont_a_step_does_not_confine_the_next_run(void **state)
{
    stub_always("vCont?", "");
    stub_connect("");
    stub_always("s", "T05thread:p1.2;");
    resume(true, 2, 0);
    assert_true(stops_within(0));
    resume(false, 2, 0);
    assert_string_equal(stub_heard(), "vCont?|Hcp1.2|s|Hc0|c");
}

static void harmless_signals_are_passed_once(void **state)
{
    stub_connect("PacketSize=400;QPassSignals+");
    stub_always("c", "T0bthread:p1.1;");
    resume(false, 1, 0);
    assert_non_null(strstr(stub_heard(), "QPassSignals:1;3;7;9;d;e;"));
    assert_true(stops_within(0));
    resume(false, 1, 0);
    assert_string_equal(stub_heard(), "c");
}

static void a_refused_resume_leaves_the_target_stopped(void **state)
{
    bool stopped;
    stub_connect(QEMU_USER);
    stub_once("c", "E22");
    resume(false, 1, 0);
    assert_fails(rsp_poll(stub.client, 1, &stopped, &stub.stop, &stub.error), RSP_REFUSED, "E22");
    assert_memory_reads(0x1000, 1, RSP_ACCESS_DATA);
}

static void a_stale_reply_to_a_resume_ends_the_connection(void **state)
{
    bool stopped;
    stub_connect(QEMU_USER);
    stub_once("c", "!{0000}");
    resume(false, 1, 0);
    assert_fails(rsp_poll(stub.client, 1, &stopped, &stub.stop, &stub.error), RSP_PROTOCOL, "0000");
    assert_true(rsp_broken(stub.client));
}

static void a_hang_up_is_noticed_while_stopped(void **state)
{
    bool stopped;
    stub_connect(QEMU_USER);
    stub_say("{T0bthread:p1.2;}@~");
    assert_false(stops_within(1));
    assert_fails(rsp_poll(stub.client, 5, &stopped, &stub.stop, &stub.error), RSP_DISCONNECTED,
                 "closed");
}

static bool insert(uint64_t address, bool is_ram)
{
    return rsp_insert_breakpoint(stub.client, address, 2, is_ram, &stub.error);
}

static void an_emulators_breakpoints_fall_back_to_hardware(void **state)
{
    stub_always("vAttach", "E22");
    stub_connect(QEMU_SYSTEM);
    stub_always("Z1,100,", "OK");
    stub_always("z1", "OK");
    stub_always("Z0,200,", "E01");
    assert_true(insert(0x100, false) && insert(0x100, false));
    assert_fails(insert(0x200, false), RSP_REFUSED, "E01");
    assert_true(rsp_remove_breakpoint(stub.client, 0x200, &stub.error));
    assert_true(rsp_remove_breakpoint(stub.client, 0x100, &stub.error));
    assert_string_equal(stub_heard(), "Z0,100,2|Z1,100,2|Z0,200,2|Z1,200,2|z1,100,2");
}

static void a_board_with_no_map_is_written_to_only_in_ram(void **state)
{
    stub_connect("");
    stub_always("Z0", "OK");
    stub_always("Z1,100,", "E01");
    stub_always("Z1,200,", "E02");
    assert_fails(insert(0x100, false), RSP_REFUSED, "--ram");
    assert_true(insert(0x200, true));
    assert_true(insert(0x300, false)); /* the stub has no hardware ones at all */
    assert_string_equal(stub_heard(), "Z1,100,2|Z1,200,2|Z0,200,2|Z1,300,2|Z0,300,2");
}

static void a_boards_flash_is_never_written_to(void **state)
{
    stub_connect("qXfer:memory-map:read+");
    stub_always("qXfer:memory-map",
                "l<memory-map><memory type='flash' start='0x0' length='0x400'/>"
                "<memory type='ram' start='0x400' length='0x400'/></memory-map>");
    stub_always("Z0", "OK");
    assert_fails(insert(0x3fe, true), RSP_REFUSED, "in flash");
    assert_null(strstr(stub_heard(), "Z0"));
    assert_true(insert(0x400, false));
    assert_string_equal(stub_heard(), "Z1,400,2|Z0,400,2");
}

static void qemu_user_is_given_the_signal_until_it_dies(void **state)
{
    stub_connect(QEMU_USER);
    stub_once("vCont;S", "T06thread:p1.1;");
    stub_once("vCont;S", "!+{X06}~");
    detach(11);
    assert_string_equal(stub_heard(), "vCont;S0b:p1.1|vCont;S06:p1.1");
}

static void gdbserver_delivers_the_signal_itself(void **state)
{
    stub_always("?", "T0bthread:p1.1;");
    stub_connect(GDBSERVER);
    stub_once("D", "!{OK}~");
    detach(11);
    assert_string_equal(stub_heard(), "D;1");
}

static void a_machine_takes_no_signal_and_plain_ids_no_process(void **state)
{
    stub_always("?", "T05thread:01;");
    stub_connect(QEMU_SYSTEM);
    detach(5);
    assert_string_equal(stub_heard(), "D");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STUB_TEST(signals_have_gdbs_numbers),
        STUB_TEST(exits_come_in_any_width),
        STUB_TEST(output_is_skipped_and_files_are_refused),
        STUB_TEST(a_running_target_gets_nothing_but_one_interrupt),
        STUB_TEST(steps_and_signals_name_their_thread),
        STUB_TEST(without_vcont_a_step_does_not_confine_the_next_run),
        STUB_TEST(harmless_signals_are_passed_once),
        STUB_TEST(a_refused_resume_leaves_the_target_stopped),
        STUB_TEST(a_stale_reply_to_a_resume_ends_the_connection),
        STUB_TEST(a_hang_up_is_noticed_while_stopped),
        STUB_TEST(an_emulators_breakpoints_fall_back_to_hardware),
        STUB_TEST(a_board_with_no_map_is_written_to_only_in_ram),
        STUB_TEST(a_boards_flash_is_never_written_to),
        STUB_TEST(qemu_user_is_given_the_signal_until_it_dies),
        STUB_TEST(gdbserver_delivers_the_signal_itself),
        STUB_TEST(a_machine_takes_no_signal_and_plain_ids_no_process),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
