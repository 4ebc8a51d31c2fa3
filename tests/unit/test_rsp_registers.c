#include "tests/unit/support/scripted_stub.h"
#include "tests/unit/support/unit.h"

#include <string.h>

#define READ "qXfer:features:read:"

static void describe_in_three_files(void)
{
    stub_always(READ "target.xml", "l<target><xi:include href='a'/><xi:include href='b'/>"
                                   "<xi:include href='c'/></target>");
    stub_always(READ "a:0,", "m<feature name='core'><reg name='xPSR' bitsize='16' regnum='25'/>");
    stub_always(READ "a:40,", "l<reg name='r0' bitsize='8' regnum='0'/>"
                              "<reg name='r1' bitsize='8'/></feature>");
    stub_always(READ "b",
                "l<feature name='vfp'><reg name='d0' bitsize='8' regnum='26'/></feature>");
    stub_always(READ "c", "l<feature name='system'><reg name='control' bitsize='3'/></feature>");
}

static void qemu_is_asked_for_includes_only_when_needed(void **state)
{
    describe_in_three_files();
    stub_connect(QEMU_USER);
    stub_always("g", "a0a1beef");
    stub_always("p1b", "02");
    assert_true(rsp_has_feature(stub.client, "core"));
    assert_false(rsp_has_feature(stub.client, "vfp"));
    assert_register(1, "cpsr xpsr", "beef");
    assert_register(1, "r1", "a1");
    assert_string_equal(stub_heard(), "g");
    assert_register(1, "control", "02");
    assert_register(1, "r", NULL);
    assert_string_equal(stub_heard(), READ "b:0,ffb|" READ "c:0,ffb|p1b");
}

static void other_stubs_have_every_file_in_g(void **state)
{
    describe_in_three_files();
    stub_connect("PacketSize=400;qXfer:features:read+");
    stub_always("g", "a0a1beefd0c0");
    assert_register(1, "control", "c0");
    assert_string_equal(stub_heard(), "Hgp1.1|g");
}

static void a_bad_later_file_costs_only_its_registers(void **state)
{
    describe_in_three_files();
    stub_always(READ "b", "l<feature><reg name='d0' bitsize='8'/><");
    stub_always("g", "a0a1beef");
    stub_connect(QEMU_USER);
    assert_register(1, "control", NULL);
    assert_register(1, "r0", "a0");
}

static void offsets_in_the_description_count(void **state)
{
    stub_always(READ, "l<target><reg name='rax' bitsize='8' offset='2'/>"
                      "<reg name='rip' bitsize='8' offset='0'/></target>");
    stub_always("g", "102030");
    stub_connect(GDBSERVER);
    assert_register(1, "rax", "30");
    assert_register(1, "rip", "10");
}

static void bad_descriptions_are_errors(void **state)
{
    static const struct {
        const char *reply;
        enum rsp_failure kind;
        const char *words;
    } cases[] = {
        {"l<target>", RSP_PROTOCOL, "not valid XML"},
        {"l<reg name='r0' bitsize='99999999999'/>", RSP_PROTOCOL, "size"},
        {"l<!DOCTYPE t [<!ENTITY a 'b'>]><t/>", RSP_PROTOCOL, "document type"},
        {"l<xi:include href='target.xml'/>", RSP_LIMIT, "64 files"},
        {"m ", RSP_LIMIT, "does not end"},
        {"m", RSP_PROTOCOL, "makes no sense"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        stub_tear_down(state);
        stub_set_up(state);
        stub_always(READ, cases[i].reply);
        assert_fails(stub_try_connect(QEMU_USER), cases[i].kind, cases[i].words);
    }
}

static void a_layout_can_stand_in_for_a_description(void **state)
{
    static const char *const malformed[] = {"r0", "r0:", ":4", "r3-r1:4", "r0-s3:4", "pc:4x"};
    size_t size = 0;
    stub_always("g", "a8a9aaffffbeef");
    stub_connect("");
    assert_false(rsp_describes_registers(stub.client));
    assert_null(rsp_architecture(stub.client));
    assert_fetched(rsp_peek_register_block_size(stub.client, 1, &size), RSP_PRESENT);
    assert_int_equal(size, 7);
    for (size_t i = 0; i < sizeof malformed / sizeof *malformed; i++)
        assert_false(rsp_assume_layout(stub.client, malformed[i]));
    assert_true(rsp_assume_layout(stub.client, "r8-r10:1 -:2 pc:2 beyond:1"));
    assert_register(1, "r10", "aa");
    assert_register(1, "pc", "beef");
    assert_register(1, "beyond", NULL);
    assert_string_equal(stub_heard(), "Hgp1.1|g");
}

static void registers_in_the_stop_reply_cost_nothing(void **state)
{
    stub_always("?", "T0501:1234;02:abcd;core:3;thread:p1.1;");
    stub_connect(GDBSERVER);
    assert_string_equal(rsp_architecture(stub.client), "toy");
    assert_register(1, "sp", "1234");
    assert_register(1, "pc", "abcd");
    assert_string_equal(stub_heard(), "");
}

static void unknown_bytes_are_not_zeros(void **state)
{
    stub_always("g", "11xx2222");
    stub_connect(GDBSERVER);
    assert_register(1, "r0", NULL);
    assert_register(1, "sp", "2222");
    assert_register(1, "pc", NULL);
    assert_register(2, "pc", NULL);
    assert_string_equal(stub_heard(), "p2|Hgp1.2 g");
}

static void all_threads_share_a_batch_and_a_lost_one_gets_nothing(void **state)
{
    struct rsp_bytes value;
    stub_once("g", "E01");
    stub_connect(GDBSERVER);
    stub_once("g", "111111111111");
    stub_once("g", "333333333333");
    stub_once("g", "333333333333");
    stub_once("Hgp1.2", "E01");
    for (int64_t thread = 3; thread > 0; thread--)
        assert_int_equal(rsp_peek_register(stub.client, thread, "pc", &value), RSP_MISSING);
    assert_register(1, "pc", "1111");
    assert_register(2, "pc", NULL);
    assert_register(3, "pc", "3333");
    assert_string_equal(stub_heard(), "g Hgp1.3 g Hgp1.2 g");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STUB_TEST(qemu_is_asked_for_includes_only_when_needed),
        STUB_TEST(other_stubs_have_every_file_in_g),
        STUB_TEST(a_bad_later_file_costs_only_its_registers),
        STUB_TEST(offsets_in_the_description_count),
        STUB_TEST(bad_descriptions_are_errors),
        STUB_TEST(a_layout_can_stand_in_for_a_description),
        STUB_TEST(registers_in_the_stop_reply_cost_nothing),
        STUB_TEST(unknown_bytes_are_not_zeros),
        STUB_TEST(all_threads_share_a_batch_and_a_lost_one_gets_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
