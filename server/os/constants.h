/* A kernel's code and unwind tables, kept from one sample to the next. Without its file they come
 * from memory, and would be more than half of what each sample reads. */
#ifndef SERVER_OS_CONSTANTS_H
#define SERVER_OS_CONSTANTS_H

#include "server/source/excerpt.h"
#include "server/source/source.h"
#include "unwind/kernel.h"

/* Zero but for `places`, which is borrowed. */
struct kernel_constants {
    const struct kernel_code *places;
    struct excerpt code, tables;
};

/* As a peek of the machine. ABSENT for all that is not kept, which is to be read as usual. */
enum presence constants_peek(struct kernel_constants *constants, struct source *source,
                             uint64_t address, void *bytes, size_t size);
/* A kernel patches its code as it runs. */
void constants_forget_code(struct kernel_constants *constants);
void constants_free(struct kernel_constants *constants);

#endif
