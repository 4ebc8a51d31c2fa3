#include "arch/arm/arm.h"
#include "arch/powerpc/powerpc.h"
#include "arch/x86/x86.h"
#include "tests/unit/support/assembler.h"
#include "tests/unit/support/row_text.h"
#include "tests/unit/support/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FRAMES = 0x5000, HEADER = 0x4000 };

/* The factors, the return column, and CFA = column 7 + 8. */
#define FACTORS "01 78 10"
#define CFA "0c0708"
#define PLAIN_CIE "01 00" FACTORS CFA
#define ROW(offset) "cfa=rsp+" #offset " return=rip"

static const struct arch *arch;
static struct section frames, header;
static struct cfi_source extras;

static void begin(const struct arch *processor, bool is_debug_frame)
{
    arch = processor;
    frames = section_for(arch, FRAMES);
    frames.is_debug_frame = is_debug_frame;
    header = section_for(arch, HEADER);
    extras = (struct cfi_source){0};
}

/* On the heap, so that the sanitizer sees a read past the end. */
static struct span copy_of(const struct section *section)
{
    struct span span = section_span(section);
    span.bytes = span.size ? memcpy(malloc(span.size), span.bytes, span.size) : NULL;
    return span;
}

static const char *row_at(uint64_t address)
{
    struct cfi_source source = section_source(&frames);
    source.frames = copy_of(&frames);
    source.header = copy_of(&header);
    source.text_address = extras.text_address;
    source.data_address = extras.data_address;
    source.size_at_zero = extras.size_at_zero;
    struct cfi_table *table = cfi_table_new(&source);
    struct row row;
    struct damage damage;
    const char *text =
        lookup_text(cfi_find_row(table, arch, address, &row, &damage), arch, &row, &damage);
    cfi_table_free(table);
    free((void *)source.frames.bytes);
    free((void *)source.header.bytes);
    return text;
}

#define EXPECT(address, text) assert_string_equal(row_at(address), text)
#define EXPECT_RANGE(start, end, text) \
    do {                               \
        EXPECT((start)-1, "none");     \
        EXPECT(start, text);           \
        EXPECT((end)-1, text);         \
        EXPECT(end, "none");           \
    } while (0)

static void both_sections_in_both_widths(void **state)
{
    for (unsigned form = 0; form < 4; form++) {
        begin(&arch_ppc, form & 1);
        frames.is_64_bit = form & 2;
        size_t first = emit_cie(&frames, "01 00 04 7c 41 0c0100");
        size_t second = emit_cie(&frames, "01 00 04 7c 41 0c1f00");
        emit_fde(&frames, second, 0xfff00000, 0x10, "0e20");
        emit_fde(&frames, first, 0x1000, 0x20, "0e10");
        EXPECT_RANGE(0x1000, 0x1020, "cfa=r1+16 return=lr");
        EXPECT_RANGE(0xfff00000, 0xfff00010, "cfa=r31+32 return=lr");
    }
}

#define RANGE_64 "0010000000000000 2000000000000000"

static void versions_and_augmentations(void **state)
{
    static const struct {
        const char *cie, *fde;
    } cases[] = {
        {"03 00 01 78 9000", RANGE_64},                    /* the column is a ULEB */
        {"04 00 08 00" FACTORS, RANGE_64},                 /* address and segment size */
        {"04 00 04 02" FACTORS, "aaaa 00100000 20000000"}, /* other sizes */
        {"01 656800 1122334455667788" FACTORS, RANGE_64},  /* eh */
        {"01 61726d63632b00" FACTORS, RANGE_64},           /* armcc+ */
        {"01 7a00" FACTORS "00", RANGE_64 "00"},           /* z */
        {"01 7a504c5200" FACTORS "07 9b11223344 1b 02", "0010 2000 04 3f3f3f3f"}, /* zPLR */
        {"01 7a505200" FACTORS "02 ff 02", "0010 2000 00"},   /* zPR, with P omitted */
        {"01 7a42475200" FACTORS "01 02", "0010 2000 00"},    /* zBGR */
        {"01 7a525800" FACTORS "03 02 3f3f", "0010 2000 00"}, /* zRX, where X is unknown */
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char cie[128];
        snprintf(cie, sizeof cie, "%s" CFA, cases[i].cie);
        begin(&arch_x86_64, false);
        emit_raw_fde(&frames, emit_cie(&frames, cie), cases[i].fde);
        EXPECT_RANGE(0x1000, 0x1020, ROW(8));
    }
}

static void a_signal_frame_interrupts_its_caller(void **state)
{
    begin(&arch_x86_64, false);
    emit_raw_fde(&frames, emit_cie(&frames, "01 7a525300" FACTORS "01 02" CFA), "0010 2000 00");
    EXPECT(0x1000, ROW(8) " interrupted");
}

/* The FDE's address field lies at offset 28. */
static void emit_encoded(unsigned encoding, const char *fde)
{
    char cie[64];
    snprintf(cie, sizeof cie, "01 7a5200" FACTORS "01 %02x" CFA, encoding);
    emit_raw_fde(&frames, emit_cie(&frames, cie), fde);
}

static void address_encodings(void **state)
{
    static const struct {
        unsigned encoding;
        const char *fde;
    } cases[] = {
        {0x00, RANGE_64 "00"},
        {0x01, "8020 20 00"},
        {0x02, "0010 2000 00"},
        {0x03, "00100000 20000000 00"},
        {0x04, RANGE_64 "00"},
        {0x1b, "e4bfffff 20000000 00"}, /* pcrel */
        {0x22, "0008 2000 00"},         /* textrel */
        {0x39, "8060 20 00"},           /* datarel */
        {0x3a, "00f0 2000 00"},
        {0x3c, "00f0ffffffffffff 2000000000000000 00"},
        {0x50, "3f3f3f3f" RANGE_64 "00"}, /* aligned */
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        begin(&arch_x86_64, false);
        extras = (struct cfi_source){.text_address = 0x800, .data_address = 0x2000};
        emit_encoded(cases[i].encoding, cases[i].fde);
        EXPECT_RANGE(0x1000, 0x1020, ROW(8));
    }
}

static void relative_addresses_wrap_at_32_bits(void **state)
{
    begin(&arch_arm, false);
    frames.address = 0xfffff000;
    emit_encoded(0x1b, "e41f0000 20000000 00");
    EXPECT_RANGE(0x1000, 0x1020, "cfa=r7+8 return=lr");
}

static void an_empty_entry_ends_only_eh_frame(void **state)
{
    for (int is_debug_frame = 0; is_debug_frame < 2; is_debug_frame++) {
        begin(&arch_x86_64, is_debug_frame);
        size_t cie = emit_cie(&frames, PLAIN_CIE);
        emit_hex(&frames, "00000000");
        emit_fde(&frames, cie, 0x1000, 0x10, "");
        EXPECT(0x1000, is_debug_frame ? ROW(8) : "none");
    }
}

static void dead_entries_are_dropped(void **state)
{
    begin(&arch_x86_64, true);
    size_t cie = emit_cie(&frames, PLAIN_CIE);
    emit_fde(&frames, cie, 0, 0x20, "0e10");
    for (int i = 0; i < 10; i++)
        emit_fde(&frames, cie, 0, 0xda, "0e18");
    emit_fde(&frames, cie, 0x40, 0x3e, "0e20");
    emit_fde(&frames, cie, UINT64_MAX - 1, 0x100, "0e28");
    EXPECT(0x10, "none");
    EXPECT(UINT64_MAX, "none");
    EXPECT_RANGE(0x40, 0x7e, ROW(32));
    extras.size_at_zero = 0x20;
    EXPECT(0x10, ROW(16));
    EXPECT(0x20, "none");
}

static void the_innermost_entry_wins(void **state)
{
    begin(&arch_x86_64, false);
    size_t cie = emit_cie(&frames, PLAIN_CIE);
    emit_fde(&frames, cie, 0x1010, 0x10, "0e10");
    emit_fde(&frames, cie, 0x1000, 0x100, "");
    emit_fde(&frames, cie, 0x1010, 0, "0e18");
    EXPECT(0x1010, ROW(16));
    EXPECT(0x1020, ROW(8));

    struct cfi_source source = section_source(&frames);
    struct cfi_table *table = cfi_table_new(&source);
    uint64_t start, end;
    assert_true(cfi_find_range(table, 0x101f, &start, &end));
    assert_int_equal(start, 0x1010);
    assert_int_equal(end, 0x1020);
    assert_false(cfi_find_range(table, 0x1100, &start, &end));
    cfi_table_free(table);
}

enum { LISTED = 5, UNLISTED_FUNCTION = 0x3000, HEADER_TABLE = 12 };

/* One function is left out of the header, so finding it shows that an index was built. */
static void begin_with_header(void)
{
    begin(&arch_x86_64, false);
    size_t cie = emit_cie(&frames, PLAIN_CIE);
    emit_hex(&header, "01 1b 03 3b");
    emit_uint(&header, FRAMES - (HEADER + 4), 4);
    emit_uint(&header, LISTED, 4);
    for (uint64_t start = 0x1000; start < 0x1000 + LISTED * 0x100; start += 0x100) {
        emit_uint(&header, start - HEADER, 4);
        emit_uint(&header, FRAMES + emit_fde(&frames, cie, start, 0x80, "0e10") - HEADER, 4);
    }
    emit_fde(&frames, cie, UNLISTED_FUNCTION, 0x10, "");
}

static void a_usable_header_is_the_index(void **state)
{
    begin_with_header();
    for (uint64_t start = 0x1000; start < 0x1000 + LISTED * 0x100; start += 0x100)
        EXPECT_RANGE(start, start + 0x80, ROW(16));
    EXPECT(UNLISTED_FUNCTION, "none");

    uint64_t address;
    assert_true(cfi_frames_address(section_span(&header), 8, false, &address));
    assert_int_equal(address, FRAMES);
    assert_false(cfi_frames_address((struct span){0}, 8, false, &address));
}

static void an_unusable_header_is_ignored(void **state)
{
    static const struct {
        size_t offset;
        uint8_t value;
    } changes[] = {
        {0, 2},                   /* the version */
        {2, 0xff},                /* no count */
        {3, 0xff},                /* no table */
        {3, 0x31},                /* entries that vary in size */
        {8, 0},                   /* no entries */
        {8, LISTED + 1},          /* more than there are */
        {HEADER_TABLE, 1},        /* a stale start */
        {HEADER_TABLE + 7, 0x7f}, /* an FDE outside the section */
    };
    for (size_t i = 0; i < sizeof changes / sizeof *changes; i++) {
        begin_with_header();
        header.bytes[changes[i].offset] = changes[i].value;
        EXPECT(0x1000, ROW(16));
        EXPECT(UNLISTED_FUNCTION, ROW(8));
    }
}

static void a_bad_line_of_the_header_is_reported(void **state)
{
    begin_with_header();
    header.bytes[HEADER_TABLE + 8] = 1;
    EXPECT(0x1110, ".eh_frame+42: an FDE disagrees with .eh_frame_hdr");
    EXPECT(0x1200, ROW(16));
}

static void damaged_entries_spare_the_others(void **state)
{
    static const struct {
        const char *cie, *problem;
    } cases[] = {
        {"09 00" FACTORS, "a CIE has an unknown version"},
        {"01 5800" FACTORS, "a CIE has an unknown augmentation"},
        {"01 7a52", "a CIE is cut short"},
        {"04 00 03 00" FACTORS, "a CIE has an unknown address size"},
        {"01 7a5200" FACTORS "7f 00", "a CIE's augmentation data is invalid"},
        {"01 7a5200" FACTORS "01 07", "an FDE is cut short or has an unknown address encoding"},
        {"01 7a5200" FACTORS "01 80", "an FDE is cut short or has an unknown address encoding"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        begin(&arch_x86_64, true);
        size_t bad = emit_fde(&frames, emit_cie(&frames, cases[i].cie), 0x1000, 0x10, "00");
        emit_fde(&frames, emit_cie(&frames, PLAIN_CIE), 0x2000, 0x10, "");
        char expected[128];
        snprintf(expected, sizeof expected, ".debug_frame+%zu: %s", bad, cases[i].problem);
        EXPECT(0x1000, expected);
        EXPECT(0x2000, ROW(8));
    }
}

static void bad_lengths_and_links(void **state)
{
    begin(&arch_x86_64, false);
    emit_fde(&frames, emit_cie(&frames, PLAIN_CIE), 0x1000, 0x10, "");
    size_t good_size = frames.size;
    emit_hex(&frames, "ffffffff f0ffffffffffffff 00000000");
    EXPECT(0x1000, ROW(8));
    EXPECT(0x2000, ".eh_frame+40: an entry reaches past the end of the section");
    frames.size = good_size;
    emit_fde(&frames, good_size, 0x2000, 0x10, "");
    EXPECT(0x2000, ".eh_frame+40: an FDE does not point to a CIE");
}

/* Whatever happens to the last FDE and beyond, the first is still found; the rest is a search for
 * crashes and, under the sanitizers, for stray reads. */
static void every_truncation_and_changed_byte(void **state)
{
    begin_with_header();
    const struct section intact = frames;
    for (size_t offset = 0; offset < intact.size; offset++) {
        static const uint8_t values[] = {0, 1, 0x0f, 0x7f, 0x80, 0xff};
        for (size_t i = 0; i <= sizeof values; i++) {
            frames = intact;
            if (i < sizeof values)
                frames.bytes[offset] = values[i];
            else
                frames.size = offset;
            row_at(0x1210);
            const char *first = row_at(0x1000);
            if (offset >= intact.size - 24)
                assert_string_equal(first, ROW(16));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_sections_in_both_widths),
        cmocka_unit_test(versions_and_augmentations),
        cmocka_unit_test(a_signal_frame_interrupts_its_caller),
        cmocka_unit_test(address_encodings),
        cmocka_unit_test(relative_addresses_wrap_at_32_bits),
        cmocka_unit_test(an_empty_entry_ends_only_eh_frame),
        cmocka_unit_test(dead_entries_are_dropped),
        cmocka_unit_test(the_innermost_entry_wins),
        cmocka_unit_test(a_usable_header_is_the_index),
        cmocka_unit_test(an_unusable_header_is_ignored),
        cmocka_unit_test(a_bad_line_of_the_header_is_reported),
        cmocka_unit_test(damaged_entries_spare_the_others),
        cmocka_unit_test(bad_lengths_and_links),
        cmocka_unit_test(every_truncation_and_changed_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
