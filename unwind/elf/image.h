/* One ELF file, with its separate debug file if it has one. Addresses are the file's own.
 *
 * Images are counted references, shared by everyone who opens the same unchanged file with the
 * same search paths. Every function may be called from any thread. Those marked "slow" read files
 * or build indexes and belong on a worker; the others never wait for a slow one. */
#ifndef UNWIND_ELF_IMAGE_H
#define UNWIND_ELF_IMAGE_H

#include "unwind/contents.h"

struct arch;
struct image;

/* Where separate debug files are looked for, besides the usual places. Copied by image_open(). */
struct image_search {
    const char *sysroot;           /* may be NULL */
    const char *const *debug_dirs; /* each a folder, or a debug file itself */
    size_t debug_dir_count;
    /* The processor of a file. If this is NULL or gives NULL, the file is read as plain ELF. */
    const struct arch *(*find_arch)(uint16_t machine, uint32_t flags, uint8_t word_size,
                                    bool big_endian);
};

struct image_error {
    enum { IMAGE_ABSENT, IMAGE_INVALID, IMAGE_NO_MEMORY } kind;
    char message[512]; /* names the file and the cause */
};

/* A section of code that shares its addresses with another. */
struct overlay {
    struct span code;
    size_t section;
};

/* Lives as long as the image. An address is meaningful only where its size is not 0. */
struct image_info {
    const char *path; /* NULL for an image from memory */
    uint16_t machine;
    uint32_t flags;
    uint8_t word_size;
    uint8_t int64_alignment;
    bool big_endian;
    bool for_microcontroller; /* by its build attributes */
    bool movable;             /* ET_DYN */
    bool is_debug_only;       /* its code has been left out, as by objcopy --only-keep-debug */
    bool is_program;          /* surely, and so no library */
    uint64_t start, end;      /* of the loaded segments */
    uint64_t header_entry;    /* e_entry as it stands, which is what AT_ENTRY gives */
    uint64_t dynamic_address, dynamic_size;
    const char *interpreter; /* may be NULL */
    struct span build_id;
    bool build_id_loaded;   /* so it can be read from a target at `build_id.address` */
    bool relocates_code;    /* a dynamic linker writes into it */
    struct span first_code; /* the first section of code in the entry point's segment, if known */
    const struct overlay *overlays;
    size_t overlay_count;
};

/* Slow. Reads the headers and no more. NULL on failure. */
struct image *image_open(const char *path, const struct image_search *search,
                         struct image_error *error);

/* Slow. An image of a file's contents, which is not shared. It takes over `bytes`, which come from
 * malloc() and have room for one more. `name` stands for the path. NULL on failure. */
struct image *image_from_bytes(const char *name, uint8_t *bytes, size_t size,
                               const struct image_search *search, struct image_error *error);

/* Slow. Likewise, for the file in which a JIT compiler describes code. The image has no path. */
struct image *image_from_generated(uint8_t *bytes, size_t size, const struct image_search *search,
                                   struct image_error *error);

/* Whether the image was made with this path and these places to search. */
bool image_is_for(const struct image *image, const char *path, const struct image_search *search);

/* Gives false if any of the bytes cannot be read. It may take its time. */
typedef bool image_reader(void *context, uint64_t address, void *bytes, size_t size);

struct image_memory {
    image_reader *read;
    void *context;
    bool is_slow; /* every few kilobytes cost a round trip */
};

/* Builds an image from a module that is loaded in a target, with its ELF header at `header`:
 * unwind tables, build id and dynamic symbols, in a few large reads. The code is not copied, and a
 * large .eh_frame is left for the unwinder to fill, so the image serves that one target.
 * Gives the module's bias. NULL on failure. */
struct image *image_from_memory(struct image_memory memory, uint64_t header,
                                const struct image_search *search, uint64_t *bias,
                                struct image_error *error);

struct image *image_retain(struct image *image);
void image_release(struct image *image); /* takes NULL */

const struct image_info *image_info(const struct image *image);
const struct contents *image_contents(const struct image *image);

/* Slow. Makes `parts` (enum part) ready. A part that is damaged becomes ready but empty, and leaves
 * a warning. False only when out of memory, and then it may be tried again. */
bool image_prepare(struct image *image, unsigned parts);

/* The `index`th thing found wrong with the file so far, or NULL. Lives as long as the image. */
const char *image_warning(struct image *image, size_t index);

/* Slow. The functions that `name` means: a symbol's own name, or a name in the source, which
 * covers clones and overloads but not cold parts or the resolvers of indirect functions. Template
 * arguments may be left out, and so may qualifiers if no function has just that name. Stores up to
 * `limit`, and gives their number, which is also 0 when out of memory. */
size_t image_find_functions(struct image *image, const char *name, struct symbol *found,
                            size_t limit);
/* The same for the resolvers of indirect functions, which a call does not pass through. */
size_t image_find_resolvers(struct image *image, const char *name, struct symbol *found,
                            size_t limit);

/* Slow. The address of any defined symbol, data included. False also when out of memory. */
bool image_find_symbol(struct image *image, const char *name, uint64_t *address);

/* Slow. Whether the file takes a symbol of this name from another module, or offers it to them. */
bool image_imports(struct image *image, const char *name);
bool image_exports(struct image *image, const char *name);

#endif
