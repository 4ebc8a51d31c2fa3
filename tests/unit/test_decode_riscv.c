#include "arch/riscv/riscv.h"
#include "tests/unit/support/instruction_text.h"
#include "tests/unit/support/unit.h"

#define RV64_AFTER(state, hex, text) \
    assert_string_equal(decoded_text(&arch_riscv64, 0, state, hex), text)
#define RV64(hex, text) RV64_AFTER(0, hex, text)
#define RV32(hex, text) assert_string_equal(decoded_text(&arch_riscv32, 0, 0, hex), text)

static void frames(void **state)
{
    RV64("81010113", "sp=sp-2032");     /* addi sp, sp, -2032 */
    RV64("7e113423", "[sp+2024]:8=ra"); /* sd ra, 2024(sp) */
    RV64("ff043403", "fp=[fp-16]:8");   /* ld s0, -16(s0) */
    RV64("01213427", "[sp+8]:8=fs2");   /* fsd fs2, 8(sp) */
    RV64("fe112e23", "[sp-4]:4=?");     /* sw ra, -4(sp) */
    RV32("fe112e23", "[sp-4]:4=ra");    /* sw ra, -4(sp) */
    RV64("00013023", "[sp]:8=?");       /* sd zero, 0(sp) */
    RV64("fc017113", "sp=sp&-64");      /* andi sp, sp, -64 */
}

static void compressed(void **state)
{
    RV64("7141", "sp=sp-496");      /* c.addi16sp sp, -496 */
    RV64("1fc0", "fp=sp+1012");     /* c.addi4spn s0, sp, 1012 */
    RV64("f786", "[sp+488]:8=ra");  /* c.sdsp ra, 488(sp) */
    RV64("70be", "ra=[sp+488]:8");  /* c.ldsp ra, 488(sp) */
    RV64("2436", "fs0=[sp+328]:8"); /* c.fldsp fs0, 328(sp) */
    RV64("6564", "s1=[a0+200]:8");  /* c.ld s1, 200(a0) */
    RV32("d786", "[sp+236]:4=ra");  /* c.swsp ra, 236(sp) */
    RV32("50be", "ra=[sp+236]:4");  /* c.lwsp ra, 236(sp) */
    RV32("5164", "s1=[a0+100]:4");  /* c.lw s1, 100(a0) */
    RV32("6412", "clobber fs0");    /* c.flwsp fs0, 4(sp) */
    RV64("8122", "sp=fp");          /* c.mv sp, s0 */
    RV64("0001", "padding");        /* c.nop */
}

static void constants_and_probes(void **state)
{
    RV64("fffef2b7", "t0=-0x11000");                   /* lui t0, 0xfffef */
    RV64("72fd", "t0=-4096");                          /* c.lui t0, 0xfffff */
    RV64("ff05051b", "a0=a0-16");                      /* addiw a0, a0, -16 */
    RV64("40a10133", "sp=sp-a0");                      /* sub sp, sp, a0 */
    RV64("20256133", "tmp=a0<<3; sp=sp+tmp");          /* sh3add sp, a0, sp */
    RV64("fe511ce3", "if: compare sp,t0; jump 0xff8"); /* bne sp, t0, .-8 */
}

static void flow(void **state)
{
    RV64("dd05", "if: jump 0xf38");                    /* c.beqz a0, .-200 */
    RV64("ab99", "jump 0x1556");                       /* c.j .+1366 */
    RV32("3ffd", "call 0xffe");                        /* c.jal .-2 */
    RV64("344122ef", "call 0x13344; link t0");         /* jal t0, .+0x12344 */
    RV64("8282", "pc=t0; return");                     /* c.jr t0 */
    RV64("8082", "pc=ra; return");                     /* c.jr ra */
    RV64("9782", "pc=a5; call indirect");              /* c.jalr a5 */
    RV64("000e0367", "pc=t3; t1=4100; indirect");      /* jalr t1, t3 */
    RV64("00001097 ff0080e7", "call 0x1ff0");          /* auipc ra, 1 / jalr -16(ra) */
    RV64("00001317 01030067", "t1=8192; jump 0x2010"); /* auipc t1, 1 / jr 16(t1) */
    RV64("00001317 00038067", "t1=8192; size 4");      /* auipc t1, 1 / jr t2 */
    RV64("97ba 8782", "a5=a5+a4; state 0x1; size 2");  /* c.add a5, a4 / c.jr a5 */
    RV64_AFTER(1, "8782", "pc=a5; switch");            /* c.jr a5 */
    RV64("30200073", "pc=epc; trap return");           /* mret */
}

static void other_results(void **state)
{
    RV64("00000073", "clobber a0");                      /* ecall */
    RV64("00100073 40705013", "clobber a0; size 4");     /* ebreak / srai zero, zero, 7 */
    RV64("34011173", "tmp=scratch; scratch=sp; sp=tmp"); /* csrrw sp, mscratch, sp */
    RV64("08a5b4af", "clobber s1");                      /* amoswap.d s1, a0, (a1) */
    RV64("a2b524d3", "clobber s1");                      /* feq.d s1, fa0, fa1 */
    RV64("02b574d3", "clobber fs1");                     /* fadd.d fs1, fa0, fa1 */
    RV64("000574d7", "clobber s1");                      /* vsetvli s1, a0, e8 */
    RV64("02050407", "nothing");                         /* vle8.v v8, (a0) */
}

static void data_is_no_code(void **state)
{
    RV64("0000", "stop");
    RV64("ffffffff", "stop");
    RV64("0113", "stop; size 4");       /* cut short */
    RV64("c0001073", "stop");           /* unimp */
    RV64("9002", "clobber a0; stop");   /* c.ebreak */
    RV32("00113023", "[sp]:8=?; stop"); /* sd ra, 0(sp) */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames),
        cmocka_unit_test(compressed),
        cmocka_unit_test(constants_and_probes),
        cmocka_unit_test(flow),
        cmocka_unit_test(other_results),
        cmocka_unit_test(data_is_no_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
