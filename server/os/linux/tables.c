/* The tables that a kernel keeps for itself. */
#include "server/os/linux/kernel.h"
#include "server/source/physical.h"

enum { EXIDX_ENTRY = 8, ORC_PLACE = 4, TABLE_SIZE_LIMIT = 16 << 20 };

static bool is_index_entry(const struct kernel *kernel, struct guest_reader *reader,
                           uint64_t address)
{
    uint32_t word = address > kernel->code.text.end ? guest_int(reader, address) : 0;
    return word >> 30 == 1 &&
           module_holds(kernel->module, (uint32_t)(address + (uint64_t)sign_extend(word, 31)));
}

static void find_exidx(struct kernel *kernel, struct guest_reader *reader)
{
    struct address_range index = {.start = kernel_symbol(kernel, "__start_unwind_idx")};
    index.end = index.start ? kernel_symbol(kernel, "__stop_unwind_idx") : 0;
    struct candidates found = {0};
    /* A kernel without the index has an unwind_frame() too. */
    if (!index.start && kernel_symbol(kernel, "unwind_table_add"))
        kernel_find_variable(kernel, reader, NULL, "unwind_frame unwind_find_idx", &found);
    for (size_t i = 0; i < found.count; i++) {
        uint64_t address = found.addresses[i];
        bool starts = is_index_entry(kernel, reader, address);
        bool ends = is_index_entry(kernel, reader, address - EXIDX_ENTRY);
        if (starts && !ends)
            index.start = address;
        if (ends && !starts)
            index.end = address;
    }
    if (index.start && index.end - index.start < TABLE_SIZE_LIMIT)
        kernel->code.exidx = index;
}

static void find_orc(struct kernel *kernel, struct guest_reader *reader)
{
    struct orc_table table = {0};
    /* A kernel that may have the table has that function, and others spare their file a search. */
    if (!kernel_symbol(kernel, "unwind_next_frame") ||
        !(table.places = kernel_symbol(kernel, "__start_orc_unwind_ip")))
        return;
    uint64_t size = kernel_symbol(kernel, "__stop_orc_unwind_ip") - table.places;
    uint64_t function = kernel_symbol(kernel, "schedule");
    table.entries = kernel_symbol(kernel, "__start_orc_unwind");
    table.count = size < TABLE_SIZE_LIMIT ? (uint32_t)size / ORC_PLACE : 0;
    struct probe probe;
    bool is_known;
    probe_init(&probe, reader, NULL);
    do
        is_known = kernel_calibrate_orc(&probe.attempt, &table, function);
    while (probe_retries(&probe));
    if (is_known)
        kernel->code.orc = table;
}

/* vmalloc_to_page() loads it from init_mm. Nothing else there is on a page of its own. */
static uint64_t find_unnamed_root(const struct kernel *kernel, struct guest_reader *reader)
{
    enum { SMALLEST_PAGE = 4096, LARGEST_IMAGE = 256 << 20 };
    struct candidates found;
    kernel_find_variable(kernel, reader, "swapper_pg_dir", "vmalloc_to_page", &found);
    for (size_t i = 0; i < found.count; i++) {
        uint64_t root = guest_pointer(reader, found.addresses[i]);
        if (root % SMALLEST_PAGE == 0 && root - kernel->code.text.end < LARGEST_IMAGE)
            return root;
    }
    return found.count == 1 ? found.addresses[0] : 0;
}

static void find_root(const struct kernel *kernel, struct guest_reader *reader)
{
    struct kernel_map *map = &reader->source->map;
    bool borrows = map->borrows_root;
    uint64_t root = !map->root ? find_unnamed_root(kernel, reader)
                    : borrows  ? kernel_symbol(kernel, "init_top_pgt")
                               : 0;
    struct stretch rest;
    enum presence presence = ABSENT;
    while (root && guest_awaits(reader, presence = physical_locate(reader->source, root, &rest)))
        continue;
    if (presence == PRESENT)
        map->root = rest.physical;
    map->borrows_root &= presence != PRESENT;
}

void kernel_find_tables(struct kernel *kernel, struct guest_reader *reader)
{
    find_root(kernel, reader);
    find_exidx(kernel, reader);
    find_orc(kernel, reader);
}
