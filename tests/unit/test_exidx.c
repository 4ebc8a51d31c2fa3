#include "arch/arm/arm.h"
#include "tests/unit/support/assembler.h"
#include "tests/unit/support/row_text.h"
#include "tests/unit/support/unit.h"
#include "unwind/tables/exidx.h"

#include <stdio.h>
#include <string.h>

enum { FUNCTION = 0x1000, EXTAB = 0x4000, INDEX = 0x5000, CANTUNWIND = 1 };

static struct section exidx, extab;

static void begin(bool big_endian)
{
    exidx = (struct section){.address = INDEX, .big_endian = big_endian};
    extab = (struct section){.address = EXTAB, .big_endian = big_endian};
}

static void emit_prel31(uint64_t address)
{
    emit_uint(&exidx, (address - exidx.address - exidx.size) & 0x7fffffff, 4);
}

static void add_inline(uint64_t function, uint32_t word)
{
    emit_prel31(function);
    emit_uint(&exidx, word, 4);
}

/* `hex` has each word's most significant byte first. */
static void add_extab(uint64_t function, const char *hex)
{
    struct section words = {0};
    emit_hex(&words, hex);
    emit_prel31(function);
    emit_prel31(extab.address + extab.size);
    for (size_t i = 0; i + 4 <= words.size; i += 4)
        emit_uint(&extab, bytes_to_uint(words.bytes + i, 4, true), 4);
}

static const char *row_at(uint64_t address)
{
    struct segment segment = {extab.address, extab.size, section_span(&extab), false, false};
    struct contents contents = {.segments = &segment,
                                .segment_count = 1,
                                .big_endian = exidx.big_endian,
                                .exidx = section_span(&exidx)};
    struct row row;
    struct damage damage;
    enum lookup found = exidx_find_row(&contents, &arch_arm, address, &row, &damage);
    return lookup_text(found, &arch_arm, &row, &damage);
}

static const char *row_of(const char *opcodes)
{
    char hex[128];
    snprintf(hex, sizeof hex, "8102 %s b0b0b0b0b0b0b0b0b0b0", opcodes);
    begin(false);
    add_extab(FUNCTION, hex);
    return row_at(FUNCTION);
}

#define EXPECT(opcodes, rules) assert_string_equal(row_of(opcodes), rules " return=lr")

static void moving_the_stack_pointer(void **state)
{
    EXPECT("", "cfa=sp+0");
    EXPECT("00", "cfa=sp+4");
    EXPECT("3f", "cfa=sp+256");
    EXPECT("40", "cfa=sp-4");
    EXPECT("7f 01", "cfa=sp-248");
    EXPECT("b2 00", "cfa=sp+516");
    EXPECT("b2 8101", "cfa=sp+1032");
    EXPECT("00 b0 00", "cfa=sp+4");
    EXPECT("05 97 01 8408", "cfa=r7+16 r7=[r7+8] lr=[r7+12]");
    EXPECT("a0 9b", "cfa=r11+0 r4=[sp+0]");
}

static void popping_core_registers(void **state)
{
    EXPECT("8481", "cfa=sp+12 r4=[sp+0] r11=[sp+4] lr=[sp+8]");
    EXPECT("a1", "cfa=sp+8 r4=[sp+0] r5=[sp+4]");
    EXPECT("a8", "cfa=sp+8 r4=[sp+0] lr=[sp+4]");
    EXPECT("af", "cfa=sp+36 r4=[sp+0] r5=[sp+4] r6=[sp+8] r7=[sp+12] r8=[sp+16] r9=[sp+20] "
                 "r10=[sp+24] r11=[sp+28] lr=[sp+32]");
    EXPECT("b109", "cfa=sp+8 r0=[sp+0] r3=[sp+4]");
    assert_string_equal(row_of("07 8e01"), "cfa=[sp+36] r4=[sp+32] lr=[sp+40] pc=[sp+44] "
                                           "return=pc interrupted");
}

static void loading_the_stack_pointer(void **state)
{
    EXPECT("8200 01 a8", "cfa=[sp+0]+16 r4=[cfa-8] lr=[cfa-4]");
    /* A function that realigns its stack keeps the old pointer in a register that it saves. */
    EXPECT("b101 8400 90 00", "cfa=[sp+0]+4 r0=[sp+0] lr=[sp+4]");
    assert_string_equal(row_of("8200 8200"),
                        ".ARM.exidx+0: an entry replaces a stack pointer that it has loaded");
}

static void popping_coprocessor_registers(void **state)
{
    EXPECT("b3 71", "cfa=sp+20 d8=[sp+8]");
    EXPECT("b9", "cfa=sp+20 d8=[sp+0] d9=[sp+8]");
    EXPECT("c9 f1", "cfa=sp+16 d15=[sp+0]");
    EXPECT("c8 82", "cfa=sp+24");
    EXPECT("d1", "cfa=sp+16 d8=[sp+0] d9=[sp+8]");
    EXPECT("c0", "cfa=sp+8");
    EXPECT("c5", "cfa=sp+48");
    EXPECT("c6 32", "cfa=sp+24");
    EXPECT("c7 0b", "cfa=sp+12");
    EXPECT("b5 b4 8400", "cfa=sp+8 lr=[sp+4]");
}

static void spare_opcodes(void **state)
{
    const char *refusal = ".ARM.exidx+0: an entry has a spare or reserved opcode";
    static const char *const cases[] = {"9d", "9f", "b100", "b110", "b6", "b7", "c700", "c711"};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_string_equal(row_of(cases[i]), refusal);
    for (unsigned opcode = 0xca; opcode <= 0xff; opcode += opcode == 0xcf ? 9 : 1) {
        char hex[3];
        snprintf(hex, sizeof hex, "%02x", opcode);
        assert_string_equal(row_of(hex), refusal);
    }
}

static void every_model_in_both_byte_orders(void **state)
{
    for (int big_endian = 0; big_endian < 2; big_endian++) {
        begin(big_endian);
        add_inline(0x1000, 0x80000102);
        add_extab(0x1100, "80010203");
        add_extab(0x1200, "81010001 02030405 3f3f3f3f");
        add_extab(0x1300, "82000506 3f3f3f3f");
        add_extab(0x1400, "7fffff00 01000000 00000001 3f3f3f3f");
        add_inline(0x1500, CANTUNWIND);
        add_inline(0x1600, 0x808000b0); /* refuse to unwind */
        assert_string_equal(row_at(0xfff), "none");
        assert_string_equal(row_at(0x1000), "cfa=sp+24 return=lr");
        assert_string_equal(row_at(0x10ff), "cfa=sp+24 return=lr");
        assert_string_equal(row_at(0x1100), "cfa=sp+36 return=lr");
        assert_string_equal(row_at(0x1200), "cfa=sp+84 return=lr");
        assert_string_equal(row_at(0x1300), "cfa=sp+52 return=lr");
        assert_string_equal(row_at(0x1400), "cfa=sp+32 return=lr");
        assert_string_equal(row_at(0x1500), "none");
        assert_string_equal(row_at(0x1600), "none");

        uint64_t first, last;
        assert_true(exidx_extab_range(section_span(&exidx), big_endian, &first, &last));
        assert_int_equal(first, EXTAB);
        assert_int_equal(last, EXTAB + 24);
        exidx.size = 8;
        assert_false(exidx_extab_range(section_span(&exidx), big_endian, &first, &last));
    }
}

static void offsets_wrap_at_32_bits(void **state)
{
    begin(false);
    exidx.address = 0xffffff00;
    add_extab(FUNCTION, "8000b0b0");
    assert_string_equal(row_at(FUNCTION), "cfa=sp+4 return=lr");
    assert_string_equal(row_at(FUNCTION - 1), "none");
}

static void damaged_entries(void **state)
{
    begin(false);
    add_inline(0x1000, 0x83000000);
    add_inline(0x1100, 0x81010000);
    add_inline(0x1200, 0x00100000);
    add_inline(0x1300, 0x80000084);
    add_inline(0x1400, 0x80b28080);
    add_extab(0x1500, "81020000 00000000");
    emit_hex(&exidx, "000000");
    assert_string_equal(row_at(0x1000), ".ARM.exidx+0: an entry has an unknown personality model");
    assert_string_equal(row_at(0x1100), ".ARM.exidx+8: an entry's opcodes lie outside the file");
    assert_string_equal(row_at(0x1200), ".ARM.exidx+16: an entry's opcodes lie outside the file");
    assert_string_equal(row_at(0x1300), ".ARM.exidx+24: an entry's last opcode is cut short");
    assert_string_equal(row_at(0x1400), ".ARM.exidx+32: an entry's last opcode is cut short");
    assert_string_equal(row_at(0x9000), ".ARM.exidx+40: an entry's opcodes lie outside the file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(moving_the_stack_pointer),
        cmocka_unit_test(popping_core_registers),
        cmocka_unit_test(loading_the_stack_pointer),
        cmocka_unit_test(popping_coprocessor_registers),
        cmocka_unit_test(spare_opcodes),
        cmocka_unit_test(every_model_in_both_byte_orders),
        cmocka_unit_test(offsets_wrap_at_32_bits),
        cmocka_unit_test(damaged_entries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
