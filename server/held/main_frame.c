#include "server/held/main_frame.h"

#include "server/held/proc.h"
#include "server/loop/task.h"

#include <fcntl.h>
#include <unistd.h>

static void forget(struct main_frame *frame)
{
    if (frame->process)
        close(frame->memory);
    frame->process = 0;
}

/* What lies above that frame, up to the stack's end, does not change. */
void main_frame_save(struct main_frame *frame, pid_t process, uint64_t address)
{
    forget(frame);
    if ((frame->memory = proc_open(process, "mem", O_RDWR)) < 0)
        return;
    ssize_t size = pread(frame->memory, frame->bytes, sizeof frame->bytes, (off_t)address);
    frame->process = process;
    frame->address = address;
    frame->size = size > 0 ? (size_t)size : 0;
    frame->saved_at = frame->next_look = task_now();
}

/* Linux tells nobody of a first thread's end. To have the filter stop it would also stop every
 * thread of every child. */
double main_frame_guard(struct main_frame *frame)
{
    const double shortest_pause = 2e-3, longest_pause = 0.1;
    struct proc_status status;
    double now = task_now();
    if (frame->process && now >= frame->next_look) {
        frame->next_look = now + fmin(shortest_pause + (now - frame->saved_at) / 64, longest_pause);
        if (!proc_status(frame->process, &status) && status.process) {
            (void)!pwrite(frame->memory, frame->bytes, frame->size, (off_t)frame->address);
            forget(frame);
        }
    }
    return frame->process ? frame->next_look : FOREVER;
}
