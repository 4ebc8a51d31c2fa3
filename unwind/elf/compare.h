/* How a file's code compares with the bytes that a target holds in its place. */
#ifndef UNWIND_ELF_COMPARE_H
#define UNWIND_ELF_COMPARE_H

#include "unwind/arch.h"
#include "unwind/elf/image.h"

enum { PIECE_LIMIT = 1024 };

/* Code that is compared in one go. */
struct piece {
    struct span code; /* at most PIECE_LIMIT bytes, at their address in the file */
    uint8_t isa;
    bool is_function; /* or a part of one, so that it holds no variable */
};

/* The function at `address`, or the part of a long one, or else a few instructions. It is empty
 * where the file has no code, or only a stub that a loader may rewrite. Needs PART_SYMBOLS. */
struct piece piece_at(const struct image *image, uint64_t address);

/* Any stretch of the image's bytes, cut to the limit. */
struct piece piece_of(const struct image *image, struct span bytes);

/* How many words of `found`, which is as long as the piece, are not the file's. These do not count:
 * breakpoints, relocation by `bias`, and a few patches that put in a jump or swap a no-op. */
size_t piece_differences(const struct image *image, const struct arch *arch, struct piece piece,
                         const uint8_t *found, uint64_t bias);

static inline size_t piece_words(struct piece piece)
{
    return (piece.code.size + 3) / 4;
}

#endif
