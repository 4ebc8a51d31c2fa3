#include "server/base/promptness.h"

#include <linux/sched.h>
#include <linux/sched/types.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SHORTEST_TURN_NS = 100000 };

void ask_for_prompt_turns(void)
{
    struct sched_attr setting = {0};
    if (syscall(SYS_sched_getattr, 0, &setting, sizeof setting, 0) != 0 ||
        setting.sched_policy != SCHED_NORMAL)
        return;
    setting.sched_runtime = SHORTEST_TURN_NS;
    syscall(SYS_sched_setattr, 0, &setting, 0);
}
