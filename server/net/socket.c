#include "server/net/socket.h"

#include "server/loop/task.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { RETRY_MS = 10, LOCK_ATTEMPTS = 50, CONNECT_ATTEMPTS = 500 };

struct place {
    struct sockaddr_un address;
    char directory[sizeof(struct sockaddr_un)];
    bool is_default;
    const char *option; /* by which the user chooses another */
};

static const char *absolute_path_in(const char *variable)
{
    const char *path = getenv(variable);
    return path && path[0] == '/' ? path : NULL;
}

static int print_default_path(char *path, size_t size)
{
    const char *runtime = absolute_path_in("XDG_RUNTIME_DIR");
    if (runtime)
        return snprintf(path, size, "%s/farstack/rpc.sock", runtime);
    const char *temporary = absolute_path_in("TMPDIR");
    return snprintf(path, size, "%s/farstack-%lu/rpc.sock", temporary ? temporary : "/tmp",
                    (unsigned long)geteuid());
}

static bool locate(struct place *place, const char *path, const char *option, struct error *error)
{
    *place = (struct place){.address.sun_family = AF_UNIX, .is_default = !path, .option = option};
    char *name = place->address.sun_path;
    size_t room = sizeof place->address.sun_path;
    int length = path ? snprintf(name, room, "%s", path) : print_default_path(name, room);
    if (length <= 0)
        return error_set(error, ERROR_INVALID_PARAMS, "the socket's path is empty; give one");
    if ((size_t)length >= room)
        return error_set(error, ERROR_INVALID_PARAMS,
                         "the socket's path %s... is longer than %zu bytes; give a shorter one "
                         "with %s",
                         name, room - 1, option);
    char scratch[sizeof place->address.sun_path];
    snprintf(place->directory, sizeof place->directory, "%s", dirname(memcpy(scratch, name, room)));
    return true;
}

/* Whether another user could put a socket of theirs in the place of ours. */
static bool lets_others_replace(const struct stat *directory)
{
    if (directory->st_mode & S_ISVTX)
        return false;
    /* Where each user has a group of their own, directories are commonly writable by it. */
    return (directory->st_mode & S_IWOTH) ||
           ((directory->st_mode & S_IWGRP) && directory->st_gid != getegid());
}

/* The default directory is ours alone. One that the user chose may be shared, as /tmp is. */
static bool check_directory(const struct place *place, struct error *error)
{
    const char *path = place->directory;
    struct stat status;
    if ((place->is_default ? lstat(path, &status) : stat(path, &status)) != 0)
        return error_set(error, ERROR_CONNECT_FAILED,
                         "cannot use the socket's directory %s: %s; create it, or choose another "
                         "with %s",
                         path, strerror(errno), place->option);
    const char *flaw = NULL;
    if (!S_ISDIR(status.st_mode))
        flaw = S_ISLNK(status.st_mode) ? "is a symbolic link" : "is not a directory";
    else if (status.st_uid != geteuid() && (place->is_default || status.st_uid != 0))
        flaw = "belongs to another user";
    else if (place->is_default ? (status.st_mode & 077) != 0 : lets_others_replace(&status))
        flaw = "is open to other users";
    return !flaw || error_set(error, ERROR_UNAUTHORIZED,
                              "the socket's directory %s %s; make it a directory of your own with "
                              "mode 700, or choose another with %s",
                              path, flaw, place->option);
}

static bool check_own_socket(const struct place *place, const struct stat *status,
                             struct error *error)
{
    const char *path = place->address.sun_path;
    if (!S_ISSOCK(status->st_mode))
        return error_set(error, ERROR_CONNECT_FAILED,
                         "%s is not a socket; choose another path with %s", path, place->option);
    if (status->st_uid != geteuid())
        return error_set(error, ERROR_UNAUTHORIZED,
                         "the socket %s belongs to another user; choose another path with %s", path,
                         place->option);
    return true;
}

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* Gives -1, and keeps errno. */
static int abandon(int fd)
{
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

static int try_connect(const struct sockaddr_un *address)
{
    int fd = new_socket();
    if (fd >= 0 && connect(fd, (const struct sockaddr *)address, sizeof *address) != 0)
        return abandon(fd);
    return fd;
}

static bool cannot_listen(const struct place *place, struct error *error)
{
    return error_set(error, ERROR_CONNECT_FAILED,
                     "cannot listen on %s: %s; choose another path with %s",
                     place->address.sun_path, strerror(errno), place->option);
}

static bool remove_stale_socket(const struct place *place, struct error *error)
{
    const char *path = place->address.sun_path;
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    if (!check_own_socket(place, &status, error))
        return false;
    int fd = try_connect(&place->address);
    if (fd < 0 && errno == ECONNREFUSED)
        return unlink(path) == 0 || cannot_listen(place, error);
    if (fd < 0 && errno != EAGAIN)
        return cannot_listen(place, error);
    if (fd >= 0)
        close(fd);
    return error_set(error, ERROR_BUSY,
                     "a server is already listening on %s; use it, stop it, or choose another "
                     "path with %s",
                     path, place->option);
}

static bool bind_and_listen(struct listener *listener, const struct place *place,
                            struct error *error)
{
    const char *path = listener->address.sun_path;
    int fd = new_socket();
    if (fd < 0)
        return cannot_listen(place, error);
    mode_t mask = umask(0177);
    bool bound = bind(fd, (struct sockaddr *)&listener->address, sizeof listener->address) == 0;
    umask(mask);
    struct stat status;
    if (!bound || listen(fd, SOMAXCONN) != 0 || lstat(path, &status) != 0) {
        abandon(fd);
        return cannot_listen(place, error);
    }
    listener->fd = fd;
    listener->device = status.st_dev;
    listener->inode = status.st_ino;
    return true;
}

/* Of two servers that start together, each could take the other's socket for a stale one. Anyone
 * can hold the lock on a shared directory, so we go on without it if it does not come soon. */
static int lock_directory(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int attempt = 0; fd >= 0 && attempt < LOCK_ATTEMPTS; attempt++) {
        if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            break;
        poll(NULL, 0, RETRY_MS);
    }
    return fd;
}

static bool prepare(struct place *place, const char *path, const char *option, struct error *error)
{
    if (!locate(place, path, option, error))
        return false;
    if (place->is_default && mkdir(place->directory, 0700) != 0 && errno != EEXIST)
        return cannot_listen(place, error);
    return check_directory(place, error);
}

bool listener_check(const char *path, const char *option, struct error *error)
{
    struct place place;
    struct stat status;
    return prepare(&place, path, option, error) &&
           (lstat(place.address.sun_path, &status) != 0 ||
            check_own_socket(&place, &status, error)) &&
           (access(place.directory, W_OK) == 0 || cannot_listen(&place, error));
}

bool listener_open(struct listener *listener, const char *path, const char *option,
                   struct error *error)
{
    struct place place;
    if (!prepare(&place, path, option, error))
        return false;
    listener->address = place.address;
    int lock = lock_directory(place.directory);
    bool listening = remove_stale_socket(&place, error) && bind_and_listen(listener, &place, error);
    if (lock >= 0)
        close(lock);
    return listening;
}

int socket_accept(int listening_fd)
{
    int fd = accept(listening_fd, NULL, NULL);
    if (fd >= 0 && (fcntl(fd, F_SETFL, O_NONBLOCK) != 0 || fcntl(fd, F_SETFD, FD_CLOEXEC) != 0))
        return abandon(fd);
    return fd;
}

void listener_close(struct listener *listener)
{
    const char *path = listener->address.sun_path;
    struct stat status;
    if (lstat(path, &status) == 0 && status.st_dev == listener->device &&
        status.st_ino == listener->inode)
        unlink(path);
    close(listener->fd);
}

static bool no_server(const char *path, struct error *error)
{
    return error_set(error, ERROR_CONNECT_FAILED,
                     "cannot reach a server at %s: %s; start one with 'farstack serve', name "
                     "its socket with --socket, or await it with 'farstack call --wait SECONDS'",
                     path, strerror(errno));
}

static bool check_server(const struct place *place, struct error *error)
{
    const char *path = place->address.sun_path;
    struct stat status;
    if (stat(path, &status) != 0)
        return no_server(path, error);
    if (!check_directory(place, error) || !check_own_socket(place, &status, error))
        return false;
    return (status.st_mode & 077) == 0 ||
           error_set(error, ERROR_UNAUTHORIZED,
                     "the socket %s is open to other users; give it mode 600", path);
}

int socket_connect(const char *path, struct error *error)
{
    struct place place;
    if (!locate(&place, path, "--socket", error) || !check_server(&place, error))
        return -1;
    for (int attempt = 1;; attempt++) {
        int fd = try_connect(&place.address);
        if (fd >= 0)
            return fd;
        /* A full backlog is the one failure that passes. */
        if (errno != EAGAIN || attempt == CONNECT_ATTEMPTS) {
            no_server(place.address.sun_path, error);
            return -1;
        }
        if (task_sleep(RETRY_MS / 1e3) == WAKE_CANCELLED) {
            error_cancelled(error);
            return -1;
        }
    }
}
