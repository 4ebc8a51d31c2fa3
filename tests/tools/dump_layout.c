/* dump_layout ENDPOINT [VMLINUX]: the offsets at which a Linux guest's tasks and processes were
 * read. */
#include "server/loop/task.h"
#include "server/os/linux/kernel.h"
#include "server/target/internal.h"

static void dump(void *argument)
{
    char **words = argument;
    struct elf_operand file = {.path = words[2]};
    struct attach_options options = {
        .endpoint = words[1], .elf = &file, .elf_count = file.path != NULL};
    struct error error;
    struct target *target = target_attach(&options, &error);
    struct stacks *stacks =
        target ? target_collect(target, &(struct backtrace_options){.tasks = TASKS_ALL}, &error)
               : NULL;
    if (!stacks)
        fprintf(stderr, "%s\n", error.message);
    else if (kernel_of(&target->modules))
        layout_describe(&kernel_of(&target->modules)->layout, stdout);
    stacks_free(stacks);
    if (target)
        target_abandon(target, LEAVE_HALTED);
    target_release(target);
}

int main(int argc, char **argv)
{
    return argc < 2 || !task_run_all(dump, argv);
}
