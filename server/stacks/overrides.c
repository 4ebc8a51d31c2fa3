#include "server/stacks/overrides.h"

#include "server/base/warnings.h"
#include "unwind/arch.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

bool overrides_init(struct overrides *overrides, const struct named_value *values, size_t count,
                    struct error *error)
{
    if (count && !(overrides->values = calloc(count, sizeof *values)))
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        char *name = strdup(values[i].name);
        if (!name)
            return error_no_memory(error);
        for (char *letter = name; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        overrides->values[overrides->count++] = (struct named_value){name, values[i].value};
    }
    return true;
}

void overrides_free(struct overrides *overrides)
{
    for (size_t i = 0; i < overrides->count; i++)
        free((void *)overrides->values[i].name);
    free(overrides->values);
}

bool overrides_check(const struct overrides *overrides, struct source *source, int64_t thread,
                     struct warnings *warnings, struct error *error)
{
    const struct arch *arch = source->arch;
    for (size_t i = 0; i < overrides->count; i++) {
        const char *name = overrides->values[i].name;
        if (arch_slot_of_name(arch, name) != NO_SLOT || word_list_has(arch->trap_registers, name))
            continue;
        uint64_t value;
        enum reading reading = source_read_named_register(source, thread, name, 1, &value, error);
        if (reading == READ_FAILED)
            return false;
        if (reading == READ_ABSENT)
            warn(warnings, "unknownRegister",
                 "neither %s nor the stub has a register '%s'; check the name given to --reg "
                 "(registers)",
                 arch->name, name);
    }
    return true;
}

bool overrides_find(const struct overrides *overrides, const char *names, size_t size,
                    uint64_t *value)
{
    for (size_t i = overrides->count; i-- > 0;) {
        if (word_list_has(names, overrides->values[i].name)) {
            *value = low_bytes(overrides->values[i].value, size);
            return true;
        }
    }
    return false;
}
