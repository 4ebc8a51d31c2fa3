/* For the files that answer a catalog's questions. */
#ifndef UNWIND_DEBUGINFO_READER_H
#define UNWIND_DEBUGINFO_READER_H

#include "unwind/debuginfo/catalog.h"
#include "unwind/debuginfo/names_state.h"

struct entry {
    struct image *image;
    Dwarf_Die die;
    uint64_t offset_in_unit;
};

struct reader {
    struct catalog *catalog;
    struct image *image;
    struct names_state *state; /* these two are NULL for a question that `takes_locks` */
    struct debug_info *info;
    const Dwarf_Die *subject; /* of the type that is being read, */
    unsigned depth;           /* and the number of those that wait for it */
};

/* Two are the same if all of their fields are. */
struct question {
    const void *(*answer)(struct reader *reader, const struct question *question);
    bool takes_locks; /* rather than being answered under the image's */
    struct image *image;
    const void *subjects[2];
    uint64_t numbers[2];
    const char *text; /* is copied; may be NULL */
};

const void *catalog_ask(struct catalog *catalog, struct question question);

/* The rest are for answers. Memory that runs out is noted, and spoils the catalog. */

/* The same at once, about the reader's image. One that is asked again meanwhile gives NULL. */
const void *reader_ask(struct reader *reader, struct question question);
/* Answers under the lock of the question's image, for one that `takes_locks`. */
const void *reader_enter(struct reader *reader, const struct question *question);

/* These last as long as the catalog. The first is zeroed, and the others take NULL. */
void *reader_allocate(struct reader *reader, size_t size);
void *reader_copy(struct reader *reader, const void *bytes, size_t size);
const char *reader_text(struct reader *reader, const char *text);
const struct entry *reader_entry(struct reader *reader, const Dwarf_Die *die);
/* As array_push(), but the array is the catalog's. */
bool reader_push(struct reader *reader, struct array *array, const void *item, size_t item_size);
void reader_starve(struct reader *reader);

/* These look through what `die` is an instance or the definition of. `owner` may be NULL. */
Dwarf_Attribute *reader_attribute(struct reader *reader, Dwarf_Die *die, unsigned name,
                                  Dwarf_Attribute *attribute, Dwarf_Die *owner);
const char *reader_name(struct reader *reader, Dwarf_Die *die);
bool reader_has(struct reader *reader, Dwarf_Die *die, unsigned name);

/* A constant of the entry's own. Only the form for signed numbers gives a negative one. */
bool die_number(Dwarf_Die *die, unsigned name, uint64_t *number);
/* The entry at an offset in the section that holds `neighbour`. */
bool reader_entry_at(struct reader *reader, const struct entry *neighbour, uint64_t offset,
                     Dwarf_Die *die);
int die_language(Dwarf_Die *die);

/* In types.c. Neither gives NULL. The second is for what has a DW_AT_type. */
const struct type *read_type(struct reader *reader, Dwarf_Die *die);
const struct type *read_type_of(struct reader *reader, Dwarf_Die *die);
/* The entry of that type; false for void. */
bool find_type_of(struct reader *reader, Dwarf_Die *die, Dwarf_Die *type);

/* In recipes.c. The expression that an attribute has for `address`. */
struct recipe read_recipe(struct reader *reader, Dwarf_Die *die, unsigned name, uint64_t address);
/* One that gives a variable's DW_AT_const_value, or this offset among the thread-local ones. */
struct recipe read_constant(struct reader *reader, Dwarf_Die *die, const struct type *type);
struct recipe make_thread_local(struct reader *reader, Dwarf_Die *die, uint64_t offset);

/* In variables.c. */
struct variable read_variable(struct reader *reader, Dwarf_Die *die, uint64_t address);

/* In data_symbols.c. False unless just one thread-local symbol has this name. */
bool find_thread_local(struct reader *reader, const char *name, uint64_t *offset);
/* As catalog_symbol(), for one that need not be exported. */
bool find_variable_symbol(struct reader *reader, const char *name, uint64_t *address);

#endif
