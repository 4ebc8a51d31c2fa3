/* Linux's signal frame: a siginfo and a ucontext. */
#include "arch/aarch64/aarch64.h"
#include "unwind/signal.h"

/* The fault address; x0 to x30, sp, pc and pstate; and then the first extension record, which is
 * always that of the vector registers. */
enum { FAULT_CELL, X0_CELL, V0_CELL = 38 };

static const struct saved_run runs[] = {
    {0, A64_CPSR + 1, X0_CELL, 1}, {A64_D8, 8, V0_CELL + 2 * 8, 2}, {0}};

/* clang-format off */
static const struct signal_frame frames[] = {
    /* mov x8, #139; svc 0 */
    {{0, 4, 2, {0xd2801168, 0xd4000001}, {{4, 0}}},
     .context_at = 304, .info = SIGINFO_MAYBE, .info_at = 0},
    {.context_at = 0},
};
/* clang-format on */

const struct signal_abi aarch64_signals = {
    .frames = frames,
    .context = {8, runs},
    .kill_slot = 1,
    .tgkill_slot = 2,
    .fault_cell = FAULT_CELL,
};
