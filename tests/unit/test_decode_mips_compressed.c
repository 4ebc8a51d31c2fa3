#include "arch/mips/mips.h"
#include "tests/unit/support/instruction_text.h"
#include "tests/unit/support/unit.h"

#define MIPS16(hex, text) \
    assert_string_equal(decoded_text(&arch_mips, MIPS_SET_MIPS16, 0, hex), text)
#define MICRO(hex, text) \
    assert_string_equal(decoded_text(&arch_mipsel, MIPS_SET_MICROMIPS, 0, hex), text)

enum { PLAIN_FILE = 0x70001007, MIPS16_FILE = 0x74001007, MICROMIPS_FILE = 0x72001007 };

static void mips16_frames(void **state)
{
    MIPS16("64e4", "[sp-4]:4=ra; [sp-8]:4=s0; sp=sp-32");                    /* save 32,ra,s0 */
    MIPS16("64c0", "[sp-4]:4=ra; sp=sp-128");                                /* save 128,ra */
    MIPS16("f020 6453", "ra=[sp+276]:4; s1=[sp+272]:4; sp=sp+280");          /* restore 280,ra,s1 */
    MIPS16("f200 6492", "[sp-4]:4=s3; [sp-8]:4=s2; [sp-12]:4=s1; sp=sp-16"); /* save 16,s1-s3 */
    MIPS16("63fc", "sp=sp-32");                                              /* addiu sp,-32 */
    MIPS16("6207", "[sp+28]:4=ra");                                          /* sw ra,28(sp) */
    MIPS16("0104", "s1=sp+16");                                              /* addiu s1,sp,16 */
    MIPS16("65b9", "sp=s1");                                                 /* move sp,s1 */
    MIPS16("675d", "v0=sp");                                                 /* move v0,sp */
    MIPS16("e34b", "v0=v1-v0");                                              /* subu v0,v1,v0 */
    MIPS16("438f", "a0=v1-1");                                               /* addiu a0,v1,-1 */
    MIPS16("f120 dba0", "[v1+288]:4=a1");                                    /* sw a1,288(v1) */
    MIPS16("b201", "v0=[4100]:4");                                           /* lw v0,4(pc) */
    MIPS16("6500", "padding");                                               /* nop */
}

static void mips16_flow(void **state)
{
    MIPS16("e820", "pc=ra; return; delay");                 /* jr ra */
    MIPS16("e8a0", "pc=ra; return");                        /* jrc ra */
    MIPS16("ea40", "pc=v0; call indirect; delay");          /* jalr v0 */
    MIPS16("eac0", "pc=v0; call indirect");                 /* jalrc v0 */
    MIPS16("ec80", "pc=a0; switch");                        /* jrc a0 */
    MIPS16("eb00 653b", "pc=v1; tail call; delay; size 2"); /* jr v1; move t9,v1 */
    MIPS16("1a00 01e0", "call 0x400780; delay");            /* jal 0x400780 */
    MIPS16("1e00 01e0", "call 0x400780; isa 0; delay");     /* jalx 0x400780 */
    MIPS16("2203", "if: jump 0x1008");                      /* beqz v0,.+8 */
    MIPS16("f7ff 101c", "jump 0xffc");                      /* b .-4 */
    MIPS16("e8e5", "stop");                                 /* break 7 */
    MIPS16("f000", "stop; size 4");                         /* cut short */
}

static void micromips_frames(void **state)
{
    MICRO("4ff1", "sp=sp-32");                          /* addiu sp,sp,-32 */
    MICRO("4c01", "sp=sp+1024");                        /* addiu sp,sp,1024 */
    MICRO("4fff", "sp=sp-1028");                        /* addiu sp,sp,-1028 */
    MICRO("cbe7", "[sp+28]:4=ra");                      /* sw ra,28(sp) */
    MICRO("4546", "[sp+24]:4=s0; [sp+28]:4=ra");        /* swm s0,ra,24(sp) */
    MICRO("223d 5108", "s0=[sp+264]:4; ra=[sp+268]:4"); /* lwm s0,ra,264(sp) */
    MICRO("23dd 1030", "s8=[sp+48]:4; ra=[sp+52]:4");   /* lwp s8,48(sp) */
    MICRO("0fdd", "s8=sp");                             /* move s8,sp */
    MICRO("005d e9d0", "sp=sp-v0");                     /* subu sp,sp,v0 */
    MICRO("86d0", "a0=0; a1=s2");                       /* movep a0,a1,zero,s2 */
    MICRO("ed7f", "v0=-1");                             /* li v0,-1 */
    MICRO("5640 203b", "clobber s2");                   /* mfc1 s2,f0 */
    MICRO("0c00", "padding");                           /* nop */
}

static void micromips_flow(void **state)
{
    MICRO("4708", "sp=sp+32; pc=ra; return");     /* jraddiusp 32 */
    MICRO("001f 0f3c", "pc=ra; return; delay");   /* jr ra */
    MICRO("45b9", "pc=t9; tail call");            /* jrc t9 */
    MICRO("45f9", "pc=t9; call indirect; delay"); /* jalrs t9 */
    MICRO("7420 00a8", "call 0x400150; delay");   /* jals 0x400150 */
    MICRO("4060 0010", "call 0x1024; delay");     /* bal .+36 */
    MICRO("4020 0000", "clobber ra");             /* bltzal zero,.+4 */
    MICRO("40e2 fffe", "if: jump 0x1000");        /* beqzc v0,. */
    MICRO("9400 fffe", "jump 0x1000; delay");     /* b . */
    MICRO("8d87", "if: jump 0x1010; delay");      /* beqz v1,.+16 */
    MICRO("0000 f37c", "trap return");            /* eret */
    MICRO("4680", "stop");                        /* break */
}

static void the_file_tells_the_set(void **state)
{
    const struct arch *arch = &arch_mips;
    assert_int_equal(arch_isa_in_file(arch, 0, MICROMIPS_FILE), MIPS_SET_STANDARD);
    assert_int_equal(arch_isa_in_file(arch, 1, MIPS16_FILE), MIPS_SET_MIPS16);
    assert_int_equal(arch_isa_in_file(arch, 1, MICROMIPS_FILE), MIPS_SET_MICROMIPS);
    assert_string_equal(decoded_text(arch, arch_isa_in_file(arch, 1, PLAIN_FILE), 0, "eac0"),
                        "stop");
}

static void breakpoints(void **state)
{
    static const uint8_t halves[] = {0x4f, 0xf4}; /* addiusp, or the other way round jal */
    assert_int_equal(arch_breakpoint_kind(&arch_mips, MIPS_SET_STANDARD, halves), 4);
    assert_int_equal(arch_breakpoint_kind(&arch_mips, MIPS_SET_MIPS16, halves), 2);
    assert_int_equal(arch_breakpoint_kind(&arch_mips, MIPS_SET_MICROMIPS, halves), 3);
    assert_int_equal(arch_breakpoint_kind(&arch_mipsel, MIPS_SET_MICROMIPS, halves), 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mips16_frames),          cmocka_unit_test(mips16_flow),
        cmocka_unit_test(micromips_frames),       cmocka_unit_test(micromips_flow),
        cmocka_unit_test(the_file_tells_the_set), cmocka_unit_test(breakpoints),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
