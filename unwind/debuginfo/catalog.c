#include "unwind/debuginfo/reader.h"
#include "unwind/elf/private.h"
#include "unwind/hash.h"

#include <dwarf.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

enum { BUCKET_COUNT = 8192, ORIGIN_LIMIT = 8, MEMORY_LIMIT = 256 << 20 };
enum { KEPT_MEMORY_LIMIT = 16 << 20, KEPT_BOOK_LIMIT = 64 }; /* from one request to the next */

struct record {
    struct question question;
    struct record *next, *next_open;
    bool is_answered;
    const void *answer;
};

/* An image that answers point into. */
struct book {
    struct book *next;
    struct image *image;
    unsigned edition; /* of its debug information, or 0 before that is opened */
};

struct holding {
    struct holding *next;
    alignas(max_align_t) char bytes[];
};

struct catalog {
    struct attempt *attempt;
    struct holding *holdings;
    size_t size;
    struct book *books;
    struct record *open;
    bool is_spoilt;
    struct record *buckets[BUCKET_COUNT];
};

struct catalog *catalog_new(struct attempt *attempt)
{
    struct catalog *catalog = calloc(1, sizeof *catalog);
    if (catalog)
        catalog->attempt = attempt;
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    for (struct book *book = catalog->books; book; book = book->next)
        image_release(book->image);
    for (struct holding *holding = catalog->holdings, *next; holding; holding = next) {
        next = holding->next;
        free(holding);
    }
    free(catalog);
}

bool catalog_resume(struct catalog *catalog, struct attempt *attempt)
{
    size_t count = 0;
    for (const struct book *book = catalog->books; book; book = book->next) {
        if (++count > KEPT_BOOK_LIMIT || !image_intact(book->image))
            return false;
    }
    catalog->attempt = attempt;
    return !catalog->is_spoilt && !catalog->open && catalog->size <= KEPT_MEMORY_LIMIT;
}

void reader_starve(struct reader *reader)
{
    reader->catalog->is_spoilt = true;
}

void *reader_allocate(struct reader *reader, size_t size)
{
    struct catalog *catalog = reader->catalog;
    struct holding *holding =
        size <= MEMORY_LIMIT - catalog->size ? calloc(1, sizeof *holding + size) : NULL;
    if (!holding) {
        reader_starve(reader);
        return NULL;
    }
    catalog->size += size;
    holding->next = catalog->holdings;
    catalog->holdings = holding;
    return holding->bytes;
}

void *reader_copy(struct reader *reader, const void *bytes, size_t size)
{
    void *copy = bytes ? reader_allocate(reader, size) : NULL;
    return copy ? memcpy(copy, bytes, size) : NULL;
}

const char *reader_text(struct reader *reader, const char *text)
{
    char *copy = NULL;
    size_t length = text ? strnlen(text, sizeof(struct spelling)) : 0;
    if (text && (copy = reader_allocate(reader, length + 1)))
        memcpy(copy, text, length);
    return copy;
}

const struct entry *reader_entry(struct reader *reader, const Dwarf_Die *die)
{
    if (!die)
        return NULL;
    struct entry entry = {.image = reader->image, .die = *die};
    entry.offset_in_unit = dwarf_cuoffset(&entry.die);
    return reader_copy(reader, &entry, sizeof entry);
}

/* libdw may abandon an answer midway, so not even the old room is freed before the catalog. */
bool reader_push(struct reader *reader, struct array *array, const void *item, size_t item_size)
{
    if (array->count == array->capacity) {
        size_t capacity = array->capacity ? 2 * array->capacity : 4;
        void *items = reader_allocate(reader, capacity * item_size);
        if (!items)
            return false;
        if (array->count)
            memcpy(items, array->items, array->count * item_size);
        *array = (struct array){items, array->count, capacity};
    }
    memcpy((char *)array->items + array->count++ * item_size, item, item_size);
    return true;
}

static bool is_same(const struct question *a, const struct question *b)
{
    return a->answer == b->answer && a->image == b->image && a->subjects[0] == b->subjects[0] &&
           a->subjects[1] == b->subjects[1] && a->numbers[0] == b->numbers[0] &&
           a->numbers[1] == b->numbers[1] &&
           (a->text && b->text ? strcmp(a->text, b->text) == 0 : a->text == b->text);
}

static struct book *book_of(struct reader *reader, struct image *image)
{
    struct book *book = reader->catalog->books;
    while (book && book->image != image)
        book = book->next;
    if (!book && (book = reader_allocate(reader, sizeof *book))) {
        *book = (struct book){.next = reader->catalog->books, .image = image_retain(image)};
        reader->catalog->books = book;
    }
    return book;
}

/* NULL when out of memory. */
static struct record *find_record(struct reader *reader, struct question question, bool *is_new)
{
    uint64_t hash =
        hash_text((uintptr_t)question.subjects[0] + question.numbers[0] * 31 + question.numbers[1],
                  question.text);
    struct record **bucket = &reader->catalog->buckets[hash % BUCKET_COUNT], *record = *bucket;
    while (record && !is_same(&record->question, &question))
        record = record->next;
    *is_new = !record;
    if (record)
        return record;
    question.text = reader_text(reader, question.text);
    if (!book_of(reader, question.image) || reader->catalog->is_spoilt ||
        !(record = reader_allocate(reader, sizeof *record)))
        return NULL;
    *record = (struct record){.question = question, .next = *bucket};
    return *bucket = record;
}

const void *catalog_ask(struct catalog *catalog, struct question question)
{
    bool is_new;
    if (!question.image)
        return NULL;
    struct record *record = find_record(&(struct reader){.catalog = catalog}, question, &is_new);
    if (!record) {
        attempt_starve(catalog->attempt);
        return NULL;
    }
    if (is_new) {
        record->next_open = catalog->open;
        catalog->open = record;
    }
    catalog->attempt->missed |= !record->is_answered;
    return record->answer;
}

const void *reader_ask(struct reader *reader, struct question question)
{
    bool is_new;
    question.image = reader->image;
    struct record *record = find_record(reader, question, &is_new);
    if (record && !record->is_answered) {
        record->is_answered = true;
        record->answer = question.answer(reader, &record->question);
    }
    return record ? record->answer : NULL;
}

struct visit {
    struct reader reader;
    const struct question *question;
    const void *answer;
};

/* A lack of memory in any user closes the debug information, and our entries point into that. */
static void answer_under_lock(struct names_state *state, void *context)
{
    struct visit *visit = context;
    struct book *book = book_of(&visit->reader, visit->reader.image);
    if (!book || (book->edition && book->edition != state->edition)) {
        reader_starve(&visit->reader);
        return;
    }
    book->edition = state->edition;
    visit->reader.state = state;
    visit->reader.info = &state->info;
    visit->answer = visit->question->answer(&visit->reader, visit->question);
}

const void *reader_enter(struct reader *reader, const struct question *question)
{
    struct visit visit = {{.catalog = reader->catalog, .image = question->image}, question, NULL};
    if (!names_state_run(question->image, answer_under_lock, &visit))
        reader_starve(reader);
    return reader->catalog->is_spoilt ? NULL : visit.answer;
}

bool catalog_has_questions(const struct catalog *catalog)
{
    return catalog->open != NULL;
}

bool catalog_answer(struct catalog *catalog)
{
    for (; catalog->open && !catalog->is_spoilt; catalog->open = catalog->open->next_open) {
        struct record *record = catalog->open;
        const struct question *question = &record->question;
        struct reader reader = {.catalog = catalog, .image = question->image};
        if (record->is_answered)
            continue;
        record->is_answered = true;
        record->answer =
            (question->takes_locks ? question->answer : reader_enter)(&reader, question);
    }
    return !catalog->is_spoilt;
}

Dwarf_Attribute *reader_attribute(struct reader *reader, Dwarf_Die *die, unsigned name,
                                  Dwarf_Attribute *attribute, Dwarf_Die *owner)
{
    Dwarf_Die at = *die;
    for (unsigned i = 0; !dwarf_attr(&at, name, attribute); i++) {
        if (i == ORIGIN_LIMIT || !scopes_step_to_origin(reader->info, &at))
            return NULL;
    }
    if (owner)
        *owner = at;
    return attribute;
}

const char *reader_name(struct reader *reader, Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    return debug_info_text(reader->info,
                           reader_attribute(reader, die, DW_AT_name, &attribute, NULL));
}

bool reader_has(struct reader *reader, Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return reader_attribute(reader, die, name, &attribute, NULL) != NULL;
}

bool die_number(Dwarf_Die *die, unsigned name, uint64_t *number)
{
    Dwarf_Attribute attribute;
    Dwarf_Sword with_sign;
    if (!dwarf_attr(die, name, &attribute))
        return false;
    if (attribute.form != DW_FORM_sdata && attribute.form != DW_FORM_implicit_const)
        return dwarf_formudata(&attribute, number) == 0;
    if (dwarf_formsdata(&attribute, &with_sign) != 0)
        return false;
    *number = (uint64_t)with_sign;
    return true;
}

int die_language(Dwarf_Die *die)
{
    Dwarf_Die root;
    return dwarf_diecu(die, &root, NULL, NULL) ? dwarf_srclang(&root) : -1;
}

/* libdw must not meet a unit before we have inflated it. */
bool reader_entry_at(struct reader *reader, const struct entry *neighbour, uint64_t offset,
                     Dwarf_Die *die)
{
    Dwarf *dwarf = dwarf_cu_getdwarf(neighbour->die.cu);
    uint64_t end;
    return (dwarf != reader->info->view.dwarf ||
            debug_info_unit(reader->info, offset, die, &end)) &&
           dwarf_offdie(dwarf, offset, die);
}
