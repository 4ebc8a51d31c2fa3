#include "unwind/tables/dwarf/cfi.h"

#include "unwind/array.h"
#include "unwind/tables/dwarf/entry.h"
#include "unwind/tables/dwarf/program.h"

#include <dwarf.h>
#include <stdlib.h>

/* How many entries to look back over for one that encloses its successors, or that shares its
 * start with empty ones. */
enum { OVERLAP_LIMIT = 4 };

struct index_entry {
    uint64_t start;
    uint64_t offset; /* of the FDE */
};

/* .eh_frame_hdr */
struct header {
    struct cursor cursor; /* at the first field not yet read */
    struct pointer_bases bases;
    uint64_t frames_address;
    uint8_t count_encoding, table_encoding;
    size_t entry_size;
};

/* The FDEs by start address: from `index` if we built one, otherwise from the header's table. */
struct cfi_table {
    struct cfi_source source;
    struct header header;
    struct index_entry *index;
    size_t count;
    struct damage left_out; /* the first entry that could not be indexed, if `problem` is set */
};

static struct damage damage_at(const struct cfi_table *table, uint64_t offset, const char *problem)
{
    return (struct damage){table->source.is_debug_frame ? ".debug_frame" : ".eh_frame", offset,
                           problem};
}

static bool read_header(struct span bytes, uint8_t word_size, bool big_endian,
                        struct header *header)
{
    struct cursor *cursor = &header->cursor;
    *cursor = cursor_over(bytes.bytes, bytes.size, big_endian);
    header->bases =
        (struct pointer_bases){.section = bytes.address, .data = bytes.address, .size = word_size};
    uint8_t version = cursor_u8(cursor);
    uint8_t frames_encoding = cursor_u8(cursor);
    header->count_encoding = cursor_u8(cursor);
    header->table_encoding = cursor_u8(cursor);
    header->entry_size = 2 * pointer_fixed_size(header->table_encoding, word_size);
    header->frames_address = pointer_read(cursor, frames_encoding, &header->bases);
    return version == 1 && !cursor->failed;
}

bool cfi_frames_address(struct span header, uint8_t word_size, bool big_endian, uint64_t *address)
{
    struct header fields;
    if (!read_header(header, word_size, big_endian, &fields))
        return false;
    *address = fields.frames_address;
    return true;
}

static struct index_entry entry_at(const struct cfi_table *table, size_t position)
{
    if (table->index)
        return table->index[position];
    const struct header *header = &table->header;
    struct cursor cursor = header->cursor;
    cursor_skip(&cursor, position * header->entry_size);
    uint64_t start = pointer_read(&cursor, header->table_encoding, &header->bases);
    uint64_t address = pointer_read(&cursor, header->table_encoding, &header->bases);
    return (struct index_entry){start, address - table->source.frames.address};
}

static const char *read_fde(const struct cfi_table *table, struct index_entry place,
                            struct fde *fde)
{
    struct entry entry;
    const char *problem = entry_read(&table->source, place.offset, &entry);
    if (!problem)
        problem = entry_read_fde(&table->source, &entry, fde);
    if (!problem && fde->start != place.start)
        problem = "an FDE disagrees with .eh_frame_hdr";
    return problem;
}

/* Tools that rewrite a file can leave a stale header. Three samples show that, at no real cost. */
static bool header_agrees(const struct cfi_table *table)
{
    const size_t samples[] = {0, table->count / 2, table->count - 1};
    struct fde fde = {0};
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        struct index_entry place = entry_at(table, samples[i]);
        if (place.start < fde.start || read_fde(table, place, &fde))
            return false;
    }
    return true;
}

/* Reads up to the header's table, and gives its length, or 0 if it is of no use. */
static size_t open_header(struct span bytes, uint8_t word_size, bool big_endian,
                          struct header *header)
{
    if (!read_header(bytes, word_size, big_endian, header) || header->entry_size == 0)
        return 0;
    uint64_t count = pointer_read(&header->cursor, header->count_encoding, &header->bases);
    return count <= cursor_left(&header->cursor) / header->entry_size ? (size_t)count : 0;
}

bool cfi_header_has_table(struct span header, uint8_t word_size, bool big_endian)
{
    struct header fields;
    return open_header(header, word_size, big_endian, &fields) > 0;
}

static bool adopt_header(struct cfi_table *table)
{
    const struct cfi_source *source = &table->source;
    table->count =
        open_header(source->header, source->word_size, source->big_endian, &table->header);
    return table->count > 0 && (source->unfilled || header_agrees(table));
}

/* Linkers move the entries of discarded functions to 0, -1 or -2. */
static bool is_live(const struct cfi_table *table, const struct fde *fde)
{
    if (fde->size == 0 || fde->start >= low_bytes(UINT64_MAX, fde->cie.address_size) - 1)
        return false;
    return fde->start != 0 || fde->size == table->source.size_at_zero;
}

static bool append(struct cfi_table *table, size_t *capacity, struct index_entry entry)
{
    struct index_entry *index =
        array_with_room(table->index, table->count, capacity, sizeof *index);
    if (!index)
        return false;
    table->index = index;
    table->index[table->count++] = entry;
    return true;
}

static void leave_out(struct cfi_table *table, uint64_t offset, const char *problem)
{
    if (!table->left_out.problem)
        table->left_out = damage_at(table, offset, problem);
}

static int compare_entries(const void *left, const void *right)
{
    const struct index_entry *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static bool build_index(struct cfi_table *table)
{
    const struct cfi_source *source = &table->source;
    size_t capacity = 0;
    struct entry entry;
    struct fde fde = {0};
    table->count = 0;
    for (size_t offset = 0; offset < source->frames.size; offset = entry.body.end) {
        const char *problem = entry_read(source, offset, &entry);
        if (problem)
            leave_out(table, offset, problem);
        /* An empty entry ends .eh_frame, but in .debug_frame it is padding. */
        if (problem || (entry.kind == ENTRY_EMPTY && !source->is_debug_frame))
            break;
        if (entry.kind != ENTRY_FDE)
            continue;
        problem = entry_read_fde(source, &entry, &fde);
        if (problem)
            leave_out(table, offset, problem);
        else if (is_live(table, &fde) &&
                 !append(table, &capacity, (struct index_entry){fde.start, offset}))
            return false;
    }
    if (table->index)
        qsort(table->index, table->count, sizeof *table->index, compare_entries);
    return true;
}

struct cfi_table *cfi_table_new(const struct cfi_source *source)
{
    struct cfi_table *table = calloc(1, sizeof *table);
    if (!table)
        return NULL;
    table->source = *source;
    if (adopt_header(table) || build_index(table))
        return table;
    cfi_table_free(table);
    return NULL;
}

void cfi_table_free(struct cfi_table *table)
{
    if (table)
        free(table->index);
    free(table);
}

static uint64_t start_of_entry(const void *table, size_t index)
{
    return entry_at(table, index).start;
}

static bool covers(const struct cfi_table *table, const struct fde *fde, uint64_t address)
{
    return address >= fde->start && address - fde->start < fde->size && is_live(table, fde);
}

static bool fill_entry(const struct cfi_source *source, uint64_t offset, cfi_reader *read,
                       void *context, struct entry *entry)
{
    enum { LONGEST_LENGTH = 12 };
    if (offset >= source->frames.size)
        return false;
    uint64_t address = source->frames.address + offset;
    uint8_t *bytes = source->unfilled + offset;
    size_t left = source->frames.size - (size_t)offset;
    return read(context, address, bytes, left < LONGEST_LENGTH ? left : LONGEST_LENGTH) &&
           !entry_read(source, offset, entry) &&
           read(context, address, bytes, entry->body.end - (size_t)offset) &&
           !entry_read(source, offset, entry);
}

struct filler {
    const struct cfi_table *table;
    cfi_reader *read;
    void *context;
    bool *failed;
};

/* The search that follows a fill visits the same entries. */
static uint64_t fill_start_of_entry(const void *context, size_t index)
{
    const struct filler *filler = context;
    const struct cfi_table *table = filler->table;
    size_t size = table->header.entry_size, at = table->header.cursor.offset + index * size;
    if (table->source.unfilled_header && !*filler->failed)
        *filler->failed = !filler->read(filler->context, table->source.header.address + at,
                                        table->source.unfilled_header + at, size);
    return start_of_entry(table, index);
}

void cfi_fill(const struct cfi_table *table, uint64_t address, cfi_reader *read, void *context)
{
    const struct cfi_source *source = &table->source;
    bool failed = false;
    struct filler filler = {table, read, context, &failed};
    size_t count = source->unfilled
                       ? count_starting_by(&filler, table->count, address, fill_start_of_entry)
                       : 0;
    for (size_t back = 1; back <= count && back <= OVERLAP_LIMIT; back++) {
        fill_start_of_entry(&filler, count - back);
        if (failed)
            return;
        struct index_entry place = entry_at(table, count - back);
        struct entry entry;
        struct fde fde = {0};
        if (!fill_entry(source, place.offset, read, context, &entry) ||
            !fill_entry(source, entry.cie_offset, read, context, &entry) ||
            read_fde(table, place, &fde) || covers(table, &fde, address))
            return;
    }
}

/* Of the entries that cover the address, finds the one that starts last. */
static enum lookup find_fde(const struct cfi_table *table, uint64_t address, struct fde *fde,
                            struct damage *damage)
{
    size_t count = count_starting_by(table, table->count, address, start_of_entry);
    *fde = (struct fde){0};
    for (size_t back = 1; back <= count && back <= OVERLAP_LIMIT; back++) {
        struct index_entry place = entry_at(table, count - back);
        const char *problem = read_fde(table, place, fde);
        if (problem) {
            *damage = damage_at(table, place.offset, problem);
            return LOOKUP_DAMAGED;
        }
        if (covers(table, fde, address))
            return LOOKUP_FOUND;
    }
    *damage = table->left_out;
    return damage->problem ? LOOKUP_DAMAGED : LOOKUP_NONE;
}

bool cfi_find_range(const struct cfi_table *table, uint64_t address, uint64_t *start, uint64_t *end)
{
    struct fde fde;
    struct damage ignored;
    if (find_fde(table, address, &fde, &ignored) != LOOKUP_FOUND)
        return false;
    *start = fde.start;
    *end = fde.start + fde.size;
    return true;
}

enum lookup cfi_find_row(const struct cfi_table *table, const struct arch *arch, uint64_t address,
                         struct row *row, struct damage *damage)
{
    struct fde fde;
    enum lookup found = find_fde(table, address, &fde, damage);
    if (found != LOOKUP_FOUND)
        return found;
    uint64_t offset = 0;
    const char *problem = program_run(&fde, arch, address, row, &offset);
    if (!problem)
        return LOOKUP_FOUND;
    *damage = damage_at(table, offset, problem);
    return LOOKUP_DAMAGED;
}
