#include "unwind/value_abi.h"

#include <stdio.h>

const struct register_bank *bank_of_column(const struct arch *arch, uint64_t column,
                                           unsigned *index)
{
    for (const struct register_bank *bank = arch->values->banks; bank->count; bank++) {
        uint64_t number = (column - (uint64_t)bank->column) >> bank->are_halves;
        if (bank->column != NO_DWARF_NUMBER && number < bank->count) {
            *index = (unsigned)number;
            return bank;
        }
    }
    return NULL;
}

const char *bank_register_names(const struct register_bank *bank, unsigned index,
                                char names[BANK_NAMES_SIZE])
{
    char word[BANK_NAMES_SIZE / 2];
    const char *rest = bank->names;
    *names = '\0';
    for (unsigned i = 0; rest && i <= index; i++)
        rest = word_list_next(rest, names, sizeof word);
    for (rest = bank->prefixes; (rest = word_list_next(rest, word, sizeof word));) {
        size_t length = strlen(names);
        snprintf(names + length, BANK_NAMES_SIZE - length, "%s%s%u", length ? " " : "", word,
                 bank->first_number + index);
    }
    return names;
}

const struct register_bank *bank_of_names(const struct arch *arch, const char *names,
                                          unsigned *index)
{
    char first[BANK_NAMES_SIZE], own[BANK_NAMES_SIZE];
    if (!word_list_next(names, first, sizeof first))
        return NULL;
    for (const struct register_bank *bank = arch->values->banks; bank->count; bank++) {
        for (*index = 0; *index < bank->count; ++*index) {
            if (word_list_has(bank_register_names(bank, *index, own), first))
                return bank;
        }
    }
    return NULL;
}

uint8_t bank_slot_of_column(const struct arch *arch, uint64_t column)
{
    unsigned index;
    const struct register_bank *bank = bank_of_column(arch, column, &index);
    char names[BANK_NAMES_SIZE];
    return bank && bank->are_halves
               ? arch_slot_of_name(arch, bank_register_names(bank, index, names))
               : arch_slot_of_dwarf(arch, column);
}
