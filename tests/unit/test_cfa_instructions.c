#include "arch/aarch64/aarch64.h"
#include "arch/powerpc/powerpc.h"
#include "arch/x86/x86.h"
#include "tests/unit/support/assembler.h"
#include "tests/unit/support/row_text.h"
#include "tests/unit/support/unit.h"
#include "unwind/tables/dwarf/program.h"

#include <stdio.h>
#include <string.h>

enum { START = 0x1000 };

/* Version 1, no augmentation, then the factors, the return column and the instructions. */
#define X86_CIE "01 00 01 78 10  0c0708 9001"
#define AARCH64_CIE "01 00 04 78 1e  0c1f00"

static const char *row_at(const struct arch *arch, const char *cie, const char *instructions,
                          uint64_t offset)
{
    struct section section = section_for(arch, 0);
    emit_fde(&section, emit_cie(&section, cie), START, 0x100000, instructions);
    struct cfi_source source = section_source(&section);
    struct cfi_table *table = cfi_table_new(&source);
    struct row row;
    struct damage damage;
    enum lookup found = cfi_find_row(table, arch, START + offset, &row, &damage);
    cfi_table_free(table);
    return lookup_text(found, arch, &row, &damage);
}

#define X86(instructions, offset) row_at(&arch_x86_64, X86_CIE, instructions, offset)
#define EXPECT_AT(offset, instructions, rules) \
    assert_string_equal(X86(instructions, offset), rules " rip=[cfa-8] return=rip")
#define EXPECT(instructions, rules) EXPECT_AT(0, instructions, rules)

static void cfa_rules(void **state)
{
    EXPECT("00 2e8001", "cfa=rsp+8");       /* nop, GNU_args_size */
    EXPECT("0c 06 9001", "cfa=rbp+144");    /* def_cfa */
    EXPECT("12 06 7e", "cfa=rbp+16");       /* def_cfa_sf */
    EXPECT("0d 06", "cfa=rbp+8");           /* def_cfa_register */
    EXPECT("0e 20", "cfa=rsp+32");          /* def_cfa_offset */
    EXPECT("13 02", "cfa=rsp-16");          /* def_cfa_offset_sf */
    EXPECT("0f 03 770806", "cfa={770806}"); /* def_cfa_expression */
    EXPECT("0c 7f 00", "cfa=untracked+0");
}

static void the_offset_outlives_an_expression(void **state)
{
    EXPECT("0e20 0f0130 0d06", "cfa=rbp+32");
    EXPECT("0f0130 0e20", "cfa={30}");
    EXPECT("0f0130 0e20 0d07", "cfa=rsp+32");
}

static void the_offset_starts_at_zero(void **state)
{
    assert_string_equal(row_at(&arch_x86_64, "01 00 01 78 10 0d07", "", 0), "cfa=rsp+0 return=rip");
    assert_string_equal(row_at(&arch_x86_64, "01 00 01 78 10", "", 0), "cfa=undefined return=rip");
}

static void register_rules(void **state)
{
    EXPECT("83 02", "cfa=rsp+8 rbx=[cfa-16]");         /* offset */
    EXPECT("05 03 02", "cfa=rsp+8 rbx=[cfa-16]");      /* offset_extended */
    EXPECT("11 03 7e", "cfa=rsp+8 rbx=[cfa+16]");      /* offset_extended_sf */
    EXPECT("2f 03 02", "cfa=rsp+8 rbx=[cfa+16]");      /* GNU_negative_offset_extended */
    EXPECT("14 03 02", "cfa=rsp+8 rbx=cfa-16");        /* val_offset */
    EXPECT("15 03 7e", "cfa=rsp+8 rbx=cfa+16");        /* val_offset_sf */
    EXPECT("07 03", "cfa=rsp+8 rbx=undefined");        /* undefined */
    EXPECT("8302 08 03", "cfa=rsp+8 rbx=same");        /* same_value */
    EXPECT("09 03 0c", "cfa=rsp+8 rbx=r12+0");         /* register */
    EXPECT("10 03 02 7600", "cfa=rsp+8 rbx=[{7600}]"); /* expression */
    EXPECT("16 03 02 7600", "cfa=rsp+8 rbx={7600}");   /* val_expression */
    EXPECT("8302 9005 c3 d0", "cfa=rsp+8");            /* restore */
    EXPECT("8302 9005 0603 0610", "cfa=rsp+8");        /* restore_extended */
}

static void untracked_registers_are_stepped_over(void **state)
{
    EXPECT("9102 05ff0702 10ff07027600 06ff07 8602", "cfa=rsp+8 rbp=[cfa-16]");
    EXPECT("09 03 ff07", "cfa=rsp+8 rbx=untracked+0");
}

static void locations(void **state)
{
    static const struct {
        const char *instructions;
        uint64_t offset;
    } cases[] = {
        {"7f 0e10", 63},                       /* advance_loc */
        {"02 ff 0e10", 0xff},                  /* advance_loc1 */
        {"03 0180 0e10", 0x8001},              /* advance_loc2 */
        {"04 01000100 0e10", 0x10001},         /* advance_loc4 */
        {"1d 0200010000000000 0e10", 0x10002}, /* MIPS_advance_loc8 */
        {"01 2010000000000000 41 0e10", 0x21}, /* set_loc */
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        EXPECT_AT(cases[i].offset - 1, cases[i].instructions, "cfa=rsp+8");
        EXPECT_AT(cases[i].offset, cases[i].instructions, "cfa=rsp+16");
    }
    EXPECT_AT(5, "1d ffffffffffffffff 0e10", "cfa=rsp+8");
    assert_string_equal(row_at(&arch_aarch64, AARCH64_CIE, "42 0e10", 7), "cfa=sp+0 return=x30");
    assert_string_equal(row_at(&arch_aarch64, AARCH64_CIE, "42 0e10", 8), "cfa=sp+16 return=x30");
}

static void remembered_states_include_the_cfa(void **state)
{
    const char *nested = "0e10 8302 0a  0c0620 c3 0a  0f0130 8603  41 0b  41 0b  41 0d06";
    EXPECT_AT(0, nested, "cfa={30} rbp=[cfa-24]");
    EXPECT_AT(1, nested, "cfa=rbp+32");
    EXPECT_AT(2, nested, "cfa=rsp+16 rbx=[cfa-16]");
    EXPECT_AT(3, nested, "cfa=rbp+16 rbx=[cfa-16]");
}

static void states_need_not_be_restored(void **state)
{
    char code[512], *end = code;
    for (unsigned i = 1; i <= 40; i++)
        end += sprintf(end, "0e%02x 0a", i);
    for (unsigned i = 0; i < REMEMBERED_STATE_LIMIT; i++) {
        char expected[64];
        end += sprintf(end, "0b");
        snprintf(expected, sizeof expected, "cfa=rsp+%u rip=[cfa-8] return=rip", 40 - i);
        assert_string_equal(X86(code, 0), expected);
    }
    sprintf(end, "0b");
    assert_non_null(strstr(X86(code, 0), "no remembered state"));
}

static void aarch64_sign_state_is_passed_over(void **state)
{
    assert_string_equal(row_at(&arch_aarch64, AARCH64_CIE, "2d 2c 0e10", 0),
                        "cfa=sp+16 return=x30");
}

static void sparc_window_save(void **state)
{
    struct arch windowed = arch_ppc64; /* it too has 32 registers in columns 0 to 31 */
    windowed.cfa_vendor_op = CFA_VENDOR_SAVE_WINDOW;
    assert_string_equal(
        row_at(&windowed, "01 00 04 78 0f 0c0eff0f", "0d1e 2d 090f1f", 0),
        "cfa=r30+2047 r8=r24+0 r9=r25+0 r10=r26+0 r11=r27+0 r12=r28+0 r13=r29+0 r14=r30+0 "
        "r15=r31+0 r16=[cfa+0] r17=[cfa+8] r18=[cfa+16] r19=[cfa+24] r20=[cfa+32] r21=[cfa+40] "
        "r22=[cfa+48] r23=[cfa+56] r24=[cfa+64] r25=[cfa+72] r26=[cfa+80] r27=[cfa+88] "
        "r28=[cfa+96] r29=[cfa+104] r30=[cfa+112] r31=[cfa+120] return=r15");
}

static void the_cie_names_the_return_column(void **state)
{
    assert_string_equal(row_at(&arch_aarch64, "01 00 04 78 0f 0c1f00", "", 0),
                        "cfa=sp+0 return=x15");
    /* On PowerPC 108 is v31, unless the CIE returns through it. */
    assert_string_equal(row_at(&arch_ppc, "01 00 04 7c 41 0c0100", "116c7f", 0),
                        "cfa=r1+0 return=lr");
    assert_string_equal(row_at(&arch_ppc, "01 00 04 7c 6c 0c0100", "116c7f", 0),
                        "cfa=r1+0 lr=[cfa+4] return=lr");
}

static void damaged_instructions(void **state)
{
    assert_string_equal(X86("00 3f", 0), ".eh_frame+43: unknown CFA instruction");
    assert_string_equal(X86("2d", 0), ".eh_frame+42: unknown CFA instruction");
    assert_string_equal(X86("0b", 0),
                        ".eh_frame+42: DW_CFA_restore_state finds no remembered state");
    static const char *const cut[] = {"0c07", "83", "0e80", "0301", "0f0577", "1003ffffffff7f"};
    for (size_t i = 0; i < sizeof cut / sizeof *cut; i++)
        assert_string_equal(X86(cut[i], 0), ".eh_frame+42: a CFA instruction is cut short");
    EXPECT("41 3f", "cfa=rsp+8");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cfa_rules),
        cmocka_unit_test(the_offset_outlives_an_expression),
        cmocka_unit_test(the_offset_starts_at_zero),
        cmocka_unit_test(register_rules),
        cmocka_unit_test(untracked_registers_are_stepped_over),
        cmocka_unit_test(locations),
        cmocka_unit_test(remembered_states_include_the_cfa),
        cmocka_unit_test(states_need_not_be_restored),
        cmocka_unit_test(aarch64_sign_state_is_passed_over),
        cmocka_unit_test(sparc_window_save),
        cmocka_unit_test(the_cie_names_the_return_column),
        cmocka_unit_test(damaged_instructions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
