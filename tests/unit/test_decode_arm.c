#include "arch/arm/arm.h"
#include "tests/unit/support/instruction_text.h"
#include "tests/unit/support/unit.h"

#define EXPECT(arch, isa, state, hex, text) \
    assert_string_equal(decoded_text(&(arch), isa, state, hex), text)
#define ARM(hex, text) EXPECT(arch_arm, ARM_ISA_ARM, 0, hex, text)
#define THUMB(hex, text) THUMB_AFTER(0, hex, text)
#define THUMB_AFTER(state, hex, text) EXPECT(arch_arm, ARM_ISA_THUMB, state, hex, text)

static void thumb_frames(void **state)
{
    THUMB("b510", "[sp-8]:4=r4; [sp-4]:4=lr; sp=sp-8");            /* push {r4, lr} */
    THUMB("e8bd 8100", "r8=[sp]:4; pc=[sp+4]:4; sp=sp+8; return"); /* pop.w {r8, pc} */
    THUMB("f84d ed04", "sp=sp-4; [sp]:4=lr");                      /* str lr, [sp, #-4]! */
    THUMB("f85d fb04", "pc=[sp]:4; sp=sp+4; return");              /* ldr pc, [sp], #4 */
    THUMB("e96d 4502", "sp=sp-8; [sp]:4=r4; [sp+4]:4=r5");         /* strd r4, r5, [sp, #-8]! */
    THUMB("e9d0 0100", "tmp=r0; r0=[tmp]:4; r1=[tmp+4]:4");        /* ldrd r0, r1, [r0] */
    THUMB("b0ff", "sp=sp-508");                                    /* sub sp, #508 */
    THUMB("f6ad 7dff", "sp=sp-4095");                              /* subw sp, sp, #4095 */
    THUMB("f5ad 3d88", "sp=sp-0x11000");                           /* sub.w sp, sp, #0x11000 */
    THUMB("af02", "r7=sp+8");                                      /* add r7, sp, #8 */
    THUMB("46bd", "sp=r7");                                        /* mov sp, r7 */
    THUMB("ed2d 7b04", "[sp-16]:8=?; [sp-8]:8=d8; sp=sp-16");      /* vpush {d7-d8} */
    THUMB("ecbd fb04", "d15=[sp]:8; sp=sp+16");                    /* vpop {d15-d16} */
    THUMB("80fc", "[r7+6]:2=?");                                   /* strh r4, [r7, #6] */
}

static void thumb_constants(void **state)
{
    THUMB("bf00", "padding");                             /* nop */
    THUMB("4b02", "r3=[4108]:4");                         /* ldr r3, [pc, #8] */
    THUMB("f85f c008", "r12=[4092]:4");                   /* ldr.w ip, [pc, #-8] */
    THUMB("447b", "r3=r3+4100");                          /* add r3, pc */
    THUMB("f2c8 0401", "r4=r4&65535; r4=r4|-0x7fff0000"); /* movt r4, #0x8001 */
    THUMB("f04f 1012", "r0=0x120012");                    /* mov.w r0, #0x00120012 */
    THUMB("031b", "tmp=r3<<12; r3=tmp");                  /* lsls r3, r3, #12 */
    THUMB("425b", "r3=-r3");                              /* negs r3, r3 */
    THUMB("f36f 0405", "r4=r4&-64");                      /* bfc r4, #0, #6 */
    THUMB("45a5", "compare sp,r4");                       /* cmp sp, r4 */
}

static void thumb_flow(void **state)
{
    THUMB("b308", "if: jump 0x1046");                 /* cbz r0, .+70 */
    THUMB("f47f af7e", "if: jump 0xf00");             /* bne.w .-256 */
    THUMB("f000 f000", "call 0x401004");              /* bl .+0x400004 */
    THUMB("f000 e802", "call 0x1008; isa 0");         /* blx .+8 */
    THUMB("4798", "pc=r3; call indirect");            /* blx r3 */
    THUMB("4770", "pc=lr; return");                   /* bx lr */
    THUMB("4718", "pc=r3; indirect");                 /* bx r3 */
    THUMB("4778", "jump 0x1004; isa 0");              /* bx pc */
    THUMB("df00", "clobber r0");                      /* svc 0 */
    THUMB("f00f c005", "if: clobber lr; jump 0xffc"); /* le lr, .-4 */
}

static void thumb_1_returns(void **state)
{
    /* pop {r3}; add sp, #8; bx r3 */
    THUMB("bc08 b002 4718", "r3=[sp]:4; sp=sp+4; state 0x20; size 2");
    THUMB_AFTER(0x20, "b002", "sp=sp+8; state 0x20");
    THUMB_AFTER(0x20, "4718", "pc=r3; return");
    THUMB("bc02 4708", "r1=[sp]:4; sp=sp+4; state 0x20; size 2"); /* pop {r1}; bx r1 */
    THUMB("bc02 4718", "r1=[sp]:4; sp=sp+4; size 2");             /* pop {r1}; bx r3 */
}

static void it_blocks(void **state)
{
    THUMB("bf06", "nothing; state 0x6");              /* itte eq */
    THUMB_AFTER(0x06, "2001", "if: r0=1; state 0xc"); /* moveq r0, #1 */
    THUMB_AFTER(0x0c, "2001", "if: r0=1; state 0x18");
    THUMB_AFTER(0x18, "4770", "if: pc=lr; return"); /* bxne lr */
    THUMB_AFTER(0xe8, "2001", "r0=1");              /* moval r0, #1 */
}

static void jump_tables(void **state)
{
    THUMB("e8df f000 0902", "switch 0x1008; size 4");   /* tbb [pc, r0] / .byte 2, 9 */
    THUMB("e8df f010 0100", "switch 0x1204; size 4");   /* tbh [pc, r0, lsl #1] / .short 256 */
    THUMB("441a 4710", "r2=r2+r3; state 0x10; size 2"); /* add r2, r3 / bx r2 */
    THUMB_AFTER(0x10, "4710 bf00 00000021", "pc=r2; switch 0x1024; size 2"); /* bx r2 */
    THUMB("4710 bf00 00000021", "pc=r2; indirect; size 2");       /* the same, before a literal */
    ARM("908ff103", "if: tmp=r3<<2; pc=tmp+4104; switch 0x1008"); /* addls pc, pc, r3, lsl #2 */
    /* ldr pc, [pc, r3, lsl #2] */
    ARM("e79ff103 ea000000 00001040", "tmp=r3<<2; pc=[tmp+4104]:4; switch 0x1040; size 4");
    ARM("e08ff00c", "pc=r12+4104; indirect"); /* add pc, pc, ip */
}

static void arm_lists(void **state)
{
    ARM("e8a00030", "[r0]:4=r4; [r0+4]:4=r5; r0=r0+8"); /* stmia r0!, {r4, r5} */
    ARM("e98d8010", "[sp+4]:4=r4; [sp+8]:4=?");         /* stmib sp, {r4, pc} */
    ARM("e8300030", "r4=[r0-4]:4; r5=[r0]:4; r0=r0-8"); /* ldmda r0!, {r4, r5} */
    ARM("e91ba800",
        "tmp=r11; r11=[tmp-12]:4; sp=[tmp-8]:4; pc=[tmp-4]:4; return"); /* ldmdb fp, {fp, sp, pc} */
    ARM("08bd8010", "if: r4=[sp]:4; pc=[sp+4]:4; sp=sp+8; return");     /* popeq {r4, pc} */
    ARM("e8d06002", "r1=[r0]:4");                                       /* ldm r0, {r1, sp, lr}^ */
}

static void arm_flow(void **state)
{
    ARM("1bfffffc", "if: call 0xff8");                    /* blne .-8 */
    ARM("fb000000", "call 0x100a; isa 1");                /* blx .+10 */
    ARM("e1a0f00e", "pc=lr; return");                     /* mov pc, lr */
    ARM("e1a0e00f e12fff13", "pc=r3; call indirect");     /* mov lr, pc / bx r3 */
    ARM("e1a0e00f e59df000", "pc=[sp]:4; call indirect"); /* mov lr, pc / ldr pc, [sp] */
    ARM("e1a0e00f e1a00001", "lr=4104; size 4");          /* mov lr, pc / mov r0, r1 */
    ARM("e1a0e00f e1b0f00e", "lr=4104; size 4");          /* mov lr, pc / movs pc, lr */
    ARM("e5bcf008", "r12=r12+8; pc=[r12]:4; indirect");   /* ldr pc, [ip, #8]! */
}

static void exceptions(void **state)
{
    ARM("e25ef004", "pc=lr-4; trap return");                           /* subs pc, lr, #4 */
    ARM("e8fd8000", "pc=[sp]:4; sp=sp+4; trap return");                /* ldm sp!, {pc}^ */
    ARM("f96d0513", "[sp-8]:4=lr; [sp-4]:4=?; sp=sp-8");               /* srsdb sp!, #19 */
    ARM("f8bd0a00", "pc=[sp]:4; cpsr=[sp+4]:4; sp=sp+8; trap return"); /* rfeia sp! */
    ARM("f1020013", "clobber sp,lr");                                  /* cps #19 */
    THUMB("f3de 8f04", "pc=lr-4; trap return");                        /* subs pc, lr, #4 */
    THUMB("f380 8808", "clobber sp");                                  /* msr msp, r0 */
    THUMB("f380 8809", "nothing");                                     /* msr psp, r0 */
    THUMB("b672", "nothing");                                          /* cpsid i */
}

static void other_results(void **state)
{
    THUMB("fba0 4501", "clobber r4,r5"); /* umull r4, r5, r0, r1 */
    THUMB("fbb0 f4f1", "clobber r4");    /* udiv r4, r0, r1 */
    THUMB("e841 0400", "clobber r4");    /* strex r4, r0, [r1] */
    THUMB("f890 f000", "nothing");       /* pld [r0] */
    THUMB("ec55 4b10", "clobber r4,r5"); /* vmov r4, r5, d0 */
    THUMB("eef1 fa10", "nothing");       /* vmrs APSR_nzcv, fpscr */
    THUMB("ee70 8a20", "clobber d8");    /* vadd.f32 s17, s0, s1 */
    THUMB("eeb4 8b40", "nothing");       /* vcmp.f64 d8, d0 */
    THUMB("f924 0a0d", "r4=r4+16");      /* vld1.8 {d0-d1}, [r4]! */
    THUMB("ea54 05cf", "clobber r4,r5"); /* lsll r4, r5, #3 */
    ARM("e1b04f9f", "clobber r4,r5");    /* ldrexd r4, r5, [r0] */
    ARM("fcb28844", "clobber d8,d9");    /* vcmla.f32 q4, q1, q2, #90 */
}

static void data_is_no_code(void **state)
{
    THUMB("deff", "stop");         /* udf #255 */
    THUMB("f7f0 a000", "stop");    /* udf.w #0 */
    THUMB("f000", "stop; size 4"); /* cut short */
    THUMB("b400", "stop");         /* push {} */
    ARM("e7f000f0", "stop");       /* udf */
    ARM("00000000", "stop");
    ARM("ffffffff", "stop");
    ARM("0000f004", "stop"); /* andeq pc, r0, r4 */
}

static void big_endian(void **state)
{
    /* tbh, whose table is data */
    EXPECT(arch_armeb, ARM_ISA_THUMB, 0, "dfe8 10f0 0100", "switch 0x1204; size 4");
    EXPECT(arch_armeb_be32, ARM_ISA_THUMB, 0, "e8df f010 0100", "switch 0x1204; size 4");
    /* sub sp, sp, #8 */
    EXPECT(arch_armeb, ARM_ISA_ARM, 0, "08d04de2", "sp=sp-8");
    EXPECT(arch_armeb_be32, ARM_ISA_ARM, 0, "e24dd008", "sp=sp-8");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(thumb_frames),    cmocka_unit_test(thumb_constants),
        cmocka_unit_test(thumb_flow),      cmocka_unit_test(thumb_1_returns),
        cmocka_unit_test(it_blocks),       cmocka_unit_test(jump_tables),
        cmocka_unit_test(arm_lists),       cmocka_unit_test(arm_flow),
        cmocka_unit_test(exceptions),      cmocka_unit_test(other_results),
        cmocka_unit_test(data_is_no_code), cmocka_unit_test(big_endian),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
