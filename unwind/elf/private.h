/* The inside of an image, for the files of this folder. */
#ifndef UNWIND_ELF_PRIVATE_H
#define UNWIND_ELF_PRIVATE_H

#include "unwind/array.h"
#include "unwind/elf/section.h"
#include "unwind/elf/symbol_table.h"
#include "unwind/elf_abi.h"

#include <pthread.h>

enum { IMAGE_WARNING_LIMIT = 16 };

struct image {
    /* Fixed once the image is made. */
    struct elf_file file;
    bool is_generated;       /* by a JIT compiler */
    bool may_drop_twins;     /* its linker gives a local function that it folds no symbol */
    const struct arch *arch; /* NULL if it is none of ours */
    const struct elf_abi *abi;
    struct image_info info;
    struct contents contents;
    struct segment *segments;
    struct image_search search;
    struct span eh_frame, eh_frame_header, pdr;
    uint8_t *unfilled_eh_frame, *unfilled_index; /* as in struct cfi_source */
    struct symbol_table dynamic_symbols;
    struct span descriptors;   /* of functions, in an image from memory */
    uint64_t descriptors_bias; /* what the loader added to them */
    struct image *whole;       /* for an overlay: the file's own image, which lends it the files */
    size_t overlay_section;

    _Atomic(struct block *) blocks;
    _Atomic(const char *) warnings[IMAGE_WARNING_LIMIT];
    atomic_bool rewritten;

    /* Under the registry's lock. */
    size_t references;
    struct image *next;

    /* Three locks, so that a halted target never waits for names. They nest in this order. */
    pthread_mutex_t names_lock;
    struct names_state *names;

    pthread_mutex_t parts_lock;
    struct cfi_table *eh_frame_table, *debug_frame_table;
    struct pdr_table *pdr_table;
    struct section debug_frame;
    struct symbol *symbols;
    struct array twins; /* of struct symbol, by address */

    pthread_mutex_t debug_file_lock;
    atomic_bool debug_file_sought;
    struct elf_file debug_file; /* zeroed if there is none */

    _Atomic(struct kept_name *) kept_names;
};

/* An image with one reference and no file yet, or NULL when out of memory. */
struct image *image_new(const struct image_search *search);
void image_free(struct image *image);

/* Sets `arch` and `abi`, by the header of `image->file`. */
void image_identify(struct image *image);

/* Fills in what the headers of `image->file` tell. `name` is for messages. */
bool image_lay_out(struct image *image, const char *name, struct image_error *error);

/* Memory that lives as long as the image. NULL when there is none. */
void *image_allocate(struct image *image, size_t size);
char *image_copy_string(struct image *image, const char *string, size_t length);

/* A repeated warning is dropped. */
__attribute__((format(printf, 2, 3))) void image_warn(struct image *image, const char *format, ...);

/* False, with a warning, once a mapped file has been rewritten under us. */
bool image_intact(struct image *image);

/* Where a function's symbol or the entry point leads. False if its descriptor cannot be read. */
bool image_code_address(const struct image *image, uint64_t pointer, struct symbol *code);

/* Slow. The file to take debug sections from: a separate one if that is needed and found, and
 * otherwise the image's own. NULL when out of memory. */
const struct elf_file *image_debug_file(struct image *image);

void names_state_free(struct names_state *state); /* takes NULL */

#endif
