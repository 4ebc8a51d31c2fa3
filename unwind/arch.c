#include "unwind/arch.h"

#include <string.h>

uint8_t arch_slot_of_dwarf(const struct arch *arch, uint64_t column)
{
    if (column > INT16_MAX)
        return NO_SLOT;
    if (column < arch->register_count && arch->registers[column].dwarf == (int16_t)column)
        return (uint8_t)column;
    for (uint8_t slot = 0; slot < arch->register_count; slot++) {
        if (arch->registers[slot].dwarf == (int16_t)column)
            return slot;
    }
    return NO_SLOT;
}

uint8_t arch_slot_of_name(const struct arch *arch, const char *name)
{
    for (uint8_t slot = 0; slot < arch->register_count; slot++) {
        const struct register_info *info = &arch->registers[slot];
        if (strcmp(info->name, name) == 0 || word_list_has(info->stub_names, name))
            return slot;
    }
    if (strcmp(name, "pc") == 0)
        return arch->pc;
    return strcmp(name, "sp") == 0 ? arch->sp : NO_SLOT;
}

struct code_address arch_code_address(const struct arch *arch, uint64_t pointer)
{
    return (struct code_address){.address = arch_wrap(arch, pointer & ~(uint64_t)arch->isa_mask),
                                 .isa = (uint8_t)(pointer & arch->isa_mask)};
}

void arch_entry_row(const struct arch *arch, struct row *row)
{
    if (arch->link != NO_SLOT) {
        row_init(row, arch->sp, arch->cfa_bias, arch->link);
        return;
    }
    row_init(row, arch->sp, arch->word_size, arch->pc);
    row_set(row, (struct rule){.kind = RULE_AT_CFA, .slot = arch->pc, .offset = -arch->word_size});
}

bool word_list_has(const char *list, const char *word)
{
    size_t size = strlen(word);
    while (list && *list) {
        size_t length = strcspn(list, " ");
        if (length == size && memcmp(list, word, size) == 0)
            return true;
        list += length + (list[length] == ' ');
    }
    return false;
}

const char *word_list_next(const char *list, char *word, size_t size)
{
    if (!list || !*list)
        return NULL;
    size_t length = strcspn(list, " "), kept = length < size ? length : size - 1;
    memcpy(word, list, kept);
    word[kept] = '\0';
    return list + length + (list[length] == ' ');
}
