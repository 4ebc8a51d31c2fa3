#include "unwind/faults.h"

#include "unwind/analysis/instruction.h"

/* More would crowd out the handlers. */
enum { MOVE_LIMIT = FAULT_ENTRY_LIMIT / 3 };

void fault_entries_add(struct fault_entries *entries, enum entry_kind kind, struct code_address at)
{
    for (size_t i = 0; i < entries->count; i++) {
        if (entries->list[i].at.address == at.address && entries->list[i].kind == kind)
            return;
    }
    if (entries->count < FAULT_ENTRY_LIMIT)
        entries->list[entries->count++] = (struct fault_entry){at, kind};
}

void fault_entries_add_moves(struct fault_entries *entries, const struct arch *arch,
                             const struct module *module,
                             bool (*moves_vectors)(uint32_t word, struct code_address *at))
{
    enum { SIZE = 4 };
    const struct contents *contents = module->contents;
    size_t step = arch->decoder->alignment, moves = 0;
    for (size_t i = 0; entries->shows_vectors && i < contents->segment_count; i++) {
        struct span code = contents->segments[i].bytes;
        for (size_t offset = (size_t)(-code.address % step);
             contents->segments[i].executable && offset + SIZE <= code.size; offset += step) {
            uint32_t word =
                (uint32_t)bytes_to_uint(code.bytes + offset, SIZE, arch_code_is_big_endian(arch));
            struct code_address next = {
                .address = arch_wrap(arch, code.address + offset + SIZE + module->bias)};
            if (moves_vectors(word, &next) && moves++ < MOVE_LIMIT)
                fault_entries_add(entries, ENTRY_MOVE, next);
        }
    }
}
