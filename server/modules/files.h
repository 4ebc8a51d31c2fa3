/* The files that the user gave, and the search for a module's file. Call these from a task. */
#ifndef SERVER_MODULES_FILES_H
#define SERVER_MODULES_FILES_H

#include "server/base/warnings.h"
#include "server/modules/module.h"
#include "server/source/options.h"
#include "server/source/source.h"

struct given_file {
    struct image *image;
    bool has_bias;
    uint64_t bias;
};

/* Zero is empty. */
struct files {
    struct given_file *given; /* the main program first */
    size_t given_count;
    size_t paired_count; /* debug files of those, which follow them in the same list */
    char *sysroot;
    char **debug_dirs; /* and the debug files that were given */
    size_t debug_dir_count;
    const char *absent_debug_dir; /* one of them that does not exist, or NULL */
    char *program_folder;         /* NULL until the main program's file is known */
    json_t *source_map;           /* {from: to}, or NULL */
    bool spares_memory;           /* a module with no file is left without an image */
    uint64_t fetched_size;
};

/* Opens the ELF operands. Call files_free() also after a failure. */
bool files_init(struct files *files, const struct attach_options *options, struct error *error);
void files_free(struct files *files);

/* The caller's, or NULL. */
struct image *files_open_given(const struct files *files, const char *path, struct error *error);

/* Whether a debug file was made of that one, as far as their headers tell. */
bool image_is_debug_file_of(const struct image *debug_file, const struct image *image);

/* NULL for a processor that we do not know. */
const struct arch *arch_of_image(const struct image *image);

/* The processor that the files and `name` agree on. `name` may be NULL, and so may `*arch` be. */
bool files_identify(const struct files *files, const char *name, const struct arch **arch,
                    struct error *error);

/* Opens the file anew, in case it has been rebuilt. After a failure the old one stands. */
void files_renew(const struct files *files, struct given_file *file);

struct image_search files_search(const struct files *files);

/* Adds the warnings about what the user gave. `program` is a process's, and may be NULL. */
void files_warn(const struct files *files, const struct image *program, struct warnings *warnings);

bool files_note_program(struct files *files, const struct image *program, struct error *error);

/* Whether the file that was given for a module has a segment there. */
bool module_is_expected_at(const struct target_module *module, uint64_t address);

/* Opens `module` with `image` if the target does not prove it different, and otherwise notes the
 * mismatch and leaves the module closed. */
bool files_try(struct source *source, struct target_module *module, struct image *image,
               struct error *error);

/* Opens `module` with the first file that matches, here or on the target, or else with what target
 * memory holds of it. */
bool files_open(struct files *files, struct source *source, struct target_module *module,
                struct error *error);

/* The same for the files on this host alone. If none matches, the module stays closed. */
bool files_search_host(struct files *files, struct source *source, struct target_module *module,
                       struct error *error);

/* What target memory holds of the module whose ELF header is at `header`. */
enum reading files_read_from_memory(struct files *files, struct source *source, uint64_t header,
                                    struct image **image, uint64_t *bias, struct error *error);

#endif
