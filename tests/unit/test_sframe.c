/* What no assembler at hand writes: s390x, version 3 for AArch64, signal marks, and damage. */
#include "arch/aarch64/aarch64.h"
#include "arch/s390/s390.h"
#include "arch/x86/x86.h"
#include "tests/unit/support/assembler.h"
#include "tests/unit/support/row_text.h"
#include "tests/unit/support/unit.h"
#include "unwind/tables/sframe.h"

#include <elf.h>

enum { SECTION = 0x5000, FUNCTION = 0x1000, SIZE = 0x100, SORTED = 1, PC_RELATIVE = 4 };
enum { REPEATS = 0x10, SIGNAL = 0x80, FLEXIBLE = 1 };

struct function {
    uint64_t start;
    uint8_t info, type, repeat, row_count;
    const char *rows;
};

static const struct arch *arch;
static struct section table;

static void emit_header(uint8_t version, uint8_t flags, size_t count, size_t rows_size)
{
    static const size_t descriptor_sizes[] = {0, 17, 20, 16};
    emit_uint(&table, 0xdee2, 2);
    emit_uint(&table, version, 1);
    emit_uint(&table, flags, 1);
    emit_hex(&table, arch->elf_machine == EM_X86_64 ? "03 00 f8"
                     : arch->elf_machine == EM_S390 ? "04 00 00"
                     : arch->big_endian             ? "01 00 00"
                                                    : "02 00 00");
    emit_hex(&table, "03");
    emit_uint(&table, count, 4);
    emit_uint(&table, 0, 4);
    emit_uint(&table, rows_size, 4);
    emit_uint(&table, 0, 4);
    emit_uint(&table, count * descriptor_sizes[version], 4);
    emit_hex(&table, "aa bb cc"); /* the auxiliary header */
}

static void assemble(const struct arch *for_arch, uint8_t version, uint8_t flags,
                     const struct function *functions, size_t count)
{
    arch = for_arch;
    table = section_for(arch, SECTION);
    struct section rows = table;
    size_t offsets[4];
    for (size_t i = 0; i < count; i++) {
        const struct function *function = &functions[i];
        offsets[i] = rows.size;
        if (version == 3) {
            emit_uint(&rows, function->row_count, 2);
            emit_uint(&rows, function->info, 1);
            emit_uint(&rows, function->type, 1);
            emit_uint(&rows, function->repeat, 1);
        }
        emit_hex(&rows, function->rows);
    }
    emit_header(version, flags, count, rows.size);
    for (size_t i = 0; i < count; i++) {
        const struct function *function = &functions[i];
        emit_uint(&table, function->start - SECTION - (flags & PC_RELATIVE ? table.size : 0),
                  version == 3 ? 8 : 4);
        emit_uint(&table, SIZE, 4);
        emit_uint(&table, offsets[i], 4);
        if (version < 3) {
            emit_uint(&table, function->row_count, 4);
            emit_uint(&table, function->info, 1);
        }
        if (version == 2) {
            emit_uint(&table, function->repeat, 1);
            emit_uint(&table, 0, 2);
        }
    }
    for (size_t i = 0; i < rows.size; i++)
        emit_uint(&table, rows.bytes[i], 1);
}

static struct contents contents_of_table(void)
{
    return (struct contents){.big_endian = table.big_endian, .sframe = section_span(&table)};
}

static const char *row_at(uint64_t address)
{
    struct contents contents = contents_of_table();
    struct row row;
    struct damage damage;
    enum lookup found = sframe_find_row(&contents, arch, address, &row, &damage);
    assert_true(found != LOOKUP_FOUND || row.partial);
    return lookup_text(found, arch, &row, &damage);
}

static const char *only_row(const struct arch *for_arch, uint8_t version, uint8_t type,
                            const char *row)
{
    assemble(for_arch, version, SORTED, &(struct function){FUNCTION, 0, type, 0, 1, row}, 1);
    return row_at(FUNCTION);
}

static void aarch64_in_every_version_and_byte_order(void **state)
{
    static struct arch big_endian;
    big_endian = arch_aarch64;
    big_endian.big_endian = true;
    const char *saved = "cfa=sp+288 x29=[cfa-288] x30=[cfa-280] return=x30";
    for (uint8_t version = 1; version <= 3; version++) {
        assert_string_equal(only_row(&arch_aarch64, version, 0, "00 a7 2001 e8fe e0fe"), saved);
        assert_string_equal(only_row(&big_endian, version, 0, "00 a7 0120 fee8 fee0"), saved);
        assert_string_equal(only_row(&big_endian, version, 0, "00 04 10 f0"),
                            "cfa=x29+16 x29=same x30=[cfa-16] return=x30");
        assert_string_equal(only_row(&arch_aarch64, version, 0, "00 83 00"),
                            "cfa=sp+0 x29=same x30=same return=x30");
    }
}

static void s390x(void **state)
{
    for (uint8_t version = 2; version <= 3; version++) {
        assert_string_equal(only_row(&arch_s390x, version, 0, "00 03 00"),
                            "cfa=r15+160 r11=same r14=same return=r14");
        assert_string_equal(only_row(&arch_s390x, version, 0, "00 26 0114 ffd0 ffb8"),
                            "cfa=r11+2368 r11=[cfa-72] r14=[cfa-48] return=r14");
        assert_string_equal(only_row(&arch_s390x, version, 0, "00 07 14 00 b8"),
                            "cfa=r15+320 r11=[cfa-72] r14=same return=r14");
    }
    const char *parked = "cfa=r15+320 r11=f2+0 r14=f0+0 return=r14";
    assert_string_equal(only_row(&arch_s390x, 2, 0, "00 07 14 21 23"), parked);
    assert_string_equal(only_row(&arch_s390x, 3, FLEXIBLE, "00 0c 79 14 81 00 89 00"), parked);
}

static void flexible_rows(void **state)
{
    assert_string_equal(only_row(&arch_x86_64, 3, FLEXIBLE, "00 0a 39 10 00 02 f0"),
                        "cfa=rsp+16 rbp=[cfa-16] rip=[cfa-8] return=rip");
    assert_string_equal(only_row(&arch_aarch64, 3, FLEXIBLE, "00 08 f9 00 79 00"),
                        "cfa=sp+0 x29=same x30=x15+0 return=x30");
}

static void signal_and_outermost_marks(void **state)
{
    struct function functions[] = {{FUNCTION, SIGNAL, FLEXIBLE, 0, 1, "00 28 3b00 a000 3b00 a800"},
                                   {FUNCTION + SIZE, SIGNAL, 0, 0, 0, ""}};
    assemble(&arch_x86_64, 3, SORTED, functions, 2);
    assert_string_equal(row_at(FUNCTION),
                        "cfa=[rsp+160] rbp=same rip=[rsp+168] return=rip interrupted");
    assert_string_equal(row_at(FUNCTION + SIZE), "none");
    for (uint8_t version = 2; version <= 3; version++)
        assert_string_equal(only_row(&arch_x86_64, version, 0, "00 00"),
                            "cfa=rbp+0 rip=undefined return=rip");
}

static void unsorted_functions_on_both_sides(void **state)
{
    struct function functions[] = {{0x9000, 0, 0, 0, 2, "00 03 08  c9 03 10"},
                                   {FUNCTION, REPEATS, 0, 24, 2, "00 03 18  0b 03 20"}};
    for (int i = 0; i < 4; i++) {
        assemble(&arch_x86_64, 2 + i / 2, i % 2 ? PC_RELATIVE : 0, functions, 2);
        assert_string_equal(row_at(0x90c8), "cfa=rsp+8 rbp=same rip=[cfa-8] return=rip");
        assert_string_equal(row_at(0x90c9), "cfa=rsp+16 rbp=same rip=[cfa-8] return=rip");
        assert_string_equal(row_at(FUNCTION + 34), "cfa=rsp+24 rbp=same rip=[cfa-8] return=rip");
        assert_string_equal(row_at(FUNCTION + 35), "cfa=rsp+32 rbp=same rip=[cfa-8] return=rip");
        assert_string_equal(row_at(FUNCTION - 1), "none");
        assert_string_equal(row_at(FUNCTION + SIZE), "none");

        struct contents contents = contents_of_table();
        uint64_t start;
        assert_true(sframe_find_start(&contents, arch, 0x90c9, &start) && start == 0x9000);
        assert_true(sframe_find_start(&contents, arch, FUNCTION + 35, &start) &&
                    start == FUNCTION + 24);
    }
}

static void damage(void **state)
{
    static const struct {
        size_t offset;
        uint8_t value;
        const char *text;
    } cases[] = {
        {0, 0, ".sframe+0: wrong magic number"},
        {2, 4, ".sframe+2: unknown version"},
        {3, 0x81, ".sframe+3: unknown flags"},
        {4, 2, ".sframe+4: the ABI is not this processor's"},
        {11, 0xff, ".sframe+8: the header describes more than the section holds"},
        {39, 4, ".sframe+31: a function's rows lie outside the section"},
        {47, 3, ".sframe+31: unknown type of function"},
        {47, REPEATS, ".sframe+31: a repeating block has no size"},
        {46, 0xff, ".sframe+54: a row is cut short"},
        {52, 0x05, ".sframe+51: a row is cut short"},
        {52, 0x61, ".sframe+51: unknown size of offsets"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        only_row(&arch_x86_64, 2, 0, "00 03 08");
        table.bytes[cases[i].offset] = cases[i].value;
        assert_string_equal(row_at(FUNCTION), cases[i].text);
    }
    assert_string_equal(only_row(&arch_x86_64, 1, 0, "00 01"), ".sframe+48: a row lacks an offset");
    assert_string_equal(only_row(&arch_x86_64, 3, FLEXIBLE, "00 04 02 00"),
                        ".sframe+52: the CFA is based on no register");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aarch64_in_every_version_and_byte_order),
        cmocka_unit_test(s390x),
        cmocka_unit_test(flexible_rows),
        cmocka_unit_test(signal_and_outermost_marks),
        cmocka_unit_test(unsorted_functions_on_both_sides),
        cmocka_unit_test(damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
