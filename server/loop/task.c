#include "server/loop/task.h"

#include "server/loop/fiber.h"
#include "server/loop/reserve.h"

#include <errno.h>
#include <ev.h>
#include <stdlib.h>
#include <time.h>

struct task {
    struct fiber *fiber;
    struct wait_queue *queue; /* that it stands in, `ready` included */
    struct task *previous, *next;
    ev_io io;
    ev_timer timer;
    enum wake wake;
    unsigned shields;
    bool waiting, cancelled;
};

static struct wait_queue ready;
static struct task *current;
static size_t task_count;

static void enqueue(struct wait_queue *queue, struct task *task)
{
    task->queue = queue;
    task->previous = queue->last;
    task->next = NULL;
    *(queue->last ? &queue->last->next : &queue->first) = task;
    queue->last = task;
}

static void dequeue(struct task *task)
{
    struct wait_queue *queue = task->queue;
    if (!queue)
        return;
    *(task->previous ? &task->previous->next : &queue->first) = task->next;
    *(task->next ? &task->next->previous : &queue->last) = task->previous;
    task->queue = NULL;
}

struct ev_loop *task_loop(void)
{
    ev_set_allocator(reserve_realloc);
    return ev_default_loop(0);
}

static void wake(struct task *task, enum wake reason)
{
    ev_io_stop(task_loop(), &task->io);
    ev_timer_stop(task_loop(), &task->timer);
    dequeue(task);
    task->waiting = false;
    task->wake = reason;
    enqueue(&ready, task);
}

static void on_io(struct ev_loop *loop, ev_io *io, int events)
{
    (void)loop, (void)events;
    wake(io->data, WAKE_READY);
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct task *task = timer->data;
    /* After a stall both may be due, and then the bytes did come in time. */
    wake(task, ev_is_pending(&task->io) ? WAKE_READY : WAKE_TIMEOUT);
}

struct task *task_spawn(void (*body)(void *argument), void *argument)
{
    /* The first task may do the work of a thread of the pool, so it has as much room. */
    size_t stack_size = task_count == 0 ? 8 << 20 : 1 << 20;
    struct task *task = calloc(1, sizeof *task);
    if (!task || !(task->fiber = fiber_new(body, argument, stack_size))) {
        free(task);
        return NULL;
    }
    ev_init(&task->io, on_io);
    ev_init(&task->timer, on_timer);
    task->io.data = task->timer.data = task;
    task_count++;
    enqueue(&ready, task);
    return task;
}

/* Tasks that become ready meanwhile wait for the next round, so that the loop has its turn. */
static void run_ready_tasks(void)
{
    const struct task *last = ready.last;
    for (bool more = true; more && ready.first;) {
        current = ready.first;
        more = current != last;
        dequeue(current);
        if (fiber_resume(current->fiber)) {
            free(current);
            task_count--;
        }
        current = NULL;
    }
}

bool task_run_all(void (*body)(void *argument), void *argument)
{
    if (!task_loop() || !task_spawn(body, argument))
        return false;
    for (;;) {
        run_ready_tasks();
        if (task_count == 0)
            return true;
        ev_run(task_loop(), ready.first ? EVRUN_NOWAIT : EVRUN_ONCE);
    }
}

struct task *task_current(void)
{
    return current;
}

void task_cancel(struct task *task)
{
    task->cancelled = true;
    if (task->waiting && task->shields == 0)
        wake(task, WAKE_CANCELLED);
}

bool task_cancelled(void)
{
    return current->cancelled && current->shields == 0;
}

void task_shield(void)
{
    current->shields++;
}

void task_unshield(void)
{
    current->shields--;
}

double task_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static enum wake wait_for(struct wait_queue *queue, int fd, int events, double seconds)
{
    struct task *task = current;
    if (task_cancelled())
        return WAKE_CANCELLED;
    if (queue)
        enqueue(queue, task);
    if (events) {
        ev_io_set(&task->io, fd, events);
        ev_io_start(task_loop(), &task->io);
    }
    if (seconds < FOREVER) {
        ev_now_update(task_loop());
        ev_timer_set(&task->timer, seconds, 0);
        ev_timer_start(task_loop(), &task->timer);
    }
    task->waiting = true;
    fiber_suspend(task->fiber);
    return task->wake;
}

enum wake task_wait_readable(int fd, double seconds)
{
    return wait_for(NULL, fd, EV_READ, seconds);
}

enum wake task_wait_writable(int fd, double seconds)
{
    return wait_for(NULL, fd, EV_WRITE, seconds);
}

bool io_must_wait(void)
{
    return errno == EAGAIN || errno == EINTR;
}

enum wake task_sleep(double seconds)
{
    return wait_for(NULL, -1, 0, seconds);
}

enum wake task_wait(struct wait_queue *queue, double seconds)
{
    return wait_for(queue, -1, 0, seconds);
}

enum wake task_wait_or_readable(struct wait_queue *queue, int fd, double seconds)
{
    return wait_for(queue, fd, EV_READ, seconds);
}

void task_yield(void)
{
    enqueue(&ready, current);
    fiber_suspend(current->fiber);
}

void task_wake_all(struct wait_queue *queue)
{
    while (queue->first)
        wake(queue->first, WAKE_READY);
}

bool task_lock(struct task_lock *lock)
{
    if (lock->held)
        return task_wait(&lock->waiting, FOREVER) == WAKE_READY;
    lock->held = !task_cancelled();
    return lock->held;
}

void task_unlock(struct task_lock *lock)
{
    /* Handing it over, still held, keeps newcomers from jumping the queue. */
    if (lock->waiting.first)
        wake(lock->waiting.first, WAKE_READY);
    else
        lock->held = false;
}
