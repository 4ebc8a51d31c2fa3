/* Walks without tables: frame-pointer and back chains, and the link register. */
#include "arch/aarch64/aarch64.h"
#include "arch/arm/arm.h"
#include "arch/powerpc/powerpc.h"
#include "arch/x86/x86.h"
#include "tests/unit/support/fake_target.h"
#include "tests/unit/support/unit.h"

#define EXPECT_TRACE(text) assert_string_equal(fake_trace(fake), text)
#define CHAIN_TRACE "1010 chain?:1110 chain?:3010 outermost"

static struct fake_target *fake;

static void begin(const struct arch *arch, const char *registers, const char *stack)
{
    fake = fake_new(arch);
    fake_add_function(fake, "__clone", 0x2000, 0x100);
    fake_add_function(fake, "_start", 0x3000, 0x100);
    fake_set_registers(fake, registers);
    fake_store(fake, 0x8000, stack);
}

static void x86_frame_pointers(void **state)
{
    begin(&arch_x86_64, "rip=1010 rsp=8000 rbp=8008 rbx=b", "0 8020 1110 0 0 3010");
    EXPECT_TRACE(CHAIN_TRACE);
    assert_string_equal(fake_registers(fake, 1, "rsp rbp rbx"), "8018 8020 ?");
}

static void aarch64_records_hide_the_stack_pointer(void **state)
{
    begin(&arch_aarch64, "pc=1010 sp=8000 x29=8000", "8018 62000000001110 0 0 3010");
    EXPECT_TRACE(CHAIN_TRACE);
    assert_false(fake->walk.frames[1].has_sp);
}

static void arm_conventions(void **state)
{
    begin(&arch_arm, "pc=1010 sp=8000 r11=8004", "8010 1110 1234 0 3010"); /* gcc */
    EXPECT_TRACE(CHAIN_TRACE);
    begin(&arch_arm, "pc=1010 sp=8000 r11=800c", "801c 8010 1110 100c 0 8020 3010 110c"); /* APCS */
    EXPECT_TRACE(CHAIN_TRACE);
    /* clang, with a pointer to a function saved just below the record */
    begin(&arch_arm, "pc=1010 sp=8000 r11=8004", "1234 8010 1110 0 0 3010");
    EXPECT_TRACE(CHAIN_TRACE);
    begin(&arch_arm, "pc=1010 sp=8000 r7=8000 cpsr=20", "800c 1111 0 0 3011"); /* clang's Thumb */
    EXPECT_TRACE(CHAIN_TRACE);
}

/* The ABI vouches for the chain of a function that has made a call, but not for a stopped one's. */
static void powerpc_back_chains(void **state)
{
    begin(&arch_ppc, "pc=1010 r1=8000", "8010 0 0 0  8020 1110 0 0  0 3010");
    EXPECT_TRACE(CHAIN_TRACE);
    begin(&arch_ppc, "pc=0 lr=1010 r1=8000", "8010 0 0 0  8020 1110 0 0  0 3010");
    EXPECT_TRACE("0 link:1010 chain:1110 chain:3010 outermost");
    begin(&arch_ppc64le, "pc=0 lr=1010 r1=8000", "8020 0 0 0  8040 0 1110 0  0 0 41414141");
    EXPECT_TRACE("0 link:1010 chain:1110 corrupt");
    begin(&arch_ppc64, "pc=0 lr=1010 r1=8000", "8000 0 1110");
    EXPECT_TRACE("0 link:1010 noUnwindInfo");
}

static void a_register_that_is_no_frame_pointer_is_not_followed(void **state)
{
    static const char *const registers[] = {"rbp=0",    "rbp=8000", "rbp=8011",
                                            "rbp=8010", "rbp=8020", "rbp=40000000"};
    for (size_t i = 0; i < sizeof registers / sizeof *registers; i++) {
        begin(&arch_x86_64, "rip=1010 rsp=8010", "0 3010  0 4010  0 8100");
        fake_set_registers(fake, registers[i]);
        EXPECT_TRACE("1010 noUnwindInfo");
    }
}

static void a_chain_must_rise(void **state)
{
    begin(&arch_aarch64, "pc=1010 sp=8000 x29=8000", "8000 1110");
    EXPECT_TRACE("1010 chain?:1110 noUnwindInfo");
    begin(&arch_x86_64, "rip=1010 rsp=8000 rbp=8000", "8000 1110");
    EXPECT_TRACE("1010 chain?:1110 noUnwindInfo");
}

static void a_call_through_a_bad_pointer(void **state)
{
    begin(&arch_x86_64, "rip=0 rsp=8000 rbx=b", "3010");
    EXPECT_TRACE("0 link:3010 outermost");
    assert_string_equal(fake_registers(fake, 1, "rsp rbx"), "8008 b");
    begin(&arch_arm, "pc=4010 sp=8000 lr=3011", ""); /* into the module's data */
    EXPECT_TRACE("4010 link:3010 outermost");
    begin(&arch_aarch64, "pc=8800 sp=8000 x30=3010",
          ""); /* readable, so it may have been running */
    EXPECT_TRACE("8800 link?:3010 outermost");
}

static void a_link_that_leads_nowhere_is_dropped(void **state)
{
    begin(&arch_aarch64, "pc=41414141 sp=8000 x30=41414141", "");
    EXPECT_TRACE("41414141 noUnwindInfo");
    begin(&arch_x86_64, "rip=41414141 rsp=8000", "8100");
    EXPECT_TRACE("41414141 noUnwindInfo");
}

static void threads_begin_in_clone(void **state)
{
    begin(&arch_arm, "pc=0 sp=8000 lr=2011", "");
    EXPECT_TRACE("0 link:2010 outermost");
    assert_string_equal(fake->walk.end.message, "reached __clone");
    begin(&arch_arm, "pc=2010 sp=8000", "");
    EXPECT_TRACE("2010 noUnwindInfo");
}

static void a_stripped_program_ends_near_its_entry(void **state)
{
    begin(&arch_arm, "pc=0 sp=8000 lr=3021", "");
    fake->contents.symbol_count = 0;
    EXPECT_TRACE("0 link:3020 outermost");
    fake_set_registers(fake, "lr=3201");
    EXPECT_TRACE("0 link:3200 noUnwindInfo");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(x86_frame_pointers),
        cmocka_unit_test(aarch64_records_hide_the_stack_pointer),
        cmocka_unit_test(arm_conventions),
        cmocka_unit_test(powerpc_back_chains),
        cmocka_unit_test(a_register_that_is_no_frame_pointer_is_not_followed),
        cmocka_unit_test(a_chain_must_rise),
        cmocka_unit_test(a_call_through_a_bad_pointer),
        cmocka_unit_test(a_link_that_leads_nowhere_is_dropped),
        cmocka_unit_test(threads_begin_in_clone),
        cmocka_unit_test(a_stripped_program_ends_near_its_entry),
    };
    return cmocka_run_group_tests(tests, NULL, fake_teardown);
}
