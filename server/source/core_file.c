#include "server/source/core_file.h"

#include "server/base/warnings.h"
#include "server/loop/pool.h"
#include "server/loop/task.h"
#include "unwind/elf/unpack.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A worker cannot be cancelled, so it gets so many chunks at a time. */
enum { CHUNK_SIZE = 64 << 10, CHUNKS_PER_TURN = 256 };

struct spool {
    struct unpacker *unpacker;
    int from, to;
    uint64_t size; /* so far */
    bool is_done;
    enum unpacked outcome;
    int failure; /* an errno value, of writing */
    struct unpacking flow;
    uint8_t in[CHUNK_SIZE], out[CHUNK_SIZE];
};

/* Most of a core is zeros, which are left as holes. */
static bool put_chunk(struct spool *spool, size_t size)
{
    bool is_blank = !spool->out[0] && memcmp(spool->out, spool->out + 1, size - 1) == 0;
    for (size_t done = 0; !is_blank && done < size;) {
        ssize_t count =
            pwrite(spool->to, spool->out + done, size - done, (off_t)(spool->size + done));
        if (count < 0) {
            spool->failure = errno;
            return false;
        }
        done += (size_t)count;
    }
    bool may_be_core =
        spool->size > 0 || size < SELFMAG || memcmp(spool->out, ELFMAG, SELFMAG) == 0;
    spool->size += size;
    return may_be_core;
}

static void unpack_some(void *argument)
{
    struct spool *spool = argument;
    struct unpacking *flow = &spool->flow;
    for (unsigned i = 0; i < CHUNKS_PER_TURN && !spool->is_done; i++) {
        if (flow->in_left == 0) {
            ssize_t count = read(spool->from, spool->in, sizeof spool->in);
            flow->in = spool->in;
            flow->in_left = count > 0 ? (size_t)count : 0;
        }
        size_t offered = flow->in_left;
        flow->out = spool->out;
        flow->out_left = sizeof spool->out;
        spool->outcome = unpacker_run(spool->unpacker, flow);
        size_t size = sizeof spool->out - flow->out_left;
        spool->is_done = (size ? !put_chunk(spool, size) : flow->in_left == offered) ||
                         spool->outcome != UNPACKED_SOME;
    }
}

/* /tmp is often held in memory. */
static const char *spool_folder(void)
{
    const char *folder = getenv("TMPDIR");
    if (folder && *folder)
        return folder;
    return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

static int open_nameless(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/farstack-XXXXXX", spool_folder());
    int fd = mkstemp(path);
    if (fd >= 0) {
        unlink(path);
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    }
    return fd;
}

static bool fill_spool(struct spool *spool, const char *path, struct error *error)
{
    if (spool->to < 0)
        spool->failure = errno;
    while (!spool->failure && !spool->is_done) {
        if (task_cancelled())
            return error_cancelled(error);
        pool_run(unpack_some, spool);
    }
    if (!spool->failure && ftruncate(spool->to, (off_t)spool->size) != 0)
        spool->failure = errno;
    if (spool->failure)
        return error_set(error, ERROR_BAD_FILE,
                         "cannot unpack %s into %s: %s; set TMPDIR to a folder with room", path,
                         spool_folder(), strerror(spool->failure));
    return spool->outcome != UNPACKED_NO_MEMORY || error_no_memory(error);
}

static bool unpack(struct core_file *file, const struct packing *packing, const char *path,
                   struct warnings *warnings, struct error *error)
{
    if (!packing->codec)
        return error_set(error, ERROR_BAD_FILE,
                         "%s is compressed with %s; unpack it first, with '%s -d' or "
                         "'coredumpctl dump'",
                         path, packing->name, packing->name);
    struct spool *spool = calloc(1, sizeof *spool);
    if (!spool || !(spool->unpacker = unpacker_new(packing->codec))) {
        free(spool);
        return error_no_memory(error);
    }
    spool->from = file->fd;
    file->fd = spool->to = open_nameless();
    bool filled = fill_spool(spool, path, error);
    file->size = spool->size;
    if (filled && file->size == 0)
        filled = error_set(error, ERROR_BAD_FILE,
                           "%s is compressed with %s, but nothing can be unpacked; copy it again",
                           path, packing->name);
    if (spool->outcome == UNPACKED_DAMAGE)
        warn(warnings, "badFile", "%s has damaged %s data, so what it holds may be wrong", path,
             packing->name);
    close(spool->from);
    unpacker_free(spool->unpacker);
    free(spool);
    return filled;
}

bool core_file_open(struct core_file *file, const char *path, struct warnings *warnings,
                    struct error *error)
{
    struct stat status;
    uint8_t start[8];
    ssize_t count;
    file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file->fd < 0 || fstat(file->fd, &status) != 0 ||
        (count = pread(file->fd, start, sizeof start, 0)) < 0)
        return error_set(error, ERROR_BAD_FILE, "cannot read %s: %s; check the file", path,
                         strerror(errno));
    file->size = (uint64_t)status.st_size;
    const struct packing *packing = packing_of((struct span){start, (size_t)count, 0});
    return !packing || unpack(file, packing, path, warnings, error);
}

void core_file_close(struct core_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}

static const struct core_block *block_at(struct core_file *file, uint64_t number)
{
    struct core_block *block = &file->blocks[number % CORE_BLOCK_COUNT];
    if (block->size == 0 || block->number != number) {
        ssize_t count =
            pread(file->fd, block->bytes, CORE_BLOCK_SIZE, (off_t)(number * CORE_BLOCK_SIZE));
        block->number = number;
        block->size = count > 0 ? (size_t)count : 0;
    }
    return block;
}

bool core_file_read(struct core_file *file, uint64_t offset, void *bytes, size_t size)
{
    if (offset > file->size || size > file->size - offset)
        return false;
    for (size_t done = 0; done < size;) {
        const struct core_block *block = block_at(file, (offset + done) / CORE_BLOCK_SIZE);
        size_t within = (offset + done) % CORE_BLOCK_SIZE;
        if (within >= block->size)
            return false;
        size_t count = block->size - within < size - done ? block->size - within : size - done;
        memcpy((uint8_t *)bytes + done, block->bytes + within, count);
        done += count;
    }
    return true;
}
