#include "server/loop/pool.h"

#include "server/loop/task.h"

#include <ev.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>

/* More than there are cores, so that a few huge files do not hold up small jobs. */
enum { WORKER_LIMIT = 8 };

/* Lives on the stack of the task that waits for it. */
struct job {
    void (*work)(void *argument);
    void *argument;
    struct wait_queue finished;
    struct job *next;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t job_queued = PTHREAD_COND_INITIALIZER;
static struct job *queued, **queue_end = &queued, *done;
static bool stopping;

/* Only the loop's thread changes these. */
static pthread_t workers[WORKER_LIMIT];
static size_t worker_count, open_jobs;
static struct ev_loop *loop;
static ev_async job_done;
static const struct task *self_reliant;

static void *work_on_jobs(void *unused)
{
    pthread_mutex_lock(&mutex);
    while (!stopping) {
        struct job *job = queued;
        if (!job) {
            pthread_cond_wait(&job_queued, &mutex);
            continue;
        }
        queued = job->next;
        if (!queued)
            queue_end = &queued;
        pthread_mutex_unlock(&mutex);
        job->work(job->argument);
        pthread_mutex_lock(&mutex);
        job->next = done;
        done = job;
        ev_async_send(loop, &job_done);
    }
    pthread_mutex_unlock(&mutex);
    return unused;
}

static void on_job_done(struct ev_loop *unused, ev_async *watcher, int events)
{
    (void)unused, (void)watcher, (void)events;
    pthread_mutex_lock(&mutex);
    for (; done; done = done->next) {
        open_jobs--;
        task_wake_all(&done->finished);
    }
    pthread_mutex_unlock(&mutex);
}

/* What a worker allocates, the loop frees much later. With a heap for each thread, and with large
 * blocks moved into them as glibc does by itself, each would creep up to its own high-water mark.
 */
static void share_one_heap(void)
{
#ifdef __GLIBC__
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
#endif
}

static void add_worker(void)
{
    if (!loop) {
        share_one_heap();
        loop = task_loop();
        ev_async_init(&job_done, on_job_done);
        ev_async_start(loop, &job_done);
    }
    /* Signals belong to the loop's thread, apart from a worker's own faults. */
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    if (pthread_create(&workers[worker_count], NULL, work_on_jobs, NULL) == 0)
        worker_count++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void pool_run(void (*work)(void *argument), void *argument)
{
    bool is_own = task_current() == self_reliant;
    if (!is_own && open_jobs >= worker_count && worker_count < WORKER_LIMIT)
        add_worker();
    if (is_own || worker_count == 0) {
        work(argument);
        task_yield(); /* so that a signal is seen between jobs */
        return;
    }
    struct job job = {.work = work, .argument = argument};
    open_jobs++;
    pthread_mutex_lock(&mutex);
    *queue_end = &job;
    queue_end = &job.next;
    pthread_mutex_unlock(&mutex);
    pthread_cond_signal(&job_queued);

    task_shield();
    task_wait(&job.finished, FOREVER); /* NOLINT: the worker has unlinked `job` by then */
    task_unshield();                   /* NOLINT */
}

void pool_forgo(void)
{
    share_one_heap();
    self_reliant = task_current();
}

void pool_stop(void)
{
    pthread_mutex_lock(&mutex);
    stopping = true;
    pthread_cond_broadcast(&job_queued);
    pthread_mutex_unlock(&mutex);
    while (worker_count > 0)
        pthread_join(workers[--worker_count], NULL);
    stopping = false;
    if (loop)
        ev_async_stop(loop, &job_done);
    loop = NULL;
}
