/* Layouts from the debug information of the kernel's file. */
#include "server/loop/pool.h"
#include "server/os/linux/kernel.h"
#include "unwind/debuginfo/layouts.h"

#include <stdio.h>

/* A member's paths have spaces between, where it has been renamed. */
static const struct source_name {
    const char *record, *paths;
} names[MEMBER_COUNT] = {
    [TASK_COMM] = {"task_struct", "comm"},
    [TASK_TASKS] = {"task_struct", "tasks"},
    [TASK_PID] = {"task_struct", "pid"},
    [TASK_STACK] = {"task_struct", "stack"},
    [TASK_STATE] = {"task_struct", "__state"},
    [TASK_GROUP_LEADER] = {"task_struct", "group_leader"},
    [TASK_THREAD_NODE] = {"task_struct", "thread_node"},
    [TASK_SIGNAL] = {"task_struct", "signal"},
    [SIGNAL_THREAD_HEAD] = {"signal_struct", "thread_head"},
    [TASK_CONTEXT] = {"task_struct",
                      "thread.ksp thread.sp thread.cpu_context thread_info.cpu_context"},
    [TASK_FLAGS] = {"task_struct", "flags"},
    [TASK_MM] = {"task_struct", "mm"},
    [TASK_THREAD_PID] = {"task_struct", "thread_pid"},
    [PID_NUMBERS] = {"pid", "numbers"},
    [MM_PGD] = {"mm_struct", "pgd"},
    [MM_VMAS] = {"mm_struct", "mm_mt.ma_root mmap"},
    [VMA_FILE] = {"vm_area_struct", "vm_file"},
    [FILE_DENTRY] = {"file", "f_path.dentry"},
    [DENTRY_NAME] = {"dentry", "d_name.name"},
    [DENTRY_PARENT] = {"dentry", "d_parent"},
};

void layout_describe(const struct kernel_layout *layout, FILE *stream)
{
    for (enum member i = 0; i < MEMBER_COUNT; i++) {
        if (layout_knows(layout, i))
            fprintf(stream, "%u %s %s\n", (unsigned)layout->at[i], names[i].record, names[i].paths);
    }
}

void layout_init(struct kernel_layout *layout)
{
    *layout = (struct kernel_layout){0};
    for (enum member i = 0; i < MEMBER_COUNT; i++)
        layout->at[i] = UNKNOWN_OFFSET;
}

struct asking {
    struct image *image;
    struct kernel_layout *layout;
    bool is_done;
};

static void ask(void *argument)
{
    struct asking *job = argument;
    struct layouts *layouts = layouts_open(job->image);
    for (enum member i = 0; layouts && i < MEMBER_COUNT; i++) {
        char path[32];
        struct layout found;
        for (const char *paths = names[i].paths;
             !layout_knows(job->layout, i) && (paths = word_list_next(paths, path, sizeof path));) {
            if (layouts_find(layouts, names[i].record, path, &found))
                job->layout->at[i] = found.offset;
        }
    }
    job->is_done = layouts && !layouts_starved(layouts);
    layouts_close(layouts);
}

bool layout_ask_file(struct kernel *kernel, struct guest_reader *reader)
{
    struct kernel_layout exact;
    struct asking job = {kernel->module->image, &exact, false};
    if (!kernel->has_file || kernel->layout.has_asked_file)
        return false;
    layout_init(&exact);
    pool_run(ask, &job);
    if (!guest_check_memory(reader, job.is_done))
        return false;
    kernel->layout = exact;
    return kernel->layout.has_asked_file = true;
}
