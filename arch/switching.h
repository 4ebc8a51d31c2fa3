/* Runs context-switch code on concrete values, for a processor's `struct switch_model`.
 *
 * The task that gives way is made up: its registers are unknown, and what is stored goes to an
 * overlay. Calls are skipped, and each undoes what was stored in the task's block, as the
 * scheduler's choice of another task would. A branch on an unknown value is taken both ways, and
 * the paths that read the block and come to a context must agree. */
#ifndef ARCH_SWITCHING_H
#define ARCH_SWITCHING_H

#include "arch/switching/compute.h"
#include "unwind/switch.h"

struct switching;

/* Their registers are known or not, and never deferred. Slots beyond those of a frame stand for
 * system registers. */
struct switch_hooks {
    uint8_t first_argument;
    uint64_t system_slots; /* a mask of those that no call changes, besides the preserved ones */
    void (*begin)(struct attempt *attempt, struct registers *registers);
    /* Optional: adds what a 32-bit instruction does to the system registers. */
    void (*amend)(const struct registers *registers, uint32_t word, uint8_t isa,
                  struct instruction *instruction);
    /* Optional: completes the context, which has the registers after the code's last instruction.
     */
    bool (*finish)(const struct switching *switching, struct saved_context *context);
};

bool switching_follow(const struct switch_hooks *hooks, struct attempt *attempt,
                      const struct switch_request *request, struct saved_context *context);

/* Where the jumps of a vector lead. */
struct code_address switching_leave_vector(struct attempt *attempt, struct code_address vector);

/* Memory as the path has left it. */
bool switching_load(const struct switching *switching, uint64_t address, size_t size,
                    uint64_t *value);

#endif
