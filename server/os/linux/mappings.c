#include "server/os/linux/mappings.h"

#include <stdlib.h>

enum { MAPPING_LIMIT = 1 << 17, TREE_DEPTH_LIMIT = 8, NODE_SIZE = 256 };
enum { LARGEST_VMA = 192, LARGEST_FILE = 256, ROOT_WITHIN = 320 };

struct gathering {
    struct guest_reader *reader;
    struct array areas; /* of uint64_t: the address of each struct vm_area_struct */
    size_t budget;
};

static bool gather(struct gathering *gathering, uint64_t area)
{
    return guest_is_pointer(gathering->reader, area) &&
           guest_check_memory(gathering->reader, array_push(&gathering->areas, &area, sizeof area));
}

/* A maple tree's pointer has the node's type in its low bits. After a parent word come the last
 * address of each slot but one, and then the slots. */
static void gather_tree(struct gathering *gathering, uint64_t pointer, uint64_t last,
                        unsigned depth)
{
    enum { LEAF = 1, BRANCH = 3 };
    struct guest_reader *reader = gathering->reader;
    uint64_t node = pointer & -(uint64_t)NODE_SIZE, type = pointer >> 3 & 15, word = reader->word;
    uint64_t count = type == LEAF ? NODE_SIZE / 2 / word : (NODE_SIZE / word - 1) / 3;
    if ((type != LEAF && type != BRANCH) || depth == TREE_DEPTH_LIMIT ||
        !guest_is_pointer(reader, node))
        return;
    for (uint64_t i = 0; i < count && gathering->budget > 0; i++) {
        uint64_t pivot = i + 1 < count ? guest_word(reader, node + (1 + i) * word) : last;
        uint64_t slot = guest_word(reader, node + (count + i) * word);
        gathering->budget--;
        pivot = pivot == 0 && i > 0 ? last : pivot;
        if (type == LEAF)
            gather(gathering, slot);
        else
            gather_tree(gathering, slot, pivot, depth + 1);
        if (pivot >= last)
            return;
    }
}

/* Until Linux 6.1 it is a list, from the first word on. */
static void gather_areas(const struct process *process, struct gathering *gathering)
{
    enum { ROOT_MARK = 2 };
    struct kernel_layout *layout = &process->kernel->layout;
    struct guest_reader *reader = gathering->reader;
    if (!layout_knows(layout, MM_VMAS) && !kernel_symbol(process->kernel, "mas_walk"))
        layout->at[MM_VMAS] = 0;
    for (uint64_t at = 0; !layout_knows(layout, MM_VMAS) && at < ROOT_WITHIN; at += reader->word) {
        uint64_t root = guest_word(reader, process->mm + at);
        if ((root & 3) == ROOT_MARK && guest_is_pointer(reader, root & -(uint64_t)NODE_SIZE))
            layout->at[MM_VMAS] = at;
    }
    uint64_t first = guest_word(reader, process->mm + layout->at[MM_VMAS]);
    if (first & ROOT_MARK) {
        gather_tree(gathering, first, arch_wrap(process->kernel->arch, UINT64_MAX), 0);
        return;
    }
    for (uint64_t area = first; gathering->budget-- > 0 && gather(gathering, area);)
        area = guest_word(reader, area + 2 * reader->word);
}

/* A name's length lies before the pointer to it. */
static uint64_t find_name(struct guest_reader *reader, uint64_t dentry)
{
    enum { NAME_WITHIN = 96, LENGTH_AND_HASH = 8 };
    for (uint64_t at = 2 * (uint64_t)LENGTH_AND_HASH; at < NAME_WITHIN; at += LENGTH_AND_HASH) {
        uint64_t length =
            guest_number(reader, dentry + at - LENGTH_AND_HASH, LENGTH_AND_HASH) >> 32;
        char text[NAME_MAX + 1];
        if (length > 0 && length <= NAME_MAX &&
            guest_text(reader, guest_word(reader, dentry + at), text, sizeof text) &&
            strlen(text) == length)
            return at;
    }
    return 0;
}

static bool is_in_mm(struct guest_reader *reader, uint64_t mm, uint64_t pointer)
{
    for (uint64_t at = 0; pointer != mm && at < MM_SIZE; at += reader->word) {
        if (guest_word(reader, mm + at) == pointer)
            return true;
    }
    return false;
}

/* By the mapping of the program's headers, whose file the mm points at too. */
static void infer_files(const struct process *process, struct guest_reader *reader, uint64_t area)
{
    enum { PARENT_BEFORE_NAME = 16 };
    uint64_t *known = process->kernel->layout.at, word = reader->word;
    for (uint64_t at = 3 * word; at < LARGEST_VMA; at += word) {
        uint64_t file = guest_pointer(reader, area + at);
        if (!file || guest_word(reader, area + at - word) != 0 ||
            !is_in_mm(reader, process->mm, file))
            continue;
        for (uint64_t path = 0; path < LARGEST_FILE; path += word) {
            uint64_t dentry = guest_pointer(reader, file + path + word);
            uint64_t name =
                dentry && guest_pointer(reader, file + path) ? find_name(reader, dentry) : 0;
            if (!name || !guest_pointer(reader, dentry + name - PARENT_BEFORE_NAME))
                continue;
            known[VMA_FILE] = at;
            known[FILE_DENTRY] = path + word;
            known[DENTRY_NAME] = name;
            known[DENTRY_PARENT] = name - PARENT_BEFORE_NAME;
            return;
        }
    }
}

static struct address_range range_of(struct guest_reader *reader, uint64_t area)
{
    return (struct address_range){guest_word(reader, area),
                                  guest_word(reader, area + reader->word)};
}

/* Some linkers map a file's first page for several segments. */
static void take_area(const struct kernel_layout *layout, struct guest_reader *reader,
                      uint64_t area, struct array *files)
{
    enum { LARGEST_GAP = 4 << 20 };
    struct mapped_file next = {range_of(reader, area),
                               guest_pointer(reader, area + layout->at[VMA_FILE]), 0};
    struct mapped_file *last =
        files->count ? (struct mapped_file *)files->items + files->count - 1 : NULL;
    if (!next.file || next.range.start >= next.range.end ||
        (last && next.range.start < last->range.end))
        return;
    if (last && last->file == next.file && next.range.start - last->range.end < LARGEST_GAP)
        last->range.end = next.range.end;
    else if (guest_word(reader, area + layout->at[VMA_FILE] - reader->word) == 0)
        guest_check_memory(reader, array_push(files, &next, sizeof next));
}

bool mappings_list(const struct process *process, struct guest_reader *reader, struct array *files)
{
    const struct kernel_layout *layout = &process->kernel->layout;
    struct gathering gathering = {.reader = reader, .budget = 4 * (size_t)MAPPING_LIMIT};
    gather_areas(process, &gathering);
    const uint64_t *areas = gathering.areas.items;
    do {
        for (size_t i = 0; i < gathering.areas.count; i++)
            guest_wish(reader, areas[i], LARGEST_VMA * reader->word / 12);
    } while (guest_fetch(reader));
    for (size_t i = 0; i < gathering.areas.count && !layout_knows(layout, VMA_FILE); i++) {
        struct address_range range = range_of(reader, areas[i]);
        if (process->start.headers - range.start < range.end - range.start)
            infer_files(process, reader, areas[i]);
    }
    for (size_t i = 0; i < gathering.areas.count && layout_knows(layout, VMA_FILE); i++)
        take_area(layout, reader, areas[i], files);
    free(gathering.areas.items);
    struct mapped_file *all = files->items;
    do {
        for (size_t i = 0; i < files->count; i++)
            guest_wish(reader, all[i].file + layout->at[FILE_DENTRY], reader->word);
    } while (guest_fetch(reader));
    for (size_t i = 0; i < files->count; i++)
        all[i].dentry = guest_pointer(reader, all[i].file + layout->at[FILE_DENTRY]);
    return files->count > 0;
}

/* A struct vfsmount begins with its root. The struct mount around it has its parent, and the
 * dentry that it covers, just before. */
const char *mappings_path(const struct kernel *kernel, struct guest_reader *reader,
                          const struct mapped_file *file, char room[PATH_MAX])
{
    enum { DEPTH_LIMIT = 256, VFSMOUNT_WORD = 4 };
    const uint64_t *at = kernel->layout.at;
    uint64_t word = reader->word, dentry = file->dentry;
    uint64_t mount = guest_pointer(reader, file->file + at[FILE_DENTRY] - word);
    char *path = room + PATH_MAX - 1, name[NAME_MAX + 1];
    *path = '\0';
    for (size_t depth = 0; dentry && depth < DEPTH_LIMIT; depth++) {
        uint64_t parent = guest_pointer(reader, dentry + at[DENTRY_PARENT]);
        if (dentry == guest_word(reader, mount)) {
            uint64_t outer = guest_pointer(reader, mount - 2 * word) + VFSMOUNT_WORD * word;
            dentry = outer == mount ? 0 : guest_pointer(reader, mount - word);
            mount = outer;
            continue;
        }
        if (!guest_text(reader, guest_word(reader, dentry + at[DENTRY_NAME]), name, sizeof name) ||
            strlen(name) >= (size_t)(path - room))
            break;
        path -= strlen(name);
        memcpy(path, name, strlen(name));
        *--path = '/';
        dentry = parent == dentry ? 0 : parent;
    }
    return path;
}
