#include "server/held/transfer.h"

#include "unwind/array.h"

#include <linux/major.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { NONE = -1 };

/* What the first argument is a descriptor of. A signal does not cut a regular file's calls short.
 */
enum { PIPE = 1, STREAM = 2, DEVICE = 4, ENDLESS_DEVICE = 8, NO_DESCRIPTOR = 0 };

static const struct transfer_kind {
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

static const struct transfer_kind *kind_of(const struct tracee_stop *entry)
{
    for (const struct transfer_kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        if (kind->call == entry->call)
            return kind;
    }
    return NULL;
}

/* /dev/zero, /dev/random and /dev/urandom. */
static bool is_endless(dev_t device)
{
    return device == makedev(MEM_MAJOR, 5) || device == makedev(MEM_MAJOR, 8) ||
           device == makedev(MEM_MAJOR, 9);
}

static unsigned file_of(pid_t thread, uint64_t fd)
{
    char path[64], protocol[32] = "";
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", thread, (int)fd);
    if (stat(path, &status) != 0)
        return 0;
    if (S_ISCHR(status.st_mode))
        return is_endless(status.st_rdev) ? DEVICE | ENDLESS_DEVICE : DEVICE;
    if (!S_ISSOCK(status.st_mode))
        return S_ISFIFO(status.st_mode) ? PIPE : 0;
    getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    return strstr(protocol, "TCP") || strstr(protocol, "STREAM") ? STREAM : 0;
}

static off_t vector_address(const struct transfer *transfer)
{
    return (off_t)(transfer->kind->form == VECTOR ? transfer->entry.values[transfer->kind->buffer]
                                                  : (uintptr_t)transfer->message.msg_iov);
}

static bool read_vector(struct transfer *transfer, int memory)
{
    const struct transfer_kind *kind = transfer->kind;
    const uint64_t *arguments = transfer->entry.values;
    struct msghdr *message = &transfer->message;
    if (kind->form == VECTOR)
        message->msg_iovlen = arguments[kind->count];
    else if (pread(memory, message, sizeof *message, (off_t)arguments[kind->buffer]) !=
             sizeof *message)
        return false;
    size_t size = message->msg_iovlen * sizeof *transfer->parts;
    if (message->msg_iovlen > TRANSFER_PART_LIMIT ||
        pread(memory, transfer->parts, size, vector_address(transfer)) != (ssize_t)size)
        return false;
    for (size_t i = 0; i < message->msg_iovlen; i++)
        transfer->size += transfer->parts[i].iov_len;
    return true;
}

bool transfer_read(struct transfer *transfer, pid_t thread, int memory,
                   const struct tracee_stop *entry)
{
    const struct transfer_kind *kind = kind_of(entry);
    if (!kind || (kind->files && !(kind->files & file_of(thread, entry->values[0]))) ||
        (kind->flags != NONE &&
         (entry->values[kind->flags] & (MSG_WAITALL | MSG_PEEK | MSG_OOB)) != MSG_WAITALL))
        return false;
    transfer->kind = kind;
    transfer->entry = *entry;
    transfer->size = kind->form == FLAT ? entry->values[kind->count] : 0;
    return kind->form == FLAT || read_vector(transfer, memory);
}

struct tracee_stop transfer_rest(const struct transfer *transfer, uint64_t done)
{
    const struct transfer_kind *kind = transfer->kind;
    struct tracee_stop rest = transfer->entry;
    if (kind->form == FLAT)
        rest.values[kind->count] -= done;
    if (kind->form == FLAT && kind->buffer != NONE)
        rest.values[kind->buffer] += done;
    return rest;
}

void transfer_write_vector(const struct transfer *transfer, int memory, uint64_t done)
{
    struct msghdr message = transfer->message;
    struct iovec parts[TRANSFER_PART_LIMIT];
    if (transfer->kind->form == FLAT)
        return;
    if (done > 0)
        message.msg_controllen = 0; /* that went with the first bytes */
    for (size_t i = 0; i < message.msg_iovlen; i++) {
        struct iovec part = transfer->parts[i];
        size_t skipped = part.iov_len < done ? part.iov_len : (size_t)done;
        parts[i] = (struct iovec){(char *)part.iov_base + skipped, part.iov_len - skipped};
        done -= skipped;
    }
    (void)!pwrite(memory, parts, message.msg_iovlen * sizeof *parts, vector_address(transfer));
    if (transfer->kind->form == MESSAGE)
        (void)!pwrite(memory, &message, sizeof message,
                      (off_t)transfer->entry.values[transfer->kind->buffer]);
}
