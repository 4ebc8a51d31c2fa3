/* A debug section's contents. A compressed one is inflated only as far as it is read. */
#ifndef UNWIND_ELF_SECTION_H
#define UNWIND_ELF_SECTION_H

#include "unwind/elf/file.h"

struct section {
    struct span whole; /* zeros from `filled` on; empty if the section is absent or unusable */
    size_t filled;
    struct inflater *inflater;
};

/* Whether the file has `name`, such as ".debug_info", in any form. */
bool section_exists(const struct elf_file *file, const char *name);

/* Both report damage as a warning of `image`, and give false only when out of memory. */
bool section_open(struct section *section, struct image *image, const struct elf_file *file,
                  const char *name);
bool section_fill(struct section *section, uint64_t end); /* `end` may be past the section's */

void section_close(struct section *section); /* takes a zeroed one */

#endif
