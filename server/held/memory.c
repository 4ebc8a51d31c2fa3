#include "server/held/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PAGE = 4096, CACHED_PAGES = 64 };

struct cached_page {
    uint64_t address; /* 0 while it is empty */
    uint8_t bytes[PAGE];
};

/* START-END PERMISSIONS OFFSET DEVICE INODE NAME. Reading /proc's mem ignores permissions, and a
 * guard page must not pass for a page of zeros. */
static bool add_mapping(struct memory *memory, char *line)
{
    struct mapping mapping = {.start = strtoull(line, &line, 16)};
    mapping.end = strtoull(line + (*line == '-'), &line, 16);
    if (strncmp(line, " r", 2) != 0)
        return true;
    mapping.writable = line[2] == 'w';
    for (int field = 0; field < 4; field++) {
        line += strspn(line, " ");
        line += strcspn(line, " ");
    }
    mapping.name = line + strspn(line, " ");
    struct mapping *mappings =
        array_with_room(memory->mappings, memory->count, &memory->capacity, sizeof mapping);
    if (!mappings)
        return false;
    memory->mappings = mappings;
    mappings[memory->count++] = mapping;
    return true;
}

static bool fail(struct error *error)
{
    return errno == ENOMEM ? error_no_memory(error)
                           : error_set(error, ERROR_UNREADABLE,
                                       "cannot read the emulator's memory: %s", strerror(errno));
}

bool memory_map(struct memory *memory, pid_t thread, struct error *error)
{
    size_t size;
    char *names = proc_read(thread, "maps", &size);
    if (!names)
        return fail(error);
    if (size == 0) { /* the thread has ended, and what we have is better than nothing */
        free(names);
        return true;
    }
    free(memory->names);
    memory->names = names;
    memory->count = 0;
    for (char *rest = names, *line; (line = strsep(&rest, "\n"));) {
        if (!add_mapping(memory, line))
            return error_no_memory(error);
    }
    return true;
}

bool memory_open(struct memory *memory, pid_t thread, bool writes, struct error *error)
{
    *memory = (struct memory){.fd = proc_open(thread, "mem", writes ? O_RDWR : O_RDONLY)};
    if (memory->fd < 0)
        return fail(error);
    return memory_map(memory, thread, error) &&
           ((memory->pages = calloc(CACHED_PAGES, sizeof *memory->pages)) ||
            error_no_memory(error));
}

void memory_forget(struct memory *memory)
{
    for (size_t i = 0; i < CACHED_PAGES; i++)
        memory->pages[i].address = 0;
    memset(memory->copies, 0, sizeof memory->copies);
}

void memory_close(struct memory *memory)
{
    if (memory->fd >= 0)
        close(memory->fd);
    free(memory->mappings);
    free(memory->names);
    free(memory->pages);
    *memory = (struct memory){.fd = -1};
}

static uint64_t mapping_start(const void *mappings, size_t index)
{
    return ((const struct mapping *)mappings)[index].start;
}

const struct mapping *memory_mapping_at(const struct memory *memory, uint64_t address)
{
    size_t count = count_starting_by(memory->mappings, memory->count, address, mapping_start);
    return count && address < memory->mappings[count - 1].end ? &memory->mappings[count - 1] : NULL;
}

static const uint8_t *page_at(struct memory *memory, uint64_t address)
{
    struct cached_page *page = &memory->pages[address / PAGE % CACHED_PAGES];
    if (address && page->address == address)
        return page->bytes;
    if (!memory_mapping_at(memory, address))
        return NULL;
    bool is_read = pread(memory->fd, page->bytes, PAGE, (off_t)address) == PAGE;
    page->address = is_read ? address : 0;
    return is_read ? page->bytes : NULL;
}

bool memory_read(struct memory *memory, uint64_t address, void *bytes, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(memory->copies); i++) {
        const struct span *copy = &memory->copies[i];
        uint64_t offset = address - copy->address;
        if (offset < copy->size && size <= copy->size - offset) {
            memcpy(bytes, copy->bytes + offset, size);
            return true;
        }
    }
    for (size_t done = 0; done < size;) {
        size_t within = (size_t)((address + done) % PAGE);
        size_t count = PAGE - within < size - done ? PAGE - within : size - done;
        const uint8_t *page = page_at(memory, address + done - within);
        if (!page)
            return false;
        memcpy((uint8_t *)bytes + done, page + within, count);
        done += count;
    }
    return true;
}

bool memory_write(const struct memory *memory, uint64_t address, const void *bytes, size_t size)
{
    return pwrite(memory->fd, bytes, size, (off_t)address) == (ssize_t)size;
}

uint64_t memory_word(struct memory *memory, uint64_t address)
{
    uintptr_t word;
    return memory_read(memory, address, &word, sizeof word) ? word : 0;
}
