/* A dump lacks the registers that lead to the page tables. A kernel that can be dumped keeps a text
 * for that case, at the start of a page. */
#include "server/os/linux/kernel.h"
#include "server/source/physical.h"

enum { PAGE = 4096 };

bool kernel_map_from_dump(struct guest_reader *reader, struct kernel_map *map)
{
    static const char lead[] = "OSRELEASE=";
    struct source *source = reader->source;
    const struct kernel_abi *abi = source->arch->kernel;
    struct address_range ram, first;
    char notes[PAGE + 1] = "";
    if (!abi->map_from_notes || !source->methods->dumped_ram_at ||
        !source->methods->dumped_ram_at(source, 0, &first))
        return false;
    for (size_t i = 0; source->methods->dumped_ram_at(source, i, &ram) && !task_cancelled(); i++) {
        for (uint64_t at = (ram.start + PAGE - 1) & -(uint64_t)PAGE;
             at >= ram.start && at < ram.end; at += PAGE) {
            /* The pages in between are no part of what a snapshot has to keep. */
            if (source->methods->peek_physical(source, at, notes, sizeof lead, true) != PRESENT ||
                memcmp(notes, lead, strlen(lead)) != 0 ||
                physical_peek(source, at, notes, PAGE, true) != PRESENT)
                continue;
            *map = (struct kernel_map){0};
            /* A snapshot has to tell where RAM begins, too. */
            if (abi->map_from_notes(notes, first.start, map))
                return physical_peek(source, first.start, notes, 1, true) == PRESENT;
        }
    }
    return false;
}
