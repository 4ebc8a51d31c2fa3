#include "server/cli/text_tasks.h"

#include "server/base/escape.h"

#include <inttypes.h>

static const struct named_stack *find_thread(const struct backtrace *backtrace, int64_t id)
{
    for (size_t i = 0; i < backtrace->count; i++) {
        if (backtrace->threads[i].id == id)
            return &backtrace->threads[i];
    }
    return NULL;
}

static void put_quoted(FILE *stream, const char *name)
{
    if (!name)
        return;
    fputs(" \"", stream);
    put_escaped(stream, name);
    fputc('"', stream);
}

static void put_thread(FILE *stream, const struct backtrace *backtrace, int64_t id)
{
    const struct named_stack *thread = find_thread(backtrace, id);
    fprintf(stream, "thread %" PRId64, id);
    put_quoted(stream, thread && thread->task ? thread->task->name : NULL);
}

static void put_wait(FILE *stream, const struct backtrace *backtrace, const struct wait_facts *wait)
{
    fputs(wait->times_out ? "waits, with a time-out, on " : "waits on ", stream);
    put_escaped(stream, wait->kind);
    put_quoted(stream, wait->name);
    if (wait->address)
        fprintf(stream, " at 0x%" PRIx64, wait->address);
    if (wait->holder.is_known) {
        fputs(", held by ", stream);
        put_thread(stream, backtrace, wait->holder.value);
    }
}

static void put_deadlock(FILE *stream, const struct backtrace *backtrace, struct deadlock circle)
{
    fputs("Deadlock:\n", stream);
    for (size_t i = 0; i < circle.count; i++) {
        const struct named_stack *thread = find_thread(backtrace, circle.threads[i]);
        fputs("    ", stream);
        put_thread(stream, backtrace, circle.threads[i]);
        fputc(' ', stream);
        if (thread && thread->task && thread->task->waits_on.kind) {
            put_wait(stream, backtrace, &thread->task->waits_on);
        } else {
            fputs("waits for ", stream);
            put_thread(stream, backtrace, circle.threads[(i + 1) % circle.count]);
        }
        fputc('\n', stream);
    }
    fputc('\n', stream);
}

static void put_log(FILE *stream, struct log_lines log)
{
    fputs("The kernel's last messages:\n", stream);
    for (size_t i = 0; i < log.count; i++) {
        fputs("    ", stream);
        put_escaped(stream, log.lines[i]);
        fputc('\n', stream);
    }
    fputc('\n', stream);
}

void tasks_print_findings(FILE *stream, const struct backtrace *backtrace)
{
    if (backtrace->log.count > 0)
        put_log(stream, backtrace->log);
    for (size_t i = 0; i < backtrace->deadlocks.count; i++)
        put_deadlock(stream, backtrace, backtrace->deadlocks.circles[i]);
    for (size_t i = 0; i < backtrace->count; i++) {
        const struct named_stack *thread = &backtrace->threads[i];
        if (!thread->task || !thread->task->has_overflowed)
            continue;
        fputs("Stack overflow in ", stream);
        put_thread(stream, backtrace, thread->id);
        fputs("\n\n", stream);
    }
}

static void put_number(FILE *stream, const char *before, struct optional_number number,
                       const char *after)
{
    if (number.is_known)
        fprintf(stream, "%s%" PRId64 "%s", before, number.value, after);
}

static void put_stack_use(FILE *stream, const struct task_facts *task)
{
    if (task->stack_unused.is_known && !task->has_overflowed) {
        put_number(stream, task->is_estimated ? ", about " : ", ", task->stack_unused, "");
        put_number(stream, " of ", task->stack_size, "");
        fputs(" bytes of stack unused", stream);
    } else {
        put_number(stream, ", ", task->stack_size, " bytes of stack");
    }
    if (task->has_overflowed)
        fputs(", overflowed", stream);
}

static void put_task(FILE *stream, const struct backtrace *backtrace,
                     const struct named_stack *thread, bool is_named)
{
    const struct task_facts *task = thread->task;
    fputs("    task", stream);
    put_number(stream, " ", task->id, "");
    put_quoted(stream, is_named ? task->name : NULL);
    if (task->process.value != task->id.value)
        put_number(stream, " of process ", task->process, "");
    fputs(": ", stream);
    put_escaped(stream, task->state ? task->state : "in no known state");
    if (task->cpu.value != thread->id)
        put_number(stream, " on the stub's thread ", task->cpu, "");
    put_number(stream, ", priority ", task->priority, "");
    put_stack_use(stream, task);
    if (task->waits_on.kind) {
        fputs("; ", stream);
        put_wait(stream, backtrace, &task->waits_on);
    }
    fputc('\n', stream);
}

/* Of many tasks with one stack, only those are worth a line that have something of their own. */
static bool stands_out(const struct task_facts *task)
{
    return task->waits_on.kind || task->stack_unused.is_known || task->stack_size.is_known ||
           task->cpu.is_known || task->has_overflowed;
}

bool tasks_print_group(FILE *stream, const struct backtrace *backtrace,
                       const struct thread_link *links, size_t first)
{
    bool is_alone = !links[first].next, is_idle = true;
    size_t index = first;
    do {
        const struct named_stack *thread = &backtrace->threads[index];
        const struct task_facts *task = thread->task;
        is_idle &= task && task->is_idle;
        if (task && ((is_alone && !task->is_idle) || stands_out(task)))
            put_task(stream, backtrace, thread, !is_alone || !same_text(task->name, thread->name));
        index = links[index].next;
    } while (index);
    return is_idle;
}

bool tasks_group_rests(const struct backtrace *backtrace, const struct thread_link *links,
                       size_t first)
{
    size_t index = first;
    do {
        const struct task_facts *task = backtrace->threads[index].task;
        if (!task || !task->is_idle || stands_out(task))
            return false;
        index = links[index].next;
    } while (index);
    return true;
}
