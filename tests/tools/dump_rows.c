/* dump_rows TABLE FILE: prints the processor's DWARF columns, and then the row that TABLE gives for
 * each hex address on standard input. TABLE is a section's name. */
#include "arch/registry.h"
#include "tests/unit/support/row_text.h"
#include "unwind/elf/image.h"
#include "unwind/tables/dwarf/cfi.h"
#include "unwind/tables/exidx.h"
#include "unwind/tables/pdr.h"
#include "unwind/tables/sframe.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static enum lookup find_row(const struct contents *contents, const struct arch *arch,
                            const char *table, uint64_t address, struct row *row,
                            struct damage *damage)
{
    if (strcmp(table, ".ARM.exidx") == 0)
        return exidx_find_row(contents, arch, address, row, damage);
    if (strcmp(table, ".sframe") == 0)
        return sframe_find_row(contents, arch, address, row, damage);
    if (strcmp(table, ".pdr") == 0)
        return pdr_find_row(contents, arch, address, row, damage);
    const struct cfi_table *cfi =
        strcmp(table, ".eh_frame") == 0 ? contents->eh_frame : contents->debug_frame;
    return cfi ? cfi_find_row(cfi, arch, address, row, damage) : LOOKUP_NONE;
}

static bool dump(struct image *image, const char *table)
{
    const struct image_info *info = image_info(image);
    const struct arch *arch =
        arch_by_elf(info->machine, info->flags, info->word_size, info->big_endian);
    unsigned parts = strcmp(table, ".debug_frame") == 0 ? PART_DEBUG_FRAME : PART_TABLES | PART_PDR;
    if (!arch || !image_prepare(image, parts)) {
        fprintf(stderr, "%s: %s\n", info->path, arch ? "out of memory" : "unknown processor");
        return false;
    }
    for (size_t slot = 0; slot < arch->register_count; slot++)
        printf("%s=%d ", arch->registers[slot].name, arch->registers[slot].dwarf);
    putchar('\n');

    char line[32];
    while (fgets(line, sizeof line, stdin)) {
        struct row row;
        struct damage damage;
        enum lookup found =
            find_row(image_contents(image), arch, table, strtoull(line, NULL, 16), &row, &damage);
        puts(lookup_text(found, arch, &row, &damage));
    }
    return true;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: dump_rows SECTION FILE < ADDRESSES\n", stderr);
        return 2;
    }
    struct image_error error;
    struct image *image =
        image_open(argv[2], &(struct image_search){.find_arch = arch_by_elf}, &error);
    if (!image) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    bool done = dump(image, argv[1]);
    image_release(image);
    return done ? 0 : 1;
}
