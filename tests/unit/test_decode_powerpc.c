#include "arch/powerpc/powerpc.h"
#include "tests/unit/support/instruction_text.h"
#include "tests/unit/support/unit.h"

#define PPC(hex, text) assert_string_equal(decoded_text(&arch_ppc, 0, 0, hex), text)
#define PPC64(hex, text) assert_string_equal(decoded_text(&arch_ppc64, 0, 0, hex), text)
#define PPC64LE(hex, text) assert_string_equal(decoded_text(&arch_ppc64le, 0, 0, hex), text)

static void frames(void **state)
{
    PPC("7c0802a6", "r0=lr");                                       /* mflr r0 */
    PPC("7c0803a6", "lr=r0");                                       /* mtlr r0 */
    PPC("9421ffe0", "tmp=r1-32; [tmp]:4=r1; r1=tmp");               /* stwu r1,-32(r1) */
    PPC("7c21016e", "tmp=r1+r0; [tmp]:4=r1; r1=tmp");               /* stwux r1,r1,r0 */
    PPC("90010024", "[r1+36]:4=r0");                                /* stw r0,36(r1) */
    PPC("81610000", "r11=[r1]:4");                                  /* lwz r11,0(r1) */
    PPC("7c3f0b78", "r31=r1");                                      /* mr r31,r1 */
    PPC("bfa10014", "[r1+20]:4=r29; [r1+24]:4=r30; [r1+28]:4=r31"); /* stmw r29,20(r1) */
    PPC("bbc10018", "r30=[r1+24]:4; r31=[r1+28]:4");                /* lmw r30,24(r1) */
    PPC("dbe1fff8", "[r1-8]:8=f31");                                /* stfd f31,-8(r1) */
    PPC("d8210008", "[r1+8]:8=?");                                  /* stfd f1,8(r1) */
    PPC("c1c10008", "clobber f14");                                 /* lfs f14,8(r1) */
    PPC("8c640001", "tmp=r4+1; r4=tmp; clobber r3");                /* lbzu r3,1(r4) */
    PPC64("f821ff91", "tmp=r1-112; [tmp]:8=r1; r1=tmp");            /* stdu r1,-112(r1) */
    PPC64("7c21616a", "tmp=r1+r12; [tmp]:8=r1; r1=tmp");            /* stdux r1,r1,r12 */
    PPC64("e8610006", "clobber r3");                                /* lwa r3,4(r1) */
    PPC64LE("f8010010", "[r1+16]:8=r0");                            /* std r0,16(r1) */
    PPC64LE("ebe1fff8", "r31=[r1-8]:8");                            /* ld r31,-8(r1) */
    PPC64LE("04000001 e4612344", "r3=[r1+0x12344]:8");              /* pld r3,0x12344(r1) */
    PPC64LE("06100000 38600040", "r3=4160");                        /* paddi r3,0,64,1 */
    PPC64LE("0403ffff f7e1fff8", "[r1-8]:8=r31");                   /* pstd r31,-8(r1) */
}

static void constants_and_probes(void **state)
{
    PPC("3c00fffe", "r0=-0x20000");    /* lis r0,-2 */
    PPC("60007960", "r0=r0|31072");    /* ori r0,r0,0x7960 */
    PPC("3860ffff", "r3=-1");          /* li r3,-1 */
    PPC("80600010", "r3=[16]:4");      /* lwz r3,16(0) */
    PPC("542006be", "r0=r1&63");       /* clrlwi r0,r1,26 */
    PPC("54200032", "r0=r1&-64");      /* clrrwi r0,r1,6 */
    PPC("2000ff80", "r0=-r0-128");     /* subfic r0,r0,-128 */
    PPC("7c290850", "r1=r1-r9");       /* subf r1,r9,r1 */
    PPC("7c016000", "compare r1,r12"); /* cmpw r1,r12 */
    PPC("7c036000", "nothing");        /* cmpw r3,r12 */
    PPC64("780007c6", "r0=r0<<32");    /* sldi r0,r0,32 */
    PPC64("78200664", "r0=r1&-64");    /* clrrdi r0,r1,6 */
    PPC64("7c6400d0", "r3=-r4");       /* neg r3,r4 */
}

static void other_results(void **state)
{
    PPC("7d800026", "clobber r12");                                     /* mfcr r12 */
    PPC("7c6429d6", "clobber r3");                                      /* mullw r3,r4,r5 */
    PPC("7c832838", "clobber r3");                                      /* and r3,r4,r5 */
    PPC("ff811000", "nothing");                                         /* fcmpu cr7,f1,f2 */
    PPC("ffe1102a", "clobber f31");                                     /* fadd f31,f1,f2 */
    PPC("60000000", "padding");                                         /* nop */
    PPC("44000002", "clobber r0,r3,r4,r5,r6,r7,r8,r9,r10,r11,r12,ctr"); /* sc */
    PPC64("7c230066", "clobber r3");                                    /* mfvsrd r3,vs1 */
    PPC64("f3e10c90", "clobber f31");                                   /* xxlor vs31,vs1,vs1 */
    PPC64("f3e10c91", "nothing");                                       /* xxlor vs63,vs1,vs1 */
    PPC64("1064160d", "clobber r3");                                    /* vextublx r3,r4,v2 */
    PPC64("60420000", "padding");                                       /* ori r2,r2,0 */
}

static void flow(void **state)
{
    PPC("4e800020", "pc=lr; return");                  /* blr */
    PPC("4d820020", "if: pc=lr; return");              /* beqlr */
    PPC("4e000020", "if: pc=lr; clobber ctr; return"); /* bdnzlr */
    PPC("4200fff8", "if: clobber ctr; jump 0xff8");    /* bdnz .-8 */
    PPC("40820010", "if: jump 0x1010");                /* bne .+16 */
    PPC("4bfffff0", "jump 0xff0");                     /* b .-16 */
    PPC("48000021", "call 0x1020");                    /* bl .+32 */
    PPC("48000103", "call 0x100");                     /* bla 0x100 */
    PPC("4e800420", "pc=ctr; indirect");               /* bctr */
    PPC("4e800421", "pc=ctr; call indirect");          /* bctrl */
    PPC("4c000064", "pc=srr0; trap return");           /* rfi */
    PPC("7fe00008", "stop");                           /* trap */
    PPC("7c832008", "nothing");                        /* tweq r3,r4 */
}

static void reading_the_pc_is_no_call(void **state)
{
    PPC("429f0005", "clobber lr");                   /* bcl 20,31,.+4 */
    PPC("429f0009", "clobber lr; jump 0x1008");      /* bcl 20,31,.+8 */
    PPC("48000005 7fc802a6", "clobber lr; size 4");  /* bl .+4; mflr r30 */
    PPC("48000005 9421fff0", "call 0x1004; size 4"); /* bl .+4; stwu r1,-16(r1) */
}

static void data_stops(void **state)
{
    PPC("00000000", "stop");
    PPC("7c000002", "stop");
    PPC("f8010010", "stop"); /* std r0,16(r1) */
    PPC("94000000", "stop");
    PPC("4e80", "stop; size 4"); /* cut short */
    PPC64("04000000", "stop");   /* cut short */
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
