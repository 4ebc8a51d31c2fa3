/* A debug section's contents. Of a compressed one, only what is read takes time and memory. */
#ifndef UNWIND_ELF_SECTION_H
#define UNWIND_ELF_SECTION_H

#include "unwind/elf/file.h"

enum { SECTION_NAME_SIZE = 32 };

struct section {
    struct span whole; /* zeros where it is not filled; empty if it is absent or unusable */
    /* The rest is for one that is compressed. */
    struct inflater *inflater;
    struct image *image;
    const struct elf_file *file;
    char name[SECTION_NAME_SIZE];
};

/* Whether the file has `name`, such as ".debug_info", in any form. */
bool section_exists(const struct elf_file *file, const char *name);

/* These report damage as a warning of `image`, and give false only when out of memory. What has
 * been filled stays so. `end` may be past the section's. */
bool section_open(struct section *section, struct image *image, const struct elf_file *file,
                  const char *name);
bool section_fill_range(struct section *section, uint64_t start, uint64_t end);
bool section_fill_string(struct section *section, uint64_t start); /* up to its NUL */

static inline bool section_fill(struct section *section, uint64_t end)
{
    return section_fill_range(section, 0, end);
}

void section_close(struct section *section); /* takes a zeroed one */

#endif
