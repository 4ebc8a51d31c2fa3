#include "server/modules/fetch.h"

#include "server/loop/pool.h"
#include "server/modules/match.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    FILE_SIZE_LIMIT = 64 << 20,
    TARGET_SIZE_LIMIT = 256 << 20, /* of all that one target's stub sends */
    KEPT_SIZE_LIMIT = 256 << 20,
    KEPT_LIMIT = 256,
};

/* The oldest first. Only the loop's thread uses them. */
static struct kept_file {
    struct image *image;
    size_t size;
    uint64_t stated_size, modified;
} kept[KEPT_LIMIT];
static size_t kept_count, kept_size;

struct fetch {
    struct source_file file; /* first, so that it leads here */
    struct files *files;
    struct source *source;
    struct target_module *module;
    char name[PATH_MAX + sizeof "target:"];
    struct image_search search;
    struct image *image;
    struct image_error failure;
};

static void keep(const struct fetch *fetch)
{
    const struct source_file *file = &fetch->file;
    while (kept_count == KEPT_LIMIT || kept_size + file->size > KEPT_SIZE_LIMIT) {
        image_release(kept[0].image);
        kept_size -= kept[0].size;
        memmove(kept, kept + 1, --kept_count * sizeof *kept);
    }
    kept[kept_count++] = (struct kept_file){image_retain(fetch->image), file->size,
                                            file->stated_size, file->modified};
    kept_size += file->size;
}

/* Targets may have different files of one name. Others change the list while we wait for the stub,
 * which at worst makes us miss a copy. */
static bool try_kept(const struct fetch *fetch, struct error *error)
{
    for (size_t i = 0; i < kept_count && !fetch->module->open; i++) {
        if (kept[i].stated_size != fetch->file.stated_size ||
            kept[i].modified != fetch->file.modified ||
            !image_is_for(kept[i].image, fetch->name, &fetch->search) ||
            !image_suits(kept[i].image, fetch->source->arch))
            continue;
        struct image *image = image_retain(kept[i].image);
        bool tried = files_try(fetch->source, fetch->module, image, error);
        image_release(image);
        if (!tried)
            return false;
    }
    return true;
}

static bool is_wanted(struct source_file *file, bool *wanted, struct error *error)
{
    const struct fetch *fetch = (const struct fetch *)file;
    if (!try_kept(fetch, error))
        return false;
    *wanted = !fetch->module->open && fetch->files->fetched_size <= TARGET_SIZE_LIMIT;
    return true;
}

static void make_image(void *argument)
{
    struct fetch *fetch = argument;
    fetch->image = image_from_bytes(fetch->name, fetch->file.bytes, fetch->file.size,
                                    &fetch->search, &fetch->failure);
}

static bool try_transferred(struct fetch *fetch, struct error *error)
{
    pool_run(make_image, fetch);
    if (!fetch->image)
        return fetch->failure.kind != IMAGE_NO_MEMORY || error_no_memory(error);
    bool done = !image_suits(fetch->image, fetch->source->arch) ||
                files_try(fetch->source, fetch->module, fetch->image, error);
    if (fetch->module->open)
        keep(fetch);
    image_release(fetch->image);
    return done;
}

/* The stub may well run on this host, and opening a FIFO would hang it. */
static bool is_special_here(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

bool fetch_module_file(struct files *files, struct source *source, struct target_module *module,
                       struct error *error)
{
    if (module->open || !source->methods->read_file || is_special_here(module->target_path))
        return true;
    struct fetch fetch = {.file = {.path = module->target_path,
                                   .size_limit = FILE_SIZE_LIMIT,
                                   .is_wanted = is_wanted},
                          .files = files,
                          .source = source,
                          .module = module,
                          .search = files_search(files)};
    snprintf(fetch.name, sizeof fetch.name, "target:%s", module->target_path);
    bool done = source->methods->read_file(source, &fetch.file, error);
    files->fetched_size += fetch.file.size;
    return done && (!fetch.file.bytes || try_transferred(&fetch, error));
}
