#include "server/dap/session.h"

#include <stdlib.h>

struct job {
    struct session *session;
    job_body *body;
    json_t *data;
    bool takes_turn;
    struct task *task;
    struct job *next;
};

static void run_job(void *argument)
{
    struct job *job = argument;
    struct session *session = job->session;
    bool has_turn = job->takes_turn && task_lock(&session->turn);
    job->body(session, job->data);
    if (has_turn)
        task_unlock(&session->turn);
    struct job **link = &session->jobs;
    while (*link != job)
        link = &(*link)->next;
    *link = job->next;
    json_decref(job->data);
    free(job);
    task_wake_all(&session->job_ended);
}

bool job_start(struct session *session, job_body *body, json_t *data, bool takes_turn)
{
    struct job *job = data ? malloc(sizeof *job) : NULL;
    struct task *task = job ? task_spawn(run_job, job) : NULL;
    if (!task) {
        free(job);
        json_decref(data);
        return false;
    }
    *job = (struct job){session, body, data, takes_turn, task, session->jobs};
    session->jobs = job;
    return true;
}

size_t jobs_count(const struct session *session)
{
    size_t count = 0;
    for (const struct job *job = session->jobs; job; job = job->next)
        count++;
    return count;
}

void jobs_end(struct session *session, double seconds)
{
    double deadline = task_now() + seconds;
    while (session->jobs && !task_cancelled() && task_now() < deadline)
        task_wait(&session->job_ended, deadline - task_now());
    task_shield();
    while (session->jobs) {
        for (struct job *job = session->jobs; job; job = job->next)
            task_cancel(job->task);
        task_wait(&session->job_ended, FOREVER);
    }
    task_unshield();
}
