#include "arch/sparc/sparc.h"
#include "tests/unit/support/instruction_text.h"
#include "tests/unit/support/unit.h"

#include <stdio.h>

#define EXPECT(hex, text) assert_string_equal(decoded_text(&arch_sparc64, 0, 0, hex), text)

static void frames(void **state)
{
    EXPECT("9c03bf40", "sp=sp-192");      /* add %sp,-192,%sp */
    EXPECT("9c23a0c0", "sp=sp-192");      /* sub %sp,192,%sp */
    EXPECT("de73a87f", "[sp+2175]:8=o7"); /* stx %o7,[%sp+2175] */
    EXPECT("e05f8001", "l0=[fp+g1]:8");   /* ldx [%fp+%g1],%l0 */
    EXPECT("c023a008", "[sp+8]:4=?");     /* st %g0,[%sp+8] */
    EXPECT("8210000f", "g1=o7");          /* mov %o7,%g1 */
}

static void constants_and_probes(void **state)
{
    EXPECT("03000080", "g1=0x20000");    /* sethi %hi(0x20000),%g1 */
    EXPECT("82106010", "g1=g1|16");      /* or %g1,16,%g1 */
    EXPECT("82187f50", "g1=-g1-176");    /* xor %g1,-176,%g1 */
    EXPECT("90103fff", "o0=-1");         /* mov -1,%o0 */
    EXPECT("9c2ba03f", "sp=sp&-64");     /* andn %sp,63,%sp */
    EXPECT("83287020", "g1=g1<<32");     /* sllx %g1,32,%g1 */
    EXPECT("80a38001", "compare sp,g1"); /* cmp %sp,%g1 */
    EXPECT("01000000", "padding");       /* nop */
}

static void other_results(void **state)
{
    EXPECT("af414000", "clobber l7");       /* rd %pc,%l7 */
    EXPECT("e41a0000", "clobber l2,l3");    /* ldd [%o0],%l2 */
    EXPECT("d5f21009", "clobber o2");       /* casx [%o0],%o1,%o2 */
    EXPECT("b1666001", "clobber i0");       /* movne %icc,1,%i0 */
    EXPECT("a1a00842", "nothing");          /* faddd %f0,%f2,%f16 */
    EXPECT("91b02200", "clobber o0");       /* movdtox %f0,%o0 */
    EXPECT("91d0206d", "clobber g1,o0,o1"); /* ta 0x6d */
    EXPECT("91d02003", "nothing");          /* ta 3 */
}

static void annulled_slots(void **state)
{
    EXPECT("10800004", "jump 0x1010; delay");              /* ba .+16 */
    EXPECT("30800004", "jump 0x1010");                     /* ba,a .+16 */
    EXPECT("126ffffc", "if: jump 0xff0; delay");           /* bne %xcc,.-16 */
    EXPECT("32800004", "if: jump 0x1010; delay if taken"); /* bne,a .+16 */
    EXPECT("00800004", "nothing");                         /* bn .+16 */
    EXPECT("20800004", "jump 0x1008");                     /* bn,a .+16 */
    EXPECT("22fa3ffc", "if: jump 0xff0; delay if taken");  /* brz,a %o0,.-16 */
    EXPECT("12fa3f81", "if: jump 0xff0");                  /* cxbe %o0,1,.-16 */
}

static void calls_and_returns(void **state)
{
    EXPECT("81c3e008", "pc=o7+8; return; delay");                          /* retl */
    EXPECT("81c7e008", "pc=i7+8; return; delay");                          /* ret */
    EXPECT("81c04000", "pc=g1; indirect; delay");                          /* jmp %g1 */
    EXPECT("40000008 01000000", "call 0x1020; delay; size 4");             /* call .+32; nop */
    EXPECT("9fc04000 01000000", "pc=g1; call indirect; delay; size 4");    /* call %g1; nop */
    EXPECT("40000008 81e80000", "clobber o7; jump 0x1020; delay; size 4"); /* call .+32; restore */
    /* call .+32; mov %g1,%o7 */
    EXPECT("40000008 9e100001", "clobber o7; jump 0x1020; delay; size 4");
    /* call %g1; restore */
    EXPECT("9fc04000 81e80000", "pc=g1; clobber o7; tail call; delay; size 4");
}

static void reading_the_pc_is_no_call(void **state)
{
    /* call .+8; nop; add %l7,%o7,%l7 */
    EXPECT("40000002 01000000 ae05c00f", "clobber o7; jump 0x1008; delay; size 4");
    /* call .+8; nop; save %sp,-176,%sp */
    EXPECT("40000002 01000000 9de3bf50", "call 0x1008; delay; size 4");
}

static void data_stops(void **state)
{
    EXPECT("00000000", "stop"); /* illtrap 0 */
    EXPECT("91d02005", "stop"); /* ta 5 */
    EXPECT("80001fe0", "stop");
    EXPECT("0100", "stop; size 4"); /* cut short */
}

/* "l0" to "i7" with their places in the save area, as stores or as loads. */
static const char *window(const char *before, bool stores, const char *after)
{
    static char text[1024];
    size_t used = (size_t)snprintf(text, sizeof text, "%s", before);
    for (int i = 0; i < 16; i++) {
        const char *name = arch_sparc64.registers[SPARC_L0 + i].name;
        if (stores)
            used += snprintf(text + used, sizeof text - used, "; [sp+%d]:8=%s", 2047 + 8 * i, name);
        else
            used += snprintf(text + used, sizeof text - used, "; %s=[sp+%d]:8", name, 2047 + 8 * i);
    }
    snprintf(text + used, sizeof text - used, "%s", after);
    return text;
}

#define O_TO_I "i0=o0; i1=o1; i2=o2; i3=o3; i4=o4; i5=o5; fp=sp; i7=o7"
#define I_TO_O "o0=i0; o1=i1; o2=i2; o3=i3; o4=i4; o5=i5; sp=fp; o7=i7"
#define FRESH "o0,o1,o2,o3,o4,o5,o7,l0,l1,l2,l3,l4,l5,l6,l7"

static void windows(void **state)
{
    /* save %sp,-176,%sp */
    EXPECT("9de3bf50", window("tmp=sp-176", true, "; " O_TO_I "; sp=tmp; clobber " FRESH));
    EXPECT("81e80000", window(I_TO_O, false, ""));                      /* restore */
    EXPECT("91ec2001", window("tmp=l0+1; " I_TO_O, false, "; o0=tmp")); /* restore %l0,1,%o0 */
    EXPECT("81cfe008", window("pc=i7+8; " I_TO_O, false, "; return; delay")); /* return %i7+8 */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames),
        cmocka_unit_test(constants_and_probes),
        cmocka_unit_test(other_results),
        cmocka_unit_test(annulled_slots),
        cmocka_unit_test(calls_and_returns),
        cmocka_unit_test(reading_the_pc_is_no_call),
        cmocka_unit_test(data_stops),
        cmocka_unit_test(windows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
