/* A compressed stream, read at any place. A large one keeps only the parts that are asked for, and
 * goes back to others from bookmarks that it has left on the way. */
#ifndef UNWIND_ELF_INFLATER_H
#define UNWIND_ELF_INFLATER_H

#include "unwind/elf/unpack.h"

struct inflater;

/* It borrows `input`, which unpacks to `size` bytes. NULL when out of memory. */
struct inflater *inflater_new(const struct codec *codec, struct span input, size_t size);
void inflater_free(struct inflater *inflater); /* takes NULL */

/* Zeros until they are filled, with one more after them. */
const uint8_t *inflater_output(const struct inflater *inflater);

/* Damage is told of once, and leaves zeros from there on. */
enum unpacked inflater_fill(struct inflater *inflater, size_t start, size_t end);

/* Does ahead of time what would make a fill near `end` slow. */
void inflater_approach(struct inflater *inflater, size_t end);

/* Lets go of the memory of a part, if it can be filled again. */
void inflater_forget(struct inflater *inflater, size_t start, size_t end);

/* Whether it keeps whatever it passes, as a small one does. */
bool inflater_keeps_all(const struct inflater *inflater);
/* Gets the pages for the output up to `end`. This alone may run beside the other functions. */
void inflater_make_room(const struct inflater *inflater, size_t end);

#endif
