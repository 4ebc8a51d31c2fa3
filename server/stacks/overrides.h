/* Values that the user gave for registers: the stub may lack them, or hold useless ones. They are
 * for unwinding alone, and never reach the target. */
#ifndef SERVER_STACKS_OVERRIDES_H
#define SERVER_STACKS_OVERRIDES_H

#include "server/base/warnings.h"
#include "server/source/options.h"
#include "server/source/source.h"

/* Zero is empty. */
struct overrides {
    struct named_value *values;
    size_t count;
};

/* Copies the values. Call overrides_free() also after a failure. */
bool overrides_init(struct overrides *overrides, const struct named_value *values, size_t count,
                    struct error *error);
void overrides_free(struct overrides *overrides);

/* Warns of each name that neither the processor nor the stub has. False if the stub fails. */
bool overrides_check(const struct overrides *overrides, struct source *source, int64_t thread,
                     struct warnings *warnings, struct error *error);

/* The low `size` bytes of the last value given for any of `names`, which has spaces between. */
bool overrides_find(const struct overrides *overrides, const char *names, size_t size,
                    uint64_t *value);

#endif
