/* From addresses to names, once for each site, after the sampling. */
#ifndef SERVER_PROFILE_NAMING_H
#define SERVER_PROFILE_NAMING_H

#include "server/profile/profile.h"
#include "server/profile/samples.h"

struct stacks;

/* Adds the samples to the profile. `setting` is the sampler's. Call it from a task. */
bool samples_name(const struct samples *samples, const struct stacks *setting,
                  struct profile *profile, struct error *error);

#endif
