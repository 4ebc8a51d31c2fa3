/* What all kinds of sampler share. Each kind halts its target in its own way, and then has the
 * threads of the roster walked. */
#ifndef SERVER_TARGET_SAMPLERS_SAMPLER_H
#define SERVER_TARGET_SAMPLERS_SAMPLER_H

#include "server/stacks/stacks.h"
#include "server/target/internal.h"

struct sampler_kind {
    size_t size; /* of its own struct, which begins with a sampler and starts out zeroed */
    bool (*take)(struct sampler *sampler, struct sample *sample, struct error *error);
    double (*cost)(const struct pace *pace);
    /* These may be NULL. */
    void (*begin)(struct sampler *sampler);
    void (*end)(struct sampler *sampler);
    /* Before each pass of the walks, to let what they will need join the first batch. */
    bool (*anticipate)(struct sampler *sampler, struct error *error);
};

extern const struct sampler_kind machine_sampler, process_sampler, stub_emulator_sampler,
    held_emulator_sampler;

struct known_thread {
    int64_t id;
    unsigned rest;    /* samples that it is yet to sit out, with no walk */
    void *last_taken; /* may be NULL */

    unsigned still;             /* of a process: looks since it last moved */
    struct address_range stack; /* of a machine: what its walks have read lately */
    bool is_taken;              /* of a machine: for the sample at hand */
};

struct sampler {
    const struct sampler_kind *kind;
    struct target *target;
    struct sampler_options options;
    struct stacks setting;
    struct known_thread *roster; /* in the order of the walks */
    size_t roster_size;
    bool is_known_bare; /* so no kernel is looked for at this halt */
    bool chooses_task;  /* the one thread is no processor, so it is sampled wherever it runs */
    size_t taken;       /* stacks, in the sample at hand */
};

/* In roster.c. These are for a target that is halted. */

/* A thread that was there before keeps what is known of it. */
bool roster_set(struct sampler *sampler, const struct source_thread *threads, size_t count,
                struct error *error);
bool roster_set_one(struct sampler *sampler, int64_t thread, struct error *error);

/* Walks the roster, and then hands each thread to `use`, which fails only when out of memory. */
typedef bool walk_user(struct sampler *sampler, struct known_thread *thread,
                       const struct thread_walk *walk);
bool roster_walk(struct sampler *sampler, walk_user *use, struct error *error);

/* Counts the stack, if there is one. */
walk_user roster_take_stack;

/* In sample.c. For a stub that is interrupted: the halt begins as that arrives, long before all
 * threads have stopped and it says so, and the resume takes as long to get there. So the whole time
 * since `start` counts. */
void sampler_note_halt(struct sampler *sampler, double start, struct sample *sample);

#endif
