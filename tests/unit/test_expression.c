#include "tests/unit/support/assembler.h"
#include "tests/unit/support/unit.h"
#include "unwind/tables/dwarf/expression.h"

#include <inttypes.h>
#include <stdio.h>

enum { MEMORY = 0x10, UNKNOWN_COLUMN = 9, BIAS = 0x7000 };

static struct expression_host host;
static const uint64_t *cfa;
static bool refused; /* by a callback */

/* Register 1 arrives sign-extended; any other holds 0x100 times its number. */
static bool read_register(void *context, uint64_t column, uint64_t *value)
{
    *value = column == 1 ? UINT64_C(0xffffffff80000000) : column * 0x100;
    refused |= column == UNKNOWN_COLUMN;
    return column != UNKNOWN_COLUMN;
}

static bool read_memory(void *context, uint64_t address, size_t size, uint64_t *value)
{
    static const uint8_t bytes[] = {0x11, 0x22, 0x33, 0x44, 0x55, 0x66, 0x77, 0x88};
    *value = bytes_to_uint(bytes, size, host.big_endian);
    refused |= address != MEMORY;
    return address == MEMORY;
}

static void use_target(uint8_t word_size, bool big_endian)
{
    host = (struct expression_host){NULL, read_register, read_memory, BIAS, word_size, big_endian};
    cfa = NULL;
}

static const char *run_code(const struct section *code)
{
    static char text[20];
    uint64_t value;
    refused = false;
    if (!expression_evaluate(&host, code->bytes, code->size, cfa, &value))
        return refused ? "no operand" : "invalid";
    snprintf(text, sizeof text, "%" PRIx64, value);
    return text;
}

static const char *run(const char *hex)
{
    struct section code = {0};
    emit_hex(&code, hex);
    return run_code(&code);
}

#define EXPECT(hex, result) assert_string_equal(run(hex), result)

static void constants(void **state)
{
    use_target(8, false);
    EXPECT("30", "0");                                 /* lit0 */
    EXPECT("4f", "1f");                                /* lit31 */
    EXPECT("03 3412000000000000", "8234");             /* addr, with the bias */
    EXPECT("08 fe", "fe");                             /* const1u */
    EXPECT("09 fe", "fffffffffffffffe");               /* const1s */
    EXPECT("0a 0180", "8001");                         /* const2u */
    EXPECT("0b 0180", "ffffffffffff8001");             /* const2s */
    EXPECT("0c 01000080", "80000001");                 /* const4u */
    EXPECT("0d 01000080", "ffffffff80000001");         /* const4s */
    EXPECT("0e 0100000000000080", "8000000000000001"); /* const8u */
    EXPECT("0f 0200000000000080", "8000000000000002"); /* const8s */
    EXPECT("10 e58e26", "98765");                      /* constu */
    EXPECT("11 807f", "ffffffffffffff80");             /* consts */
    use_target(4, true);
    EXPECT("0a 0180", "180");
    EXPECT("03 fffff000", "6000");
}

/* Shows the top three of the stack as hex digits, the top first. */
#define TOP_THREE "34 24 22 34 24 22"

static void stack_operators(void **state)
{
    use_target(8, false);
    EXPECT("31 32 33" TOP_THREE, "321");
    EXPECT("31 32 12" TOP_THREE, "221");       /* dup */
    EXPECT("31 32 33 34 13" TOP_THREE, "321"); /* drop */
    EXPECT("31 32 14" TOP_THREE, "121");       /* over */
    EXPECT("31 32 33 1502" TOP_THREE, "132");  /* pick */
    EXPECT("31 32 33 16" TOP_THREE, "231");    /* swap */
    EXPECT("31 32 33 17" TOP_THREE, "213");    /* rot */
    EXPECT("31 96", "1");                      /* nop */
}

static void arithmetic(void **state)
{
    use_target(8, false);
    EXPECT("09fb 19", "5");                   /* abs */
    EXPECT("35 19", "5");                     /* abs */
    EXPECT("3c 3a 1a", "8");                  /* and */
    EXPECT("09f9 32 1b", "fffffffffffffffd"); /* div is signed and truncates */
    EXPECT("37 32 1c", "5");                  /* minus */
    EXPECT("09ff 3a 1d", "5");                /* mod is unsigned */
    EXPECT("37 33 1e", "15");                 /* mul */
    EXPECT("31 1f", "ffffffffffffffff");      /* neg */
    EXPECT("31 20", "fffffffffffffffe");      /* not */
    EXPECT("3c 3a 21", "e");                  /* or */
    EXPECT("37 33 22", "a");                  /* plus */
    EXPECT("37 23 8001", "87");               /* plus_uconst */
    EXPECT("33 34 24", "30");                 /* shl */
    EXPECT("09f0 34 25", "fffffffffffffff");  /* shr */
    EXPECT("09e0 34 26", "fffffffffffffffe"); /* shra */
    EXPECT("0870 34 26", "7");                /* shra */
    EXPECT("3c 3a 27", "6");                  /* xor */
}

static void edges_of_arithmetic(void **state)
{
    use_target(8, false);
    EXPECT("31 30 1b", "invalid");
    EXPECT("31 30 1d", "invalid");
    EXPECT("0e0000000000000080 09ff 1b", "8000000000000000");
    EXPECT("0e0000000000000080 19", "8000000000000000");
    EXPECT("31 0840 24", "0");
    EXPECT("09ff 0840 25", "0");
    EXPECT("09fe 08ff 26", "ffffffffffffffff");
}

static void comparisons_are_signed(void **state)
{
    /* For -1 and 1, 1 and 1, 1 and -1. */
    static const char *const results[] = {"10" /* eq */, "110" /* ge */, "100" /* gt */,
                                          "11" /* le */, "1" /* lt */,   "101" /* ne */};
    for (uint8_t word_size = 4; word_size <= 8; word_size += 4) {
        use_target(word_size, false);
        for (unsigned i = 0, opcode = 0x29; i < 6; i++, opcode++) {
            char hex[64];
            snprintf(hex, sizeof hex, "09ff 31 %x 31 31 %x 31 09ff %x" TOP_THREE, opcode, opcode,
                     opcode);
            EXPECT(hex, results[i]);
        }
    }
}

static void values_wrap_at_32_bits(void **state)
{
    use_target(4, false);
    EXPECT("09ff 32 22", "1");
    EXPECT("30 31 1c", "ffffffff");
    EXPECT("31 4f 24 31 24", "0");
    EXPECT("09f0 34 25", "fffffff");
    EXPECT("0c00000080 34 26", "f8000000");
    EXPECT("0cf9ffffff 32 1b", "fffffffd");
    EXPECT("0c00000080 09ff 1b", "80000000");
    EXPECT("0cfbffffff 19", "5");
    EXPECT("09ff 37 1d", "3");
    EXPECT("0e0500000001000000", "5");
    EXPECT("09ff 2311 06", "44332211");
    EXPECT("7100", "80000000");
    EXPECT("7100 0c00000080 29", "1");
    EXPECT("7100 4f 25", "1");
}

static void registers_and_memory(void **state)
{
    use_target(8, false);
    EXPECT("70 08", "8");                         /* breg0 */
    EXPECT("8f 78", "1ef8");                      /* breg31 */
    EXPECT("92 2e 01", "2e01");                   /* bregx */
    EXPECT("50", "0");                            /* reg0 */
    EXPECT("6f", "1f00");                         /* reg31 */
    EXPECT("90 8002", "10000");                   /* regx */
    EXPECT("40 06", "8877665544332211");          /* deref */
    EXPECT("40 9402", "2211");                    /* deref_size */
    EXPECT("31 37 40 18 22", "8877665544332212"); /* xderef */
    EXPECT("31 37 40 9501 22", "12");             /* xderef_size */
    EXPECT("79 00", "no operand");
    EXPECT("41 06", "no operand");
    use_target(4, true);
    EXPECT("40 06", "11223344");
    EXPECT("40 9402", "1122");
    EXPECT("40 9408", "invalid");
    EXPECT("40 9400", "invalid");
}

static void the_cfa_comes_first(void **state)
{
    use_target(8, false);
    EXPECT("", "invalid");
    EXPECT("9c", "invalid");
    cfa = &(const uint64_t){0x500};
    EXPECT("", "500");
    EXPECT("38 1c", "4f8");
    EXPECT("13 9c", "500"); /* call_frame_cfa */
}

static void branches(void **state)
{
    use_target(8, false);
    EXPECT("31 2f0100 32", "1"); /* skip, to the very end */
    EXPECT("35 31 280100 32", "5");
    EXPECT("35 30 280100 32", "2");
    EXPECT("31 35  16 32 1e 16 31 1c 12 28f6ff  13", "20"); /* doubles 1 five times */
    EXPECT("31 2f0200 32", "invalid");
    EXPECT("31 2ffbff", "invalid");
}

static void budgets(void **state)
{
    use_target(8, false);
    EXPECT("31 2ffdff", "invalid");
    struct section code = {0};
    for (int i = 0; i < EXPRESSION_STACK_LIMIT; i++)
        emit_hex(&code, "31");
    assert_string_equal(run_code(&code), "1");
    emit_hex(&code, "31");
    assert_string_equal(run_code(&code), "invalid");
}

static void malformed_code(void **state)
{
    use_target(8, false);
    static const char *const cases[] = {
        "13", "12",      "31 14", "31 1501", "31 16", "31 31 17", "31 22",    "06",
        "19", "0c 0100", "10 80", "79",      "31 2f", "31 31 00", "31 31 ff", "31 31 9100"};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        EXPECT(cases[i], "invalid");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants),
        cmocka_unit_test(stack_operators),
        cmocka_unit_test(arithmetic),
        cmocka_unit_test(edges_of_arithmetic),
        cmocka_unit_test(comparisons_are_signed),
        cmocka_unit_test(values_wrap_at_32_bits),
        cmocka_unit_test(registers_and_memory),
        cmocka_unit_test(the_cfa_comes_first),
        cmocka_unit_test(branches),
        cmocka_unit_test(budgets),
        cmocka_unit_test(malformed_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
