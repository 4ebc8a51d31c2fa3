/* One program or library in a target. Once it is open its place and image never change, so a
 * worker may name frames with it while the target moves on. Counted on the loop's thread only. */
#ifndef SERVER_MODULES_MODULE_H
#define SERVER_MODULES_MODULE_H

#include "server/base/error.h"
#include "server/base/warnings.h"
#include "unwind/arch.h"
#include "unwind/elf/image.h"
#include "unwind/view.h"

#include <jansson.h>

struct given_file;

/* Whether the user's file is the one that the target runs. */
enum match { MATCH_UNKNOWN, MATCH_SAME, MATCH_DIFFERENT };

/* An overlay, as the target had it at one stop. */
struct resident {
    struct target_module *module; /* NULL until it has been present */
    unsigned stop;
    size_t unlikeness;
    bool is_judged, is_present;
};

/* The code that has been compared with the target. */
struct audited {
    uint64_t *starts; /* in the file, rising */
    size_t count, capacity;
};

/* Where a JIT compiler keeps the file that describes some code. */
struct announcement {
    uint64_t head; /* the pointer to its list's first entry */
    uint64_t entry, size_offset;
    uint64_t file, size, hash;
};

struct target_module {
    struct module place; /* first, so that a frame's module leads here. Only its bias until open */
    unsigned references;
    char *target_path;        /* as the target names it, or else the user */
    uint64_t header_address;  /* where its ELF header should be, or 0 */
    uint64_t dynamic_address; /* 0 if not known */
    uint64_t entry_address;   /* if not 0, the bias is that which puts a file's entry point here */
    uint64_t mapped_end;      /* if not 0, nothing from there on is the module's */
    uint64_t file_key;        /* if not 0, what a guest's kernel knows its file by */
    bool permanent;           /* it cannot be unloaded */
    bool unconfirmed;         /* since it was matched, another build may have taken its place */
    bool has_no_file;         /* the vDSO, or generated code */

    struct announcement announced; /* zero unless it is generated code */
    uint64_t jit_descriptor;       /* of a compiler in this module, or 0 */
    bool has_sought_jit;

    const struct given_file *given; /* on a machine: the file that is expected here */
    uint64_t running_at;            /* and an address that must be code if it is, or 0 */
    bool is_mirror;                 /* only its code is here, and the file is elsewhere too */

    unsigned replacements; /* of files that passed for this module at first */
    uint64_t suspect;      /* where the last of them differed */

    bool open;
    struct image *image; /* NULL if neither a file nor memory gave one */
    char *rejected_path; /* a file that was meant for it, but differs */
    enum match match;
    bool is_identified; /* by its build id, or it came from the target's memory */
    bool is_doubted;    /* its names are guesses */
    bool is_overlay;
    struct audited audited;
    struct resident *residents; /* NULL, or one for each overlay of its image */
    struct warnings warnings;   /* for stacks that pass through it */
};

/* NULL when out of memory. */
struct target_module *module_new(const char *target_path, uint64_t bias);
struct target_module *module_retain(const struct module *place);
void module_release(struct target_module *module); /* takes NULL */

static inline struct target_module *module_of(const struct module *place)
{
    return (struct target_module *)place;
}

/* Where an address in the target lies in a file at the module's bias. */
static inline uint64_t module_address_in_file(const struct target_module *module,
                                              const struct image *image, uint64_t address)
{
    address -= module->place.bias;
    return image_info(image)->word_size == 4 ? (uint32_t)address : address;
}

/* Whether the module is open, and has a segment there. */
bool module_holds(const struct target_module *module, uint64_t address);

/* What the file of a module that has one says of memory that is never written. All, or false. */
bool module_read_constant(const struct target_module *module, uint64_t address, void *bytes,
                          size_t size);

/* Opens it with `image`, which may be NULL and whose reference it takes over. */
void module_adopt(struct target_module *module, const struct arch *arch, struct image *image);

/* Makes `parts` (enum part) ready, on a worker. Call it from a task. */
bool image_prepare_in_pool(struct image *image, unsigned parts, struct error *error);

/* Starts a task that gets a program's file ready for unwinding and naming. Nobody waits for it. */
void image_prepare_meanwhile(struct image *image);

/* The symbol at an address in the target, or NULL. The module has an image. Call it from a task. */
bool module_symbol_at(const struct module *place, const struct arch *arch, uint64_t address,
                      const struct symbol **symbol, struct error *error);

/* Where a symbol lies in the target, or 0. The module may lack an image. Call it from a task. */
uint64_t module_find_symbol(const struct target_module *module, const struct arch *arch,
                            const char *name);

/* Adds a warning, unless the section has one already. */
void module_note_damage(struct target_module *module, const struct damage *damage);

const char *module_name(const struct target_module *module);

#endif
