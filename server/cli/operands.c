#include "server/cli/operands.h"

#include "server/base/quantity.h"
#include "server/loop/task.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Enough for a stub that was started a moment before us, or a moment after. */
static const double patience_seconds = 2;

/* A file's name may hold an @ too. A bias may be negative, and then it wraps. */
static bool read_elf(const char *word, struct elf_operand *elf, struct error *error)
{
    const char *at = strrchr(word, '@');
    if (at && !strchr(at, '/') && access(word, F_OK) != 0) {
        bool negative = at[1] == '-';
        if (!parse_size(at + 1 + negative, &elf->bias))
            return error_set(error, ERROR_INVALID_PARAMS,
                             "'%s' is no file, and '%s' is no bias; write one as in @0x8000", word,
                             at + 1);
        elf->has_bias = true;
        elf->bias = negative ? 0 - elf->bias : elf->bias;
    }
    elf->path = elf->has_bias ? strndup(word, (size_t)(at - word)) : strdup(word);
    return elf->path || error_no_memory(error);
}

bool operands_read(const struct options *options, struct attach_options *attach,
                   struct error *error)
{
    const struct word_list *operands = &options->operands;
    struct elf_operand *elf = calloc(operands->count, sizeof *elf);
    *attach = options_for_attach(options);
    attach->endpoint = operands->words[0];
    attach->elf = elf;
    attach->patience = patience_seconds;
    if (!elf)
        return error_no_memory(error);
    for (size_t i = 1; i < operands->count; i++) {
        if (!read_elf(operands->words[i], &elf[attach->elf_count++], error))
            return false;
    }
    return true;
}

void operands_free(struct attach_options *attach)
{
    for (size_t i = 0; i < attach->elf_count; i++)
        free((void *)attach->elf[i].path);
    free((void *)attach->elf);
}

struct target *operands_attach(const struct options *options, double deadline, bool is_brief,
                               struct error *error)
{
    struct attach_options attach;
    struct target *target = NULL;
    if (operands_read(options, &attach, error)) {
        attach.deadline = deadline;
        attach.is_brief = is_brief;
        if (deadline > 0)
            attach.patience = fmin(attach.patience, deadline - task_now());
        target = target_attach(&attach, error);
    }
    operands_free(&attach);
    return target;
}
