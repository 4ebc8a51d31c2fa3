/* Walks through tables: the registers that they recover, and the ways in which they end. */
#include "arch/aarch64/aarch64.h"
#include "arch/arm/arm.h"
#include "arch/powerpc/powerpc.h"
#include "arch/x86/x86.h"
#include "tests/unit/support/fake_target.h"
#include "tests/unit/support/unit.h"

#include <stdio.h>

#define X86_CIE "01 00 01 78 10  0c0708 9001"
#define ARM_CIE "01 00 02 7c 0e  0c0d00"

#define EXPECT_TRACE(text) assert_string_equal(fake_trace(fake), text)
#define EXPECT_REGISTERS(frame, names, text) \
    assert_string_equal(fake_registers(fake, frame, names), text)

static struct fake_target *fake;

/* Functions are 0x100 bytes long, and use the section's first CIE. */
static void describe(uint64_t function, const char *instructions)
{
    emit_fde(&fake->eh_frame, 0, function, 0x100, instructions);
}

static void begin(const struct arch *arch, const char *cie, const char *registers)
{
    fake = fake_new(arch);
    emit_cie(&fake->eh_frame, cie);
    fake_add_function(fake, "function", 0x1000, 0x100);
    fake_add_function(fake, "_start", 0x3000, 0x100);
    fake_set_registers(fake, registers);
}

/* The function at 0x1000 is stopped, with its return address on top of the stack. */
static void begin_x86(const char *instructions, const char *stack)
{
    begin(&arch_x86_64, X86_CIE, "rip=1010 rsp=8000 rax=a rbx=b rbp=8040 r12=c r13=d");
    describe(0x1000, instructions);
    describe(0x3000, "0710");
    fake_store(fake, 0x8000, stack);
}

static void callee_saved_registers_are_recovered_in_every_frame(void **state)
{
    begin_x86("0e10 8302 090c00", "b1 1110"); /* rbx is pushed, and r12 is parked in rax */
    describe(0x1100, "0c0610 8602 8d03");     /* a frame pointer; r13 is pushed */
    describe(0x1200, "0c0308 140c01");        /* the CFA rests on rbx, as saved two frames below */
    fake_store(fake, 0x8000, "8100");
    fake_store(fake, 0x8038, "d2 e2 1210");
    fake_store(fake, 0x8100, "3010");
    EXPECT_TRACE("1010 cfi:1110 cfi:1210 cfi:3010 outermost");
    EXPECT_REGISTERS(0, "rsp rax rbx rbp r12 r13", "8000 a b 8040 c d");
    EXPECT_REGISTERS(1, "rsp rax rbx rbp r12 r13", "8010 ? 8100 8040 a d");
    EXPECT_REGISTERS(2, "rsp rax rbx rbp r12 r13", "8050 ? 8100 e2 a d2");
    EXPECT_REGISTERS(3, "rsp rax rbx rbp r12 r13", "8108 ? 8100 e2 8100 d2");
    assert_string_equal(fake->walk.end.message, "reached _start");
}

static void rules_read_the_callees_registers(void **state)
{
    begin_x86("09030c 090c03", "3010");
    EXPECT_TRACE("1010 cfi:3010 outermost");
    EXPECT_REGISTERS(1, "rbx r12", "c b");
}

static void a_failing_rule_loses_only_its_own_register(void **state)
{
    static const char *const rules_for_rbx[] = {
        "1003 03 2f7f00", /* a branch out of the expression */
        "1603 02 3006",   /* a load from address 0 */
        "1003 01 30",     /* saved at address 0 */
        "0903 7f",        /* held in a register that we do not track */
        "0703",
    };
    for (size_t i = 0; i < sizeof rules_for_rbx / sizeof *rules_for_rbx; i++) {
        char instructions[64];
        snprintf(instructions, sizeof instructions, "0e10 %s 8c02", rules_for_rbx[i]);
        begin_x86(instructions, "c1 3010");
        EXPECT_TRACE("1010 cfi:3010 outermost");
        EXPECT_REGISTERS(1, "rbx r12 r13", "? c1 d");
    }
}

static void a_narrow_register_takes_the_low_part_of_a_wide_one(void **state)
{
    begin(&arch_ppc64, "01 00 04 78 41 0c0100", "pc=1010 r1=8000 lr=1110");
    describe(0x1000, "0e10 9f01");
    describe(0x1100, "0e10 114100 09461f"); /* cr is in r31, which the callee saved */
    fake_store(fake, 0x8008, "1111111122222222 0 0 3010");
    EXPECT_TRACE("1010 cfi:1110 cfi:3010 outermost");
    EXPECT_REGISTERS(2, "cr", "22222222");
}

static void a_call_may_end_its_function(void **state)
{
    begin_x86("", "1200 0 3010");
    describe(0x1100, "0e10");
    describe(0x1200, "0e40");
    EXPECT_TRACE("1010 cfi:1200 cfi:3010 outermost");
}

static void a_signal_frame_makes_its_caller_exact(void **state)
{
    begin_x86("", "1111 1200 8800");
    size_t cie = emit_cie(&fake->eh_frame, "01 7a5300 01 78 10 00");
    emit_fde(&fake->eh_frame, cie, 0x1100, 0x100, "00 0f03770806 1010027700");
    describe(0x1200, "");
    fake_store(fake, 0x8800, "3010");
    EXPECT_TRACE("1010 cfi:1111 signal!:1200 cfi:3010 outermost");
}

static void addresses_wrap_at_32_bits(void **state)
{
    begin(&arch_arm, ARM_CIE, "pc=80001010 sp=8000 r7=fffffff0");
    fake->module.bias = 0xffffffff80000000;
    fake->module.start += 0x80000000;
    fake->module.end += 0x80000000;
    describe(0x1000, "0c07 a08002 8e01"); /* CFA = r7 + 0x8020 */
    fake_store(fake, 0x800c, "80003011");
    EXPECT_TRACE("80001010 cfi:80003010 outermost");
    EXPECT_REGISTERS(1, "sp", "8010");
    assert_int_equal(fake->walk.frames[1].isa, ARM_ISA_THUMB);

    struct registers first;
    registers_set(register_log_take(&fake->walk.registers, 0, &first), ARM_SP, 0xffffffff80008000);
    register_log_put(&fake->walk.registers, 0, &first);
    EXPECT_REGISTERS(0, "sp", "80008000");
}

static void signed_return_addresses_are_stripped(void **state)
{
    begin(&arch_aarch64, "01 00 04 78 1e 0c1f00", "pc=1010 sp=8000 x30=0062000000001110");
    describe(0x1000, "2d");
    describe(0x1100, "2d 0e10 9e01");
    fake_store(fake, 0x8008, "0011ab8000003010"); /* with 39-bit addresses */
    EXPECT_TRACE("1010 cfi:1110 cfi:3010 outermost");
}

/* One frame for each method: .eh_frame, .debug_frame, EXIDX, and a chain where EXIDX has no data.
 */
static void begin_mixed_arm(void)
{
    begin(&arch_arm, ARM_CIE, "pc=1010 sp=8000 lr=1111 r4=4 r11=8020 d8=88");
    describe(0x1000, "");
    emit_fde(&fake->debug_frame, emit_cie(&fake->debug_frame, ARM_CIE), 0x1000, 0x200,
             "0e08 8402 8e01");
    emit_hex(&fake->exidx, "00d0ff7f b0a8d080  f8d2ff7f 01000000"); /* at 0x1000 and 0x1300 */
    fake_store(fake, 0x8000, "41 1211  d1 d2 42 1310  0 8100 3010");
}

#define MIXED_TRACE "1010 cfi:1110 cfi:1210 exidx:1310 chain?:3010 outermost"

static void the_method_is_chosen_for_each_frame(void **state)
{
    begin_mixed_arm();
    EXPECT_TRACE(MIXED_TRACE);
    EXPECT_REGISTERS(2, "sp r4 d8 lr", "8008 41 88 ?");
    EXPECT_REGISTERS(3, "sp r4 d8 lr", "8018 42 d2000000d1 ?");
    EXPECT_REGISTERS(4, "sp r4 d8 r11", "8024 ? ? 8100");
    assert_int_equal(fake->fetches, 0);
}

static void the_cache_does_not_change_the_trace(void **state)
{
    uint32_t random = 1;
    for (unsigned round = 0; round <= 200; round++) {
        begin_mixed_arm();
        /* From full, through ever emptier, to empty. */
        for (size_t i = 0; i < FAKE_ITEM_COUNT; i++) {
            random = random * 1664525 + 1013904223;
            fake->unfetched[i] = (random >> 16) % 200 < round;
        }
        fake->unprepared_parts = round == 200 ? ~0U : round % 8;
        if (round % 3 == 1)
            fake->attempt.rows = NULL;
        EXPECT_TRACE(MIXED_TRACE);
        EXPECT_REGISTERS(3, "sp r4 d8 lr", "8018 42 d2000000d1 ?");
    }
    assert_true(fake->fetches >= 8);
}

static void recursion_is_followed_alike_with_and_without_cached_rows(void **state)
{
    for (unsigned round = 0; round < 4; round++) {
        begin_x86("", "1110 b1 1110 b2 1110 b3 1110 b4 1210");
        describe(0x1100, "0e10 8302");   /* rbx is pushed */
        describe(0x1200, "0c0610 8602"); /* a frame pointer */
        fake_set_registers(fake, "rbp=8050");
        fake_store(fake, 0x8050, "8070 1210 0 0 8090 1210 0 0 80b0 1210 0 0 e4 4010");
        if (round & 1)
            fake->attempt.rows = NULL;
        for (size_t i = 0; i < FAKE_ITEM_COUNT; i++)
            fake->unfetched[i] = round & 2;
        EXPECT_TRACE(
            "1010 cfi:1110 cfi:1110 cfi:1110 cfi:1110 cfi:1210 cfi:1210 cfi:1210 cfi:1210 corrupt");
        EXPECT_REGISTERS(4, "rip rsp rax rbx rbp r12", "1110 8038 ? b3 8050 c");
        EXPECT_REGISTERS(8, "rip rsp rax rbx rbp r12", "1210 80a0 ? b4 80b0 c");
    }
}

static void only_what_is_needed_is_fetched(void **state)
{
    begin_x86("0e10 8302", "b1 3010");
    fake->unprepared_parts = PART_DEBUG_FRAME;
    EXPECT_TRACE("1010 cfi:3010 outermost");
    assert_int_equal(fake->wanted_parts, 0);
    assert_false(fake->wanted[0]);
    assert_false(fake->wanted[FAKE_FIRST_REGISTER + X64_RBX]);
}

static void a_damaged_table_is_reported_and_passed_over(void **state)
{
    begin_x86("3f", "3010");
    emit_fde(&fake->debug_frame, emit_cie(&fake->debug_frame, X86_CIE), 0x1000, 0x100, "");
    EXPECT_TRACE("1010 cfi:3010 outermost");
    assert_int_equal(fake->damage_reports, 1);
}

static void a_smashed_stack_is_not_hidden_by_a_chain(void **state)
{
    static const char *const return_addresses[] = {"4141414141414141", "4010", "0"};
    for (size_t i = 0; i < sizeof return_addresses / sizeof *return_addresses; i++) {
        begin_x86("", return_addresses[i]);
        fake_store(fake, 0x8040, "0 3010");
        EXPECT_TRACE("1010 corrupt");
    }
}

static void a_task_may_return_to_zero_at_the_top_of_its_stack(void **state)
{
    begin_x86("", "0");
    fake->view.is_process = false;
    EXPECT_TRACE("1010 outermost");
}

static void unreadable_memory_is_named(void **state)
{
    static const char *const instructions[] = {"0e8840", "0f040a00a006", "1610040a00a006"};
    for (size_t i = 0; i < sizeof instructions / sizeof *instructions; i++) {
        begin_x86(instructions[i], "");
        EXPECT_TRACE("1010 unreadable");
        assert_string_equal(fake->walk.end.message, "cannot read memory at 0xa000");
    }
}

static void a_missing_register_is_named(void **state)
{
    begin_x86("", "1110");
    describe(0x1100, "0d00");
    EXPECT_TRACE("1010 cfi:1110 missingRegister");
    assert_string_equal(fake->walk.end.message, "the value of rax is not known");

    fake->absent_registers = SLOT_BIT(X64_RIP);
    EXPECT_TRACE("missingRegister");
}

static void invalid_or_absent_rules(void **state)
{
    begin_x86("1603023006 d0 16100113", "");
    EXPECT_TRACE("1010 noUnwindInfo");
    begin_x86("", "1110");
    EXPECT_TRACE("1010 cfi:1110 noUnwindInfo");
    assert_string_equal(fake->walk.end.message, "no unwind information for 0x1110");
}

static void an_unsaved_link_register_is_trusted_once(void **state)
{
    begin(&arch_arm, ARM_CIE, "pc=1010 sp=8000 lr=1020");
    describe(0x1000, "0e08");
    EXPECT_TRACE("1010 cfi:1020 missingRegister");
}

static void loops_are_cut(void **state)
{
    begin_x86("0e00 9000", "1020");
    EXPECT_TRACE("1010 cfi:1020 loop");

    begin_x86("0c0610 8602", "");
    fake_store(fake, 0x8040, "8060 1020 0 0 8040 1030");
    EXPECT_TRACE("1010 cfi:1020 cfi:1030 loop");
}

static void a_walk_keeps_its_place(void **state)
{
    begin_x86("", "");
    for (uint64_t i = 0; i < 400; i++)
        fake_store(fake, 0x8000 + 8 * i, i < 399 ? "1020" : "3010");
    fake_trace(fake);
    assert_false(fake->walk.ended);
    assert_int_equal(walk_advance(&fake->walk, &fake->attempt, 1000), WALK_SATISFIED);
    assert_int_equal(fake->walk.count, 401);
    assert_int_equal(fake->walk.frames[400].sp, 0x8000 + 8 * 400);
    assert_int_equal(fake->walk.end.reason, END_OUTERMOST);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(callee_saved_registers_are_recovered_in_every_frame),
        cmocka_unit_test(rules_read_the_callees_registers),
        cmocka_unit_test(a_failing_rule_loses_only_its_own_register),
        cmocka_unit_test(a_narrow_register_takes_the_low_part_of_a_wide_one),
        cmocka_unit_test(a_call_may_end_its_function),
        cmocka_unit_test(a_signal_frame_makes_its_caller_exact),
        cmocka_unit_test(addresses_wrap_at_32_bits),
        cmocka_unit_test(signed_return_addresses_are_stripped),
        cmocka_unit_test(the_method_is_chosen_for_each_frame),
        cmocka_unit_test(the_cache_does_not_change_the_trace),
        cmocka_unit_test(recursion_is_followed_alike_with_and_without_cached_rows),
        cmocka_unit_test(only_what_is_needed_is_fetched),
        cmocka_unit_test(a_damaged_table_is_reported_and_passed_over),
        cmocka_unit_test(a_smashed_stack_is_not_hidden_by_a_chain),
        cmocka_unit_test(a_task_may_return_to_zero_at_the_top_of_its_stack),
        cmocka_unit_test(unreadable_memory_is_named),
        cmocka_unit_test(a_missing_register_is_named),
        cmocka_unit_test(invalid_or_absent_rules),
        cmocka_unit_test(an_unsaved_link_register_is_trusted_once),
        cmocka_unit_test(loops_are_cut),
        cmocka_unit_test(a_walk_keeps_its_place),
    };
    return cmocka_run_group_tests(tests, NULL, fake_teardown);
}
