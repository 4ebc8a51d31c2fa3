/* Signal frames that no emulator makes: the kernel's on 64-bit PowerPC, and damaged ones. */
#include "arch/powerpc/powerpc.h"
#include "tests/unit/support/fake_target.h"
#include "tests/unit/support/unit.h"

static struct fake_target *fake;

/* A frame at 0x8000, for signal 10, whose trampoline is at 0x8f00. */
static void begin(const char *registers)
{
    fake = fake_new(&arch_ppc64);
    fake_add_function(fake, "_start", 0x3000, 0x100);
    fake_set_registers(fake, registers);
    fake_store(fake, 0x8f00, "38210080380000ac 4400000200000000");
    fake_store(fake, 0x8000 + 328, "a00000000 0 0 8168  0 8e00");
    fake_store(fake, 0x8168 + 31 * 8, "1234 3010");
}

static void kernel_frame_at_each_instruction(void **state)
{
    static const char *const stops[] = {"pc=8f00 r1=8000", "pc=8f04 r1=8080", "pc=8f08 r1=8080"};
    for (size_t i = 0; i < 3; i++) {
        begin(stops[i]);
        fake_trace(fake);
        assert_int_equal(fake->walk.count, 2);
        assert_int_equal(fake->walk.frames[0].kind, FRAME_SIGNAL);
        assert_string_equal(fake->walk.causes[0].name, "SIGUSR1");
        assert_string_equal(fake_registers(fake, 1, "pc r1 r31"), "3010 8e00 1234");
    }
}

static void frame_that_points_elsewhere_ends_the_stack(void **state)
{
    begin("pc=8f00 r1=8000");
    fake_store(fake, 0x8000 + 352, "8400");
    fake_trace(fake);
    assert_int_equal(fake->walk.count, 1);
    assert_int_equal(fake->walk.end.reason, END_CORRUPT);
}

static void frame_that_leads_to_itself_ends_the_stack(void **state)
{
    begin("pc=8f00 r1=8000");
    fake_store(fake, 0x8168, "0 8000");
    fake_store(fake, 0x8168 + 32 * 8, "8f00");
    fake_trace(fake);
    assert_int_equal(fake->walk.end.reason, END_LOOP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernel_frame_at_each_instruction),
        cmocka_unit_test(frame_that_points_elsewhere_ends_the_stack),
        cmocka_unit_test(frame_that_leads_to_itself_ends_the_stack),
    };
    return cmocka_run_group_tests(tests, NULL, fake_teardown);
}
