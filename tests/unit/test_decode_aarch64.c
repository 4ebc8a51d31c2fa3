#include "arch/aarch64/aarch64.h"
#include "tests/unit/support/instruction_text.h"
#include "tests/unit/support/unit.h"

#define AFTER(state, hex, text) \
    assert_string_equal(decoded_text(&arch_aarch64, 0, state, hex), text)
#define EXPECT(hex, text) AFTER(0, hex, text)

static void frames(void **state)
{
    EXPECT("a9be7bfd", "[sp-32]:8=x29; [sp-24]:8=x30; sp=sp-32"); /* stp x29, x30, [sp, #-32]! */
    EXPECT("a8c27bfd", "x29=[sp]:8; x30=[sp+8]:8; sp=sp+32");     /* ldp x29, x30, [sp], #32 */
    EXPECT("a9400400", "tmp=x0; x0=[tmp]:8; x1=[tmp+8]:8");       /* ldp x0, x1, [x0] */
    EXPECT("f81f0ffe", "[sp-16]:8=x30; sp=sp-16");                /* str x30, [sp, #-16]! */
    EXPECT("6d0103e8", "[sp+16]:8=d8; [sp+24]:8=?");              /* stp d8, d0, [sp, #16] */
    EXPECT("3d800be8", "[sp+32]:8=d8; [sp+40]:8=?");              /* str q8, [sp, #32] */
    EXPECT("f90203ff", "[sp+1024]:8=?");                          /* str xzr, [sp, #1024] */
    EXPECT("b81fc3b3", "[x29-4]:4=?");                            /* stur w19, [x29, #-4] */
    EXPECT("d14043ff", "sp=sp-0x10000");                          /* sub sp, sp, #16, lsl #12 */
    EXPECT("910003fd", "x29=sp");                                 /* mov x29, sp */
    EXPECT("927ae53f", "sp=x9&-64");                              /* and sp, x9, #-64 */
    EXPECT("043f57df", "tmp=-16; tmp=tmp*vg; sp=sp+tmp");         /* addvl sp, sp, #-2 */
    EXPECT("d92027ff", "sp=sp+32");                               /* stg sp, [sp], #32 */
}

static void constants_and_probes(void **state)
{
    EXPECT("d282468c", "x12=4660");                             /* mov x12, #0x1234 */
    EXPECT("f2a0004c", "x12=x12&-0xffff0001; x12=x12|0x20000"); /* movk x12, #2, lsl #16 */
    EXPECT("12800000", "x0=0xffffffff");                        /* mov w0, #-1 */
    EXPECT("b20c9fe0", "x0=0xff00ff00ff00ff0");                 /* mov x0, #0x0ff00ff00ff00ff0 */
    EXPECT("2a0103e0", "x0=x1; x0=x0&0xffffffff");              /* mov w0, w1 */
    EXPECT("cb2c63ff", "sp=sp-x12");                            /* sub sp, sp, x12 */
    EXPECT("8b2053ff", "tmp=x0&0xffffffff; tmp=tmp<<4; sp=sp+tmp"); /* add sp, sp, w0, uxtw #4 */
    EXPECT("eb2c63ff", "compare sp,x12");                           /* cmp sp, x12 */
    EXPECT("f10007ff", "nothing");                                  /* cmp sp, #1 */
    EXPECT("f0fffff0", "x16=0");                                    /* adrp x16, .-4096 */
    EXPECT("58000050", "x16=[4104]:8");                             /* ldr x16, .+8 */
}

static void flow(void **state)
{
    EXPECT("97fffffc", "call 0xff0");            /* bl .-16 */
    EXPECT("54000041", "if: jump 0x1008");       /* b.ne .+8 */
    EXPECT("b7ffffe0", "if: jump 0xffc");        /* tbnz x0, #63, .-4 */
    EXPECT("d63f03c0", "pc=x30; call indirect"); /* blr x30 */
    EXPECT("d61f0220", "pc=x17; indirect");      /* br x17 */
    EXPECT("d65f03c0", "pc=x30; return");        /* ret */
    EXPECT("d69f03e0", "trap return");           /* eret */
    EXPECT("d4000001", "clobber x0");            /* svc #0 */
    EXPECT("8b208820 d61f0000",
           "clobber x0; state 0x1; size 4"); /* add x0, x1, w0, sxtb #2 / br x0 */
    AFTER(1, "d61f0000", "pc=x0; switch");   /* br x0 */
}

static void authentication_changes_nothing(void **state)
{
    EXPECT("d503233f", "nothing");              /* paciasp */
    EXPECT("dac113fe", "nothing");              /* autia x30, sp */
    EXPECT("d503245f", "nothing");              /* bti c */
    EXPECT("d65f0bff", "pc=x30; return");       /* retaa */
    EXPECT("d73f0909", "pc=x8; call indirect"); /* blraa x8, x9 */
}

static void other_results(void **state)
{
    EXPECT("b8804413", "x0=x0+4; clobber x19");            /* ldrsw x19, [x0], #4 */
    EXPECT("f9800010", "nothing");                         /* prfm pstl1keep, [x0] */
    EXPECT("c813fc20", "clobber x19");                     /* stlxr w19, x0, [x1] */
    EXPECT("48347c40", "clobber x20,x21");                 /* casp x20, x21, x0, x1, [x2] */
    EXPECT("f8200033", "clobber x19");                     /* ldadd x0, x19, [x1] */
    EXPECT("4cdfa3e7", "sp=sp+32; clobber d8");            /* ld1 {v7.16b, v8.16b}, [sp], #32 */
    EXPECT("9e660008", "clobber x8");                      /* fmov x8, d0 */
    EXPECT("9e670008", "clobber d8");                      /* fmov d8, x0 */
    EXPECT("1e602008", "nothing");                         /* fcmp d0, #0.0 */
    EXPECT("fa411008", "nothing");                         /* ccmp x0, x1, #8, ne */
    EXPECT("d53bd053", "clobber x19");                     /* mrs x19, tpidr_el0 */
    EXPECT("0420e3f3", "tmp=8; tmp=tmp*vg; x19=tmp");      /* cntb x19 */
    EXPECT("04eee3ec", "tmp=15; tmp=tmp*vg; x12=tmp");     /* cntd x12, all, mul #15 */
    EXPECT("0430e7ec", "tmp=-8; tmp=tmp*vg; x12=x12+tmp"); /* decb x12 */
    EXPECT("0420e0f3", "clobber x19");                     /* cntb x19, vl7 */
    EXPECT("9b0d7d8c", "x12=x12*x13");                     /* mul x12, x12, x13 */
    EXPECT("d503201f", "padding");                         /* nop */
}

static void data_is_no_code(void **state)
{
    EXPECT("00000000", "stop");
    EXPECT("ffffffff", "stop");
    EXPECT("03c0", "stop; size 4");         /* cut short */
    EXPECT("d4207d00", "clobber x0; stop"); /* brk #1000 */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames),        cmocka_unit_test(constants_and_probes),
        cmocka_unit_test(flow),          cmocka_unit_test(authentication_changes_nothing),
        cmocka_unit_test(other_results), cmocka_unit_test(data_is_no_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
