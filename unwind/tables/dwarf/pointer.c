#include "unwind/tables/dwarf/pointer.h"

#include <dwarf.h>

size_t pointer_fixed_size(uint8_t encoding, uint8_t address_size)
{
    switch (encoding & POINTER_FORMAT_MASK & ~DW_EH_PE_signed) {
    case DW_EH_PE_absptr:
        return address_size;
    case DW_EH_PE_udata2:
        return 2;
    case DW_EH_PE_udata4:
        return 4;
    case DW_EH_PE_udata8:
        return 8;
    default:
        return 0;
    }
}

static uint64_t read_value(struct cursor *cursor, uint8_t format, uint8_t address_size)
{
    if (format == DW_EH_PE_uleb128)
        return cursor_uleb(cursor);
    if (format == DW_EH_PE_sleb128)
        return (uint64_t)cursor_sleb(cursor);
    size_t size = pointer_fixed_size(format, address_size);
    if (size == 0) {
        cursor->failed = true;
        return 0;
    }
    return format & DW_EH_PE_signed ? (uint64_t)cursor_int(cursor, size)
                                    : cursor_uint(cursor, size);
}

uint64_t pointer_read(struct cursor *cursor, uint8_t encoding, const struct pointer_bases *bases)
{
    uint64_t here = bases->section + cursor->offset;
    uint64_t base = 0;
    switch (encoding & ~POINTER_FORMAT_MASK) {
    case DW_EH_PE_absptr:
        break;
    case DW_EH_PE_pcrel:
        base = here;
        break;
    case DW_EH_PE_textrel:
        base = bases->text;
        break;
    case DW_EH_PE_datarel:
        base = bases->data;
        break;
    case DW_EH_PE_funcrel:
        base = bases->function;
        break;
    case DW_EH_PE_aligned:
        cursor_skip(cursor, -here % bases->size);
        break;
    default:
        cursor->failed = true;
    }
    uint64_t value = base + read_value(cursor, encoding & POINTER_FORMAT_MASK, bases->size);
    return cursor->failed ? 0 : low_bytes(value, bases->size);
}
