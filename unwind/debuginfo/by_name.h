/* Which functions a name means, as people write it. */
#ifndef UNWIND_DEBUGINFO_BY_NAME_H
#define UNWIND_DEBUGINFO_BY_NAME_H

#include "unwind/elf/spelling.h"

/* Only the closest kind of match that occurs counts, so that `read` does not also mean
 * `File::read`, but does where there is no other. */
enum match { MATCH_NONE, MATCH_INNER, MATCH_WHOLE };

/* It may change `function`. */
enum match by_name_match(struct spelling *function, const char *name);

/* A word of `name` that any mangling of it contains, or "". It saves demangling every symbol. */
void by_name_find_clue(const char *name, struct spelling *clue);

#endif
