/* The search for a file of debug information, in the places that GDB has made customary. */
#ifndef UNWIND_ELF_HUNT_H
#define UNWIND_ELF_HUNT_H

#include "unwind/elf/file.h"

#include <limits.h>

/* Each function below does nothing once the hunt is over. */
struct hunt {
    struct image *image;
    /* Takes over the file, and gives true if it is the right one, which ends the hunt. */
    bool (*take)(struct hunt *hunt, struct elf_file *file);
    void *context;
    char rejected[PATH_MAX]; /* the first file that belongs to another build */
    bool found, out_of_memory;
};

/* For `take`: notes the file as one of another build. */
void hunt_reject(struct hunt *hunt, const struct elf_file *file);

__attribute__((format(printf, 2, 3))) void hunt_at(struct hunt *hunt, const char *format, ...);

/* The part of `folder`, a real path, that follows the sysroot; all of it if it lies elsewhere. */
const char *hunt_folder_on_target(const struct hunt *hunt, const char *folder);

/* Tries `name` in `folder`, a real path, or in its `subfolder`, which is "" or begins with "/". */
void hunt_beside(struct hunt *hunt, const char *folder, const char *subfolder, const char *name);

/* Tries `folder`/`name` under each folder of debug files. */
void hunt_under_roots(struct hunt *hunt, const char *folder, const char *name);

void hunt_by_build_id(struct hunt *hunt, struct span id);

/* For `path` as the file `origin` gives it, allowing that both have moved since they were built. */
void hunt_by_link(struct hunt *hunt, const char *origin, const char *path);

/* Tells that the `kind` of file at `path` was not found, or only one of another build. */
void hunt_warn(const struct hunt *hunt, const char *kind, const char *path);

/* Puts the folder that holds `path`, without links, in `folder`, and gives the file's name. */
const char *split_real_path(const char *path, char folder[PATH_MAX]);

#endif
