#include "server/loop/pool.h"
#include "server/loop/task.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

/* cmocka cannot jump out of a task, so tasks write a log and the test checks it afterwards. */
static char events[64];
static struct task_lock lock;
static int pipe_ends[2];

static void note(char event)
{
    events[strlen(events)] = event;
}

static void expect_events(void (*body)(void *), const char *expected)
{
    memset(events, 0, sizeof events);
    assert_true(task_run_all(body, NULL));
    pool_stop();
    assert_string_equal(events, expected);
}

static void take_turn(void *name)
{
    if (!task_lock(&lock)) {
        note('!');
        return;
    }
    note(*(char *)name);
    task_yield();
    note(*(char *)name);
    task_unlock(&lock);
}

static void queue_at_lock(void *unused)
{
    task_spawn(take_turn, "a");
    struct task *second = task_spawn(take_turn, "b");
    task_spawn(take_turn, "c");
    task_spawn(take_turn, "d");
    task_yield();
    task_cancel(second);
}

static void lock_serves_in_order_and_skips_the_cancelled(void **state)
{
    expect_events(queue_at_lock, "aa!ccdd");
}

static void wait_shielded(void *unused)
{
    task_shield();
    note(task_wait_readable(pipe_ends[0], FOREVER) == WAKE_READY ? 'r' : '?');
    task_unshield();
    note(task_sleep(FOREVER) == WAKE_CANCELLED ? 'c' : '?');
}

static void cancel_shielded(void *unused)
{
    struct task *waiter = task_spawn(wait_shielded, NULL);
    task_yield();
    task_cancel(waiter);
    note(task_wait_readable(pipe_ends[0], 0.001) == WAKE_TIMEOUT ? 't' : '?');
    note(write(pipe_ends[1], "x", 1) == 1 ? 'w' : '?');
}

static void shield_puts_cancellation_off(void **state)
{
    expect_events(cancel_shielded, "twrc");
}

static void block_on_pipe(void *byte)
{
    if (read(pipe_ends[0], byte, 1) != 1)
        *(char *)byte = '?';
}

static void run_blocking_job(void *unused)
{
    char byte;
    pool_run(block_on_pipe, &byte);
    note(byte);
}

static void feed_blocked_worker(void *unused)
{
    task_spawn(run_blocking_job, NULL);
    task_yield();
    note(write(pipe_ends[1], "j", 1) == 1 ? 'w' : '?');
}

static void loop_runs_while_a_worker_is_busy(void **state)
{
    expect_events(feed_blocked_worker, "wj");
}

static int open_pipe(void **state)
{
    return pipe(pipe_ends);
}

static int close_pipe(void **state)
{
    return close(pipe_ends[0]) | close(pipe_ends[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lock_serves_in_order_and_skips_the_cancelled),
        cmocka_unit_test_setup_teardown(shield_puts_cancellation_off, open_pipe, close_pipe),
        cmocka_unit_test_setup_teardown(loop_runs_while_a_worker_is_busy, open_pipe, close_pipe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
