#include "tests/unit/support/assembler.h"

#include "tests/unit/support/unit.h"

#include <stdlib.h>

struct section section_for(const struct arch *arch, uint64_t address)
{
    return (struct section){
        .address = address, .word_size = arch->word_size, .big_endian = arch->big_endian};
}

struct span section_span(const struct section *section)
{
    return (struct span){section->bytes, section->size, section->address};
}

struct cfi_source section_source(const struct section *section)
{
    return (struct cfi_source){.frames = section_span(section),
                               .is_debug_frame = section->is_debug_frame,
                               .word_size = section->word_size,
                               .big_endian = section->big_endian};
}

void emit_uint(struct section *section, uint64_t value, size_t size)
{
    assert_true(size <= sizeof section->bytes - section->size);
    for (size_t i = 0; i < size; i++)
        section->bytes[section->size++] =
            (uint8_t)(value >> 8 * (section->big_endian ? size - 1 - i : i));
}

void emit_hex(struct section *section, const char *hex)
{
    for (; *hex; hex++) {
        if (*hex == ' ')
            continue;
        char digits[] = {hex[0], hex[1], 0}, *end;
        emit_uint(section, strtoul(digits, &end, 16), 1);
        assert_ptr_equal(end, digits + 2);
        hex++;
    }
}

static size_t begin_entry(struct section *section, const size_t *cie)
{
    size_t start = section->size;
    emit_hex(section, section->is_64_bit ? "ffffffff 0000000000000000" : "00000000");
    if (section->is_debug_frame)
        emit_uint(section, cie ? *cie : UINT64_MAX, section->is_64_bit ? 8 : 4);
    else
        emit_uint(section, cie ? section->size - *cie : 0, 4);
    return start;
}

static size_t end_entry(struct section *section, size_t start, const char *hex)
{
    emit_hex(section, hex);
    size_t end = section->size, width = section->is_64_bit ? 8 : 4;
    section->size = start + (section->is_64_bit ? 4 : 0);
    emit_uint(section, end - section->size - width, width);
    section->size = end;
    return start;
}

size_t emit_cie(struct section *section, const char *hex)
{
    return end_entry(section, begin_entry(section, NULL), hex);
}

size_t emit_raw_fde(struct section *section, size_t cie, const char *hex)
{
    return end_entry(section, begin_entry(section, &cie), hex);
}

size_t emit_fde(struct section *section, size_t cie, uint64_t start, uint64_t size,
                const char *instructions)
{
    size_t offset = begin_entry(section, &cie);
    emit_uint(section, start, section->word_size);
    emit_uint(section, size, section->word_size);
    return end_entry(section, offset, instructions);
}
