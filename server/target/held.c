/* A held emulator as a target. */
#include "server/held/held.h"
#include "server/target/internal.h"

struct target *target_of_held(struct held *held, struct target *twin,
                              const struct attach_options *options, struct error *error)
{
    struct source *source = held_source(held);
    struct target *target = target_new(source->name, error);
    if (!target) {
        source_free(source);
        return NULL;
    }
    target->source = source;
    if (held_pair(held, twin->stub, stub_emulator(twin->stub), error) &&
        target_prepare(target, options, error)) {
        source->arch = held_guest(held)->arch;
        return target;
    }
    target_release(target);
    return NULL;
}

bool target_follow(struct target *target, const struct glimpser *glimpser, struct error *error)
{
    target->running = (struct held *)target->source;
    return held_follow(target->running, *glimpser, error);
}
