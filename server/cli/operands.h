/* The operands `ENDPOINT [ELF[@BIAS]...]`, with the options that belong to attaching. */
#ifndef SERVER_CLI_OPERANDS_H
#define SERVER_CLI_OPERANDS_H

#include "server/cli/options.h"

/* There must be an operand. The result borrows from `options`; free it even after a failure. */
bool operands_read(const struct options *options, struct attach_options *attach,
                   struct error *error);
void operands_free(struct attach_options *attach);

/* Reads the operands, and calls target_attach() with `deadline`, which may be 0, and `is_brief`. */
struct target *operands_attach(const struct options *options, double deadline, bool is_brief,
                               struct error *error);

#endif
