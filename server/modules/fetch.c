#include "server/modules/fetch.h"

#include "rsp/file.h"
#include "server/loop/pool.h"
#include "server/loop/task.h"
#include "server/modules/match.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FILE_SIZE_LIMIT = 64 << 20,
    TARGET_SIZE_LIMIT = 256 << 20, /* of all that one target's stub sends */
    KEPT_SIZE_LIMIT = 256 << 20,
    KEPT_LIMIT = 256,
    /* Reading just the C library's tables from memory takes about 200 without pipelining. */
    ROUND_TRIP_LIMIT = 512,
};

/* The oldest first. Only the loop's thread uses them. */
static struct kept_file {
    struct image *image;
    size_t size;
    uint64_t stated_size, modified;
} kept[KEPT_LIMIT];
static size_t kept_count, kept_size;

struct fetch {
    struct files *files;
    struct stub *stub;
    struct target_module *module;
    char name[PATH_MAX + sizeof "target:"];
    struct image_search search;
    struct rsp_file file;
    struct image *image;
    struct image_error failure;
};

static void keep(const struct fetch *fetch)
{
    const struct rsp_file *file = &fetch->file;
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
            !image_suits(kept[i].image, fetch->stub->arch))
            continue;
        struct image *image = image_retain(kept[i].image);
        bool tried = files_try(fetch->stub, fetch->module, image, error);
        image_release(image);
        if (!tried)
            return false;
    }
    return true;
}

static bool transfer(struct fetch *fetch, struct error *error)
{
    struct rsp_client *rsp = fetch->stub->rsp;
    struct rsp_file *file = &fetch->file;
    struct rsp_error failure;
    uint64_t limit = rsp_file_reach(rsp, file, ROUND_TRIP_LIMIT - 2);
    limit = limit < FILE_SIZE_LIMIT ? limit : FILE_SIZE_LIMIT;
    bool too_large = fetch->files->fetched_size > TARGET_SIZE_LIMIT;
    if (!too_large && !rsp_file_exceeds(rsp, file, limit, &too_large, &failure))
        return stub_fail(fetch->stub, &failure, error);
    for (int i = 0; !too_large && file->state == RSP_FILE_OPEN && i < ROUND_TRIP_LIMIT; i++) {
        if (task_cancelled())
            return error_cancelled(error);
        if (!rsp_file_read(rsp, file, &failure))
            return stub_fail(fetch->stub, &failure, error);
        too_large = file->size > limit;
    }
    fetch->files->fetched_size += file->size;
    return true;
}

static void make_image(void *argument)
{
    struct fetch *fetch = argument;
    fetch->image = image_from_bytes(fetch->name, fetch->file.bytes, fetch->file.size,
                                    &fetch->search, &fetch->failure);
    fetch->file.bytes = NULL;
}

static bool try_transferred(struct fetch *fetch, struct error *error)
{
    pool_run(make_image, fetch);
    if (!fetch->image)
        return fetch->failure.kind != IMAGE_NO_MEMORY || error_no_memory(error);
    bool done = !image_suits(fetch->image, fetch->stub->arch) ||
                files_try(fetch->stub, fetch->module, fetch->image, error);
    if (fetch->module->open)
        keep(fetch);
    image_release(fetch->image);
    return done;
}

bool fetch_module_file(struct files *files, struct stub *stub, struct target_module *module,
                       struct error *error)
{
    if (module->open || files->stub_serves_none)
        return true;
    struct fetch fetch = {files, stub, module, .search = files_search(files)};
    struct rsp_file *file = &fetch.file;
    struct rsp_error failure;
    snprintf(fetch.name, sizeof fetch.name, "target:%s", module->target_path);
    bool done = rsp_file_open(stub->rsp, module->target_path, file, &failure) ||
                stub_fail(stub, &failure, error);
    files->stub_serves_none = file->state == RSP_FILE_NOT_SERVED;
    if (done && file->state == RSP_FILE_OPEN)
        done = try_kept(&fetch, error) && (module->open || transfer(&fetch, error));
    if (!rsp_file_close(stub->rsp, file, &failure) && done)
        done = stub_fail(stub, &failure, error);
    if (done && file->state == RSP_FILE_COMPLETE)
        done = try_transferred(&fetch, error);
    free(file->bytes);
    return done;
}
