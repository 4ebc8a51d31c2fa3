/* Fetches a file of the target's own system, unless that would take too long. */
#include "rsp/file.h"
#include "server/stub/internal.h"

#include <stdlib.h>

/* Reading just the C library's tables from memory takes about 200 without pipelining. */
enum { ROUND_TRIP_LIMIT = 512 };

static bool transfer(struct stub *stub, struct rsp_file *file, uint64_t size_limit,
                     struct error *error)
{
    struct rsp_error failure;
    uint64_t limit = rsp_file_reach(stub->rsp, file, ROUND_TRIP_LIMIT - 2);
    limit = limit < size_limit ? limit : size_limit;
    bool too_large;
    if (!rsp_file_exceeds(stub->rsp, file, limit, &too_large, &failure))
        return stub_fail(stub, &failure, error);
    for (int i = 0; !too_large && file->state == RSP_FILE_OPEN && i < ROUND_TRIP_LIMIT; i++) {
        if (task_cancelled())
            return error_cancelled(error);
        if (!rsp_file_read(stub->rsp, file, &failure))
            return stub_fail(stub, &failure, error);
        too_large = file->size > limit;
    }
    return true;
}

bool stub_transfer_file(struct source *source, struct source_file *file, struct error *error)
{
    struct stub *stub = (struct stub *)source;
    struct rsp_file remote = {0};
    struct rsp_error failure;
    bool wanted;
    if (stub->serves_no_files)
        return true;
    bool done =
        rsp_file_open(stub->rsp, file->path, &remote, &failure) || stub_fail(stub, &failure, error);
    stub->serves_no_files = remote.state == RSP_FILE_NOT_SERVED;
    file->stated_size = remote.stated_size;
    file->modified = remote.modified;
    if (done && remote.state == RSP_FILE_OPEN)
        done = file->is_wanted(file, &wanted, error) &&
               (!wanted || transfer(stub, &remote, file->size_limit, error));
    if (!rsp_file_close(stub->rsp, &remote, &failure) && done)
        done = stub_fail(stub, &failure, error);
    file->size = remote.size;
    if (done && remote.state == RSP_FILE_COMPLETE)
        file->bytes = remote.bytes;
    else
        free(remote.bytes);
    return done;
}
