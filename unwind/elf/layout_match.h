/* Whether a debug file is an image's, where neither a build id nor a checksum tells. */
#ifndef UNWIND_ELF_LAYOUT_MATCH_H
#define UNWIND_ELF_LAYOUT_MATCH_H

#include "unwind/elf/file.h"

enum layout_match {
    LAYOUT_DIFFERENT,
    LAYOUT_SAME,      /* sections and functions lie alike, which a small change may leave them */
    LAYOUT_SAME_CODE, /* and it has the same code too */
    LAYOUT_NO_MEMORY,
};

/* Slow. The file is for the image's processor. */
enum layout_match layout_match(const struct image *image, const struct elf_file *debug_file);

#endif
