#include "arch/s390/s390.h"
#include "tests/unit/support/instruction_text.h"
#include "tests/unit/support/unit.h"

#define EXPECT(hex, text) assert_string_equal(decoded_text(&arch_s390x, 0, 0, hex), text)

static void frames(void **state)
{
    EXPECT("ebef f070 0024", "[r15+112]:8=r14; [r15+120]:8=r15");    /* stmg %r14,%r15,112(%r15) */
    EXPECT("ebef f110 0004", "r14=[r15+272]:8; r15=[r15+280]:8");    /* lmg %r14,%r15,272(%r15) */
    EXPECT("ebbc bff8 ff04", "tmp=r11; r11=[tmp-8]:8; r12=[tmp]:8"); /* lmg %r11,%r12,-8(%r11) */
    EXPECT("ebf0 1000 0024", "[r1]:8=r15; [r1+8]:8=r0");             /* stmg %r15,%r0,0(%r1) */
    EXPECT("a7fb ff60", "r15=r15-160");                              /* aghi %r15,-160 */
    EXPECT("e3f0 f3c0 f671", "r15=r15-40000");                       /* lay %r15,-40000(%r15) */
    EXPECT("c2f8 fff0 bdc0", "r15=r15-0xf4240");                     /* agfi %r15,-1000000 */
    EXPECT("b904 00bf", "r11=r15");                                  /* lgr %r11,%r15 */
    EXPECT("b3c1 002f", "f2=r15");                                   /* ldgr %f2,%r15 */
    EXPECT("b3cd 00b9", "r11=f9");                                   /* lgdr %r11,%f9 */
    EXPECT("6080 f0a0", "[r15+160]:8=f8");                           /* std %f8,160(%r15) */
    EXPECT("e341 f008 0004", "r4=[r15+r1+8]:8");                     /* lg %r4,8(%r1,%r15) */
}

static void constants_and_probes(void **state)
{
    EXPECT("4110 0008", "r1=8");                                /* la %r1,8 */
    EXPECT("c010 0000 0010", "r1=4128");                        /* larl %r1,.+32 */
    EXPECT("c01f 8000 0000", "r1=0x80000000");                  /* llilf %r1,0x80000000 */
    EXPECT("a5f7 ffc0", "r15=r15&-64");                         /* nill %r15,0xffc0 */
    EXPECT("ec1f 00bc 0055", "r1=r15&-8");                      /* risbg %r1,%r15,0,188,0 */
    EXPECT("b9e9 30f2", "r15=r2-r3");                           /* sgrk %r15,%r2,%r3 */
    EXPECT("ecf1 fffc 2065", "if: compare r15,r1; jump 0xff8"); /* clgrjh %r15,%r1,.-8 */
}

static void other_results(void **state)
{
    EXPECT("1862", "clobber r6");             /* lr %r6,%r2 */
    EXPECT("b987 0062", "clobber r6,r7");     /* dlgr %r6,%r2 */
    EXPECT("98f1 2000", "clobber r0,r1,r15"); /* lm %r15,%r1,0(%r2) */
    EXPECT("b25e 0067", "clobber r6,r7");     /* srst %r6,%r7 */
    EXPECT("b34a 0080", "clobber f8,f10");    /* axbr %f8,%f0 */
    EXPECT("b31e a002", "clobber f10");       /* madbr %f10,%f0,%f2 */
    EXPECT("e780 2000 0006", "clobber f8");   /* vl %v8,0(%r2) */
    EXPECT("e780 2000 0806", "nothing");      /* vl %v24,0(%r2) */
    EXPECT("e760 0000 3021", "clobber r6");   /* vlgvg %r6,%v0,0 */
    EXPECT("d207 2000 3000", "nothing");      /* mvc 0(8,%r2),0(%r3) */
    EXPECT("0a01", "clobber r2");             /* svc 1 */
}

static void flow(void **state)
{
    EXPECT("07fe", "pc=r14; return");                  /* br %r14 */
    EXPECT("078e", "if: pc=r14; return");              /* ber %r14 */
    EXPECT("07f1", "pc=r1; indirect");                 /* br %r1 */
    EXPECT("c0e5 0000 0003", "call 0x1006");           /* brasl %r14,.+6 */
    EXPECT("0de1", "pc=r1; call indirect");            /* basr %r14,%r1 */
    EXPECT("c0f4 ffff fff8", "jump 0xff0");            /* jg .-16 */
    EXPECT("a774 0008", "if: jump 0x1010");            /* jne .+16 */
    EXPECT("a717 fffc", "if: clobber r1; jump 0xff8"); /* brctg %r1,.-8 */
    EXPECT("ec28 0008 007e", "if: jump 0x1010");       /* cije %r2,0,.+16 */
    EXPECT("ec28 e000 00fc", "if: pc=r14; return");    /* cgibe %r2,0,0(%r14) */
    EXPECT("a7f4 0001", "stop");                       /* j .+2 */
    EXPECT("a784 0001", "nothing");                    /* je .+2 */
    EXPECT("0707", "padding");                         /* nopr %r7 */
    EXPECT("c004 0000 0000", "padding");               /* brcl 0,. */
    EXPECT("07e0", "nothing");                         /* bcr 14,%r0 */
}

static void reading_the_pc_is_no_call(void **state)
{
    EXPECT("0dd0", "r13=4098");                   /* basr %r13,%r0 */
    EXPECT("a7d5 0006", "r13=4100; jump 0x100c"); /* bras %r13,.+12 */
}

static void data_stops(void **state)
{
    EXPECT("0000", "stop");
    EXPECT("e300 0000 00ff", "stop");
    EXPECT("c0e5", "stop");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames),
        cmocka_unit_test(constants_and_probes),
        cmocka_unit_test(other_results),
        cmocka_unit_test(flow),
        cmocka_unit_test(reading_the_pc_is_no_call),
        cmocka_unit_test(data_stops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
