#define _GNU_SOURCE /* NOLINT: for fopencookie() */

#include "server/cli/output.h"

#include "server/base/log.h"
#include "server/base/path.h"
#include "server/base/warnings.h"
#include "server/cli/json_printer.h"
#include "server/cli/signals.h"
#include "server/cli/text.h"
#include "server/stacks/result.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NEW_FILE_MODE = 0666, BUFFER_SIZE = 64 << 10 };

/* An output that is being written. A file is opened at the first write. */
struct sink {
    const struct output *output;
    int fd;                   /* -1 until then */
    char neighbour[PATH_MAX]; /* the file that is to take its place, or "" */
    int cause;                /* the first errno, after which nothing more is written */
};

static bool fail(const struct output *output, int cause, struct error *error)
{
    if (cause == EPIPE || cause == EINTR)
        return error_cancelled(error);
    if (cause == ENOMEM)
        return error_no_memory(error);
    if (!output->path)
        return error_set(error, ERROR_BAD_FILE, "cannot write the result: %s", strerror(cause));
    return error_set(error, ERROR_BAD_FILE, "cannot write %s: %s; give %s another file",
                     output->path, strerror(cause), output->is_snapshot ? "--save" : "-o");
}

/* Creates a file in the folder of `path`, and gives its descriptor or -1. */
static int create_neighbour(const char *path, char name[PATH_MAX])
{
    int folder_length = (int)(path_base_name(path) - path);
    if (snprintf(name, PATH_MAX, "%.*s.farstack-XXXXXX", folder_length, path) < PATH_MAX)
        return mkstemp(name);
    errno = ENAMETOOLONG;
    return -1;
}

struct output output_of(const struct options *options, int usual_fd)
{
    if (options->output && strcmp(options->output, "-") == 0)
        return (struct output){.fd = STDOUT_FILENO};
    return (struct output){.path = options->output, .fd = usual_fd};
}

/* No result of ours is one, so it is an operand, or a file that was meant as one. */
static bool is_elf(const char *path, bool may_be_core)
{
    uint8_t header[EI_NIDENT + sizeof(Elf64_Half)] = {0};
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool matches = read(fd, header, sizeof header) > 0 && memcmp(header, ELFMAG, SELFMAG) == 0;
    close(fd);
    uint64_t type = bytes_to_uint(header + EI_NIDENT, 2, header[EI_DATA] == ELFDATA2MSB);
    return matches && !(may_be_core && type == ET_CORE);
}

bool output_check(const struct output *output, struct error *error)
{
    struct stat status;
    if (!output->path)
        return true;
    if (stat(output->path, &status) == 0) {
        if (S_ISDIR(status.st_mode))
            return fail(output, EISDIR, error);
        if (S_ISREG(status.st_mode) && is_elf(output->path, output->is_snapshot))
            return error_set(
                error, ERROR_BAD_FILE,
                "%s is an ELF file, and the result would destroy it; write to another file",
                output->path);
        return access(output->path, W_OK) == 0 || fail(output, errno, error);
    }
    char name[PATH_MAX];
    int fd = errno == ENOENT ? create_neighbour(output->path, name) : -1;
    if (fd < 0)
        return fail(output, errno, error);
    close(fd);
    unlink(name);
    return true;
}

/* Gives 0 or an errno. */
static int write_all(int fd, const char *bytes, size_t size)
{
    while (size > 0) {
        if (signals_interrupted())
            return EINTR;
        ssize_t written = write(fd, bytes, size);
        if (written >= 0) {
            bytes += written;
            size -= (size_t)written;
        } else if (errno != EINTR && errno != EAGAIN) { /* a guest may have made it non-blocking */
            return errno;
        } else if (!signals_interrupted() && !log_await_room_in(fd)) {
            return EINTR;
        }
    }
    return 0;
}

static mode_t default_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return NEW_FILE_MODE & ~mask;
}

/* A plain file is replaced in one step. Devices, pipes, links such as /dev/stdout, and files in a
 * folder that is closed to us are written in place. */
static int open_file(const char *path, char neighbour[PATH_MAX])
{
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    int fd = !exists || S_ISREG(status.st_mode) ? create_neighbour(path, neighbour) : -1;
    if (fd >= 0) {
        fchmod(fd, exists ? status.st_mode & 0777 : default_mode());
        return fd;
    }
    *neighbour = '\0';
    return open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY | O_CLOEXEC, NEW_FILE_MODE);
}

/* Only a device or a pipe is written in place. A neighbour has mode 600 from the start. */
static int open_snapshot(const char *path, char neighbour[PATH_MAX])
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    int fd = create_neighbour(path, neighbour);
    if (fd < 0)
        *neighbour = '\0';
    return fd;
}

static ssize_t sink_write(void *cookie, const char *bytes, size_t size)
{
    struct sink *sink = cookie;
    const struct output *output = sink->output;
    if (sink->cause)
        return 0;
    if (sink->fd < 0 && output->is_snapshot)
        sink->fd = open_snapshot(output->path, sink->neighbour);
    else if (sink->fd < 0)
        sink->fd = output->path ? open_file(output->path, sink->neighbour) : output->fd;
    sink->cause = sink->fd < 0 ? errno : write_all(sink->fd, bytes, size);
    return sink->cause ? 0 : (ssize_t)size;
}

static bool sink_close(struct sink *sink, struct error *error)
{
    const char *path = sink->output->path;
    if (path && sink->fd >= 0 && close(sink->fd) != 0 && !sink->cause)
        sink->cause = errno;
    if (path && *sink->neighbour) {
        if (!sink->cause && rename(sink->neighbour, path) != 0)
            sink->cause = errno;
        if (sink->cause)
            unlink(sink->neighbour);
    }
    return !sink->cause || fail(sink->output, sink->cause, error);
}

bool output_write(const struct output *output, const char *bytes, size_t size, struct error *error)
{
    struct sink sink = {.output = output, .fd = -1};
    sink_write(&sink, bytes, size);
    return sink_close(&sink, error);
}

static bool is_terminal(const struct output *output)
{
    return !output->path && isatty(output->fd);
}

/* `print` gives false when out of memory. */
static bool output_stream(const struct output *output,
                          bool (*print)(FILE *stream, const struct output *output,
                                        const void *subject),
                          const void *subject, struct error *error)
{
    struct sink sink = {.output = output, .fd = -1};
    char *buffer = malloc(BUFFER_SIZE);
    FILE *stream =
        buffer ? fopencookie(&sink, "w", (cookie_io_functions_t){.write = sink_write}) : NULL;
    bool complete = stream && setvbuf(stream, buffer, _IOFBF, BUFFER_SIZE) == 0 &&
                    print(stream, output, subject);
    if (!complete && !sink.cause)
        sink.cause = ENOMEM;
    if (stream)
        fclose(stream);
    free(buffer);
    return sink_close(&sink, error);
}

static bool print_json(FILE *stream, const struct output *output, const void *value)
{
    return json_print(stream, value, is_terminal(output));
}

bool output_json(const struct output *output, const json_t *value, struct error *error)
{
    return output_stream(output, print_json, value, error);
}

static bool wants_colour(const struct output *output)
{
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return is_terminal(output) && !(refusal && *refusal) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

struct text_subject {
    const struct backtrace *backtrace;
    const struct options *options;
};

static bool print_text(FILE *stream, const struct output *output, const void *subject)
{
    const struct backtrace *backtrace = ((const struct text_subject *)subject)->backtrace;
    const struct options *options = ((const struct text_subject *)subject)->options;
    char folder[PATH_MAX];
    struct text_options style = {
        .colour = wants_colour(output),
        .fold = !options->no_fold,
        .thread_chosen = options->thread.given,
        .folder = getcwd(folder, sizeof folder),
        .programs = options->operands.words,
    };
    return backtrace_print_text(stream, backtrace, &style);
}

bool output_backtrace(const struct output *output, const struct backtrace *backtrace,
                      const struct options *options, struct error *error)
{
    if (options->json) {
        json_t *result = backtrace_to_json(backtrace);
        bool written = result ? output_json(output, result, error) : error_no_memory(error);
        json_decref(result);
        return written;
    }
    bool written =
        output_stream(output, print_text, &(struct text_subject){backtrace, options}, error);
    warnings_print(&backtrace->warnings);
    return written;
}
