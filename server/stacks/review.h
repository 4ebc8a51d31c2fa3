/* What a walk shows can tell that the list of modules was wrong: a file is from another build, or
 * code lies where none was expected. The caller holds the target's lock, and the target is halted.
 */
#ifndef SERVER_STACKS_REVIEW_H
#define SERVER_STACKS_REVIEW_H

#include "server/stacks/walks.h"

/* Looks at the wanted walks, and marks the frames that rest on a doubtful file. If the modules have
 * changed, it clears the walks and gives false in `stand`, also when it fails: make them again.
 * That happens only a few times in a stop. */
bool walks_review(struct walks *walks, bool *stand, struct error *error);

#endif
