/* Tells whether a file is the one that a target runs. */
#ifndef SERVER_MODULES_MATCH_H
#define SERVER_MODULES_MATCH_H

#include "server/modules/module.h"
#include "server/source/source.h"
#include "unwind/elf/compare.h"

/* Whether the image is for this processor, word size and byte order. */
bool image_suits(const struct image *image, const struct arch *arch);

/* Compares `image`, at the module's bias, with the halted target, and notes in the module whether
 * its build id decided. False if the link fails. */
bool match_image(struct source *source, struct target_module *module, struct image *image,
                 enum match *match, struct error *error);

/* The code to compare for an address in the target; it may be empty. Call it from a task. */
bool match_piece_at(const struct source *source, const struct target_module *module,
                    struct image *image, uint64_t address, struct piece *piece,
                    struct error *error);

/* The count for memory that is erased or was never written, and so tells of no other build. */
#define BLANK SIZE_MAX

/* Counts the words that differ from the target's. READ_ABSENT also for an empty piece. */
enum reading match_piece(struct source *source, const struct target_module *module,
                         const struct image *image, struct piece piece, size_t *count,
                         struct error *error);

/* Whether so many differences are more than a change to the same code. */
bool match_is_other_code(struct piece piece, size_t count);

bool bytes_are_blank(const uint8_t *bytes, size_t size);

/* In match_data.c. For a process of which only the data can be seen: sets `match` to
 * MATCH_DIFFERENT if that refutes the file. It reads much, a little at a time. */
bool match_data(struct source *source, const struct target_module *module,
                const struct image *image, enum match *match, struct error *error);

#endif
