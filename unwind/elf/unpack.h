/* Compressed files and sections, as a stream. */
#ifndef UNWIND_ELF_UNPACK_H
#define UNWIND_ELF_UNPACK_H

#include "unwind/cursor.h"

struct unpacker;

extern const struct codec zlib_codec, zstd_codec, xz_codec;

struct packing {
    const char *name; /* which is also that of the command that unpacks it */
    const char *magic;
    size_t magic_size;
    const struct codec *codec; /* NULL if we cannot unpack it */
};

/* By a file's first bytes; NULL if it is not compressed. */
const struct packing *packing_of(struct span start);

/* NULL when out of memory. */
struct unpacker *unpacker_new(const struct codec *codec);
void unpacker_free(struct unpacker *unpacker); /* takes NULL */

/* Where the codec allows it: another that goes on from the same place. NULL when out of memory. */
bool codec_can_copy(const struct codec *codec);
struct unpacker *unpacker_copy(const struct unpacker *unpacker);

struct unpacking {
    const uint8_t *in;
    size_t in_left;
    uint8_t *out;
    size_t out_left;
};

enum unpacked { UNPACKED_SOME, UNPACKED_DAMAGE, UNPACKED_NO_MEMORY };

/* Advances both sides as far as it can. Streams may follow each other. */
enum unpacked unpacker_run(struct unpacker *unpacker, struct unpacking *flow);
/* After the last run of xz's codec: whether the input ended where a stream does. */
bool unpacker_ends_xz(struct unpacker *unpacker);

#endif
