#include "unwind/elf/mapping.h"

#include "unwind/elf/failure.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { COPY_LIMIT = 1 << 20 };

/* The signal handler walks these with no lock, so they are reused and never freed. */
struct guard {
    struct guard *next;
    atomic_bool taken, tripped;
    _Atomic(uint8_t *) start;
    atomic_size_t size;
};

static _Atomic(struct guard *) guards;
static struct sigaction earlier_action;
static size_t page_size;

static bool patch_with_zeros(uintptr_t address)
{
    for (struct guard *guard = guards; guard; guard = guard->next) {
        uint8_t *start = guard->start;
        size_t size = guard->size, offset = address - (uintptr_t)start;
        if (!start || offset >= size || guard->start != start)
            continue;
        offset -= offset % page_size;
        guard->tripped = true;
        return mmap(start + offset, size - offset, PROT_READ,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
    }
    return false;
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    if (info->si_code != BUS_ADRERR || !patch_with_zeros((uintptr_t)info->si_addr)) {
        sigaction(number, &earlier_action, NULL);
        raise(number);
    }
    errno = saved_errno;
}

static void install_handler(void)
{
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &action, &earlier_action);
}

static struct guard *take_guard(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);

    for (struct guard *guard = guards; guard; guard = guard->next) {
        if (!atomic_exchange(&guard->taken, true))
            return guard;
    }
    struct guard *guard = calloc(1, sizeof *guard);
    if (!guard)
        return NULL;
    guard->taken = true;
    do
        guard->next = guards;
    while (!atomic_compare_exchange_weak(&guards, &(struct guard *){guard->next}, guard));
    return guard;
}

static bool map_file(struct mapping *mapping, int descriptor)
{
    mapping->guard = take_guard();
    if (!mapping->guard)
        return false;
    uint8_t *bytes =
        mmap(NULL, mapping->size + page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return false;
    mapping->bytes = bytes;
    mapping->guard->tripped = false;
    mapping->guard->size = mapping->size;
    mapping->guard->start = bytes;
    return mmap(bytes, mapping->size, PROT_READ, MAP_PRIVATE | MAP_FIXED, descriptor, 0) !=
           MAP_FAILED;
}

static bool copy_file(struct mapping *mapping, int descriptor)
{
    mapping->bytes = malloc(mapping->size + 1);
    if (!mapping->bytes)
        return false;
    size_t copied = 0;
    while (copied < mapping->size) {
        ssize_t count = read(descriptor, mapping->bytes + copied, mapping->size - copied);
        if (count > 0)
            copied += (size_t)count;
        else if (count == 0)
            break;
        else if (errno != EINTR)
            return false;
    }
    mapping->size = copied;
    mapping->bytes[copied] = 0;
    return true;
}

static bool fail_with_errno(struct image_error *error, const char *path)
{
    if (errno == ENOMEM)
        return fail_no_memory(error);
    char cause[128] = "";
    strerror_r(errno, cause, sizeof cause);
    return fail_image(error, errno == ENOENT || errno == ENOTDIR ? IMAGE_ABSENT : IMAGE_INVALID,
                      "cannot read %s: %s", path, cause);
}

static bool check_regular(const char *path, const struct stat *status, struct image_error *error)
{
    if (!S_ISREG(status->st_mode))
        return fail_image(error, IMAGE_INVALID, "%s is %s; give the path of an ELF file", path,
                          S_ISDIR(status->st_mode) ? "a directory" : "not a regular file");
    if ((uintmax_t)status->st_size > SIZE_MAX / 2)
        return fail_image(error, IMAGE_INVALID, "%s is too large for this host", path);
    return true;
}

bool mapping_stat(const char *path, struct stat *status, struct image_error *error)
{
    if (stat(path, status) != 0)
        return fail_with_errno(error, path);
    return check_regular(path, status, error);
}

static bool load(struct mapping *mapping, int descriptor, const char *path,
                 struct image_error *error)
{
    if (fstat(descriptor, &mapping->status) != 0)
        return fail_with_errno(error, path);
    if (!check_regular(path, &mapping->status, error))
        return false;
    mapping->size = (size_t)mapping->status.st_size;
    mapping->path = strdup(path);
    if (!mapping->path ||
        !(mapping->size <= COPY_LIMIT ? copy_file : map_file)(mapping, descriptor))
        return fail_with_errno(error, path);
    return true;
}

bool mapping_open(struct mapping *mapping, const char *path, struct image_error *error)
{
    *mapping = (struct mapping){0};
    /* Targets choose paths, and merely opening a device can act on it. */
    if (!mapping_stat(path, &mapping->status, error))
        return false;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0)
        return fail_with_errno(error, path);
    bool loaded = load(mapping, descriptor, path, error);
    close(descriptor);
    if (!loaded)
        mapping_close(mapping);
    return loaded;
}

void mapping_close(struct mapping *mapping)
{
    if (mapping->guard) {
        mapping->guard->start = NULL;
        if (mapping->bytes)
            munmap(mapping->bytes, mapping->size + page_size);
        mapping->guard->taken = false;
    } else {
        free(mapping->bytes);
    }
    free(mapping->path);
    *mapping = (struct mapping){0};
}

bool mapping_intact(const struct mapping *mapping)
{
    if (!mapping->guard)
        return true;
    if (mapping->guard->tripped)
        return false;
    /* A file that was deleted or replaced, as linkers do, keeps its bytes. */
    const struct stat *then = &mapping->status;
    struct stat now;
    if (stat(mapping->path, &now) != 0 || now.st_dev != then->st_dev || now.st_ino != then->st_ino)
        return true;
    return now.st_size == then->st_size && now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

void mapping_shed(const struct mapping *mapping)
{
    if (mapping->guard)
        madvise(mapping->bytes, mapping->size, MADV_DONTNEED);
}
