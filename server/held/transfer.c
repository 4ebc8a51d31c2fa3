#include "server/held/transfer.h"

#include "unwind/array.h"

#include <linux/major.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { NONE = -1, VECTOR_LIMIT = 1024 };

/* What the first argument is a descriptor of. A signal does not cut a regular file's calls short.
 */
enum { PIPE = 1, STREAM = 2, DEVICE = 4, ENDLESS_DEVICE = 8, NO_DESCRIPTOR = 0 };

static const struct kind {
    uint64_t call;
    unsigned files;
    enum { FLAT, VECTOR, MESSAGE } form;
    int buffer, count; /* arguments */
    int flags;         /* the argument that must hold MSG_WAITALL */
} kinds[] = {
    {SYS_write, PIPE | STREAM | DEVICE, FLAT, 1, 2, NONE},
    {SYS_writev, PIPE | STREAM | DEVICE, VECTOR, 1, 2, NONE},
    {SYS_sendto, STREAM, FLAT, 1, 2, NONE},
    {SYS_sendmsg, STREAM, MESSAGE, 1, NONE, NONE},
    {SYS_sendfile, STREAM, FLAT, NONE, 3, NONE},
    {SYS_read, ENDLESS_DEVICE, FLAT, 1, 2, NONE},
    {SYS_readv, ENDLESS_DEVICE, VECTOR, 1, 2, NONE},
    {SYS_recvfrom, STREAM, FLAT, 1, 2, 3},
    {SYS_getrandom, NO_DESCRIPTOR, FLAT, 0, 1, NONE},
};

struct vector {
    struct msghdr header; /* only its vector, unless it is a MESSAGE */
    struct iovec parts[VECTOR_LIMIT];
};

static const struct kind *kind_of(const struct tracee_stop *entry)
{
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        if (kind->call == entry->call)
            return kind;
    }
    return NULL;
}

static unsigned file_of(pid_t thread, uint64_t fd)
{
    char path[64], protocol[32] = "";
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", thread, (int)fd);
    if (stat(path, &status) != 0)
        return 0;
    if (S_ISCHR(status.st_mode))
        return major(status.st_rdev) == MEM_MAJOR ? DEVICE | ENDLESS_DEVICE : DEVICE;
    if (!S_ISSOCK(status.st_mode))
        return S_ISFIFO(status.st_mode) ? PIPE : 0;
    getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    return strstr(protocol, "TCP") || strstr(protocol, "STREAM") ? STREAM : 0;
}

static bool read_vector(int memory, const struct kind *kind, const struct tracee_stop *entry,
                        struct vector *vector, off_t *address)
{
    struct msghdr *header = &vector->header;
    *address = (off_t)entry->values[kind->buffer];
    if (kind->form == VECTOR)
        header->msg_iovlen = entry->values[kind->count];
    else if (pread(memory, header, sizeof *header, *address) == sizeof *header)
        *address = (off_t)(uintptr_t)header->msg_iov;
    else
        return false;
    size_t size = header->msg_iovlen * sizeof *vector->parts;
    return header->msg_iovlen <= VECTOR_LIMIT &&
           pread(memory, vector->parts, size, *address) == (ssize_t)size;
}

uint64_t transfer_size(pid_t thread, int memory, const struct tracee_stop *entry)
{
    const struct kind *kind = kind_of(entry);
    if (!kind || (kind->files && !(kind->files & file_of(thread, entry->values[0]))) ||
        (kind->flags != NONE &&
         (entry->values[kind->flags] & (MSG_WAITALL | MSG_PEEK | MSG_OOB)) != MSG_WAITALL))
        return 0;
    if (kind->form == FLAT)
        return entry->values[kind->count];
    struct vector vector;
    off_t address;
    uint64_t size = 0;
    if (!read_vector(memory, kind, entry, &vector, &address))
        return 0;
    for (size_t i = 0; i < vector.header.msg_iovlen; i++)
        size += vector.parts[i].iov_len;
    return size;
}

void transfer_move_arguments(struct tracee_stop *entry, uint64_t done)
{
    const struct kind *kind = kind_of(entry);
    if (kind->form != FLAT)
        return;
    entry->values[kind->count] -= done;
    if (kind->buffer != NONE)
        entry->values[kind->buffer] += done;
}

void transfer_trim_vector(int memory, const struct tracee_stop *entry, uint64_t left)
{
    const struct kind *kind = kind_of(entry);
    struct vector vector;
    off_t address;
    if (kind->form == FLAT || !read_vector(memory, kind, entry, &vector, &address))
        return;
    for (struct iovec *part = vector.parts + vector.header.msg_iovlen; part-- > vector.parts;) {
        size_t kept = part->iov_len < left ? part->iov_len : (size_t)left;
        *part = (struct iovec){(char *)part->iov_base + (part->iov_len - kept), kept};
        left -= kept;
    }
    (void)!pwrite(memory, vector.parts, vector.header.msg_iovlen * sizeof *vector.parts, address);
    if (kind->form == MESSAGE) {
        vector.header.msg_controllen = 0; /* that went with the first bytes */
        (void)!pwrite(memory, &vector.header, sizeof vector.header,
                      (off_t)entry->values[kind->buffer]);
    }
}
