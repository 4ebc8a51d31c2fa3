#include "arch/mips/mips.h"
#include "tests/unit/support/instruction_text.h"
#include "tests/unit/support/unit.h"

#define MIPS(hex, text) assert_string_equal(decoded_text(&arch_mips, 0, 0, hex), text)
#define MIPSEL(hex, text) assert_string_equal(decoded_text(&arch_mipsel, 0, 0, hex), text)

static void frames(void **state)
{
    MIPS("27bdffe0", "sp=sp-32");     /* addiu sp,sp,-32 */
    MIPS("afbf001c", "[sp+28]:4=ra"); /* sw ra,28(sp) */
    MIPS("8fbf001c", "ra=[sp+28]:4"); /* lw ra,28(sp) */
    MIPS("03a0f025", "s8=sp");        /* move fp,sp */
    MIPS("03a3e823", "sp=sp-v1");     /* subu sp,sp,v1 */
    MIPS("f7b40010", "[sp+16]:8=?");  /* sdc1 f20,16(sp) */
    MIPSEL("27bd0020", "sp=sp+32");   /* addiu sp,sp,32 */
}

static void zero_is_no_register(void **state)
{
    MIPS("2402ffff", "v0=-1");      /* li v0,-1 */
    MIPS("34038000", "v1=0|32768"); /* ori v1,zero,0x8000 */
    MIPS("afa00004", "[sp+4]:4=?"); /* sw zero,4(sp) */
    MIPS("00850021", "nothing");    /* addu zero,a0,a1 */
    MIPS("00000000", "padding");    /* nop */
    MIPS("000000c0", "nothing");    /* ehb */
}

static void other_results(void **state)
{
    MIPS("3c03fffe", "v1=-0x20000");                                       /* lui v1,0xfffe */
    MIPS("00008012", "clobber s0");                                        /* mflo s0 */
    MIPS("70858002", "clobber s0");                                        /* mul s0,a0,a1 */
    MIPS("7c910840", "clobber s1");                                        /* ext s1,a0,1,2 */
    MIPS("7c049420", "clobber s2");                                        /* seb s2,a0 */
    MIPS("44130000", "clobber s3");                                        /* mfc1 s3,f0 */
    MIPS("44930000", "nothing");                                           /* mtc1 s3,f0 */
    MIPS("0085a00a", "clobber s4");                                        /* movz s4,a0,a1 */
    MIPS("e0950000", "clobber s5");                                        /* sc s5,0(a0) */
    MIPS("7c03e83b", "clobber v1");                                        /* rdhwr v1,29 */
    MIPS("78b10599", "clobber s6");                                        /* copy_s.w s6,w0[1] */
    MIPS("0000000c", "clobber at,v0,v1,a3,t0,t1,t2,t3,t4,t5,t6,t7,t8,t9"); /* syscall */
}

static void flow(void **state)
{
    MIPS("03e00008", "pc=ra; return; delay");                 /* jr ra */
    MIPS("03200008", "pc=t9; tail call; delay");              /* jr t9 */
    MIPS("00400008", "pc=v0; indirect; delay");               /* jr v0 */
    MIPS("0320f809", "pc=t9; call indirect; delay");          /* jalr t9 */
    MIPS("03201809", "pc=t9; call indirect; link v1; delay"); /* jalr v1,t9 */
    MIPS("04110007", "call 0x1020; delay");                   /* bal .+32 */
    MIPS("10000003", "jump 0x1010; delay");                   /* b .+16 */
    MIPS("14800003", "if: jump 0x1010; delay");               /* bnez a0,.+16 */
    MIPS("50850003", "if: jump 0x1010; delay if taken");      /* beql a0,a1,.+16 */
    MIPS("45030003", "if: jump 0x1010; delay if taken");      /* bc1tl .+16 */
    MIPS("17a3fffe", "if: compare sp,v1; jump 0xffc; delay"); /* bne sp,v1,.-4 */
    MIPS("0c000800", "call 0x2000; delay");                   /* jal 0x2000 */
    MIPS("42000018", "trap return");                          /* eret */
    MIPS("0000000d", "stop");                                 /* break */
    MIPS("00800034", "nothing");                              /* teq a0,zero */
    MIPS("00000034", "stop");                                 /* teq zero,zero */
}

static void reading_the_pc_is_no_call(void **state)
{
    MIPS("04100001", "clobber ra"); /* bltzal zero,.+8 */
    /* bal .+8; nop; lui gp,1; addiu gp,gp,8; addu gp,gp,ra */
    MIPS("04110001 00000000 3c1c0001 279c0008 039fe021", "clobber ra; jump 0x1008; delay; size 4");
    /* bal .+8; nop; lui gp,1; addiu gp,gp,8; addu gp,gp,t9 */
    MIPS("04110001 00000000 3c1c0001 279c0008 0399e021", "call 0x1008; delay; size 4");
}

static void data_stops(void **state)
{
    MIPS("00400120", "stop");
    MIPS("ffffffff", "stop");
    MIPS("0000", "stop; size 4"); /* cut short */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames),
        cmocka_unit_test(zero_is_no_register),
        cmocka_unit_test(other_results),
        cmocka_unit_test(flow),
        cmocka_unit_test(reading_the_pc_is_no_call),
        cmocka_unit_test(data_stops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
