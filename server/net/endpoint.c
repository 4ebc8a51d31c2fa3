#include "server/net/endpoint.h"

#include "server/base/path.h"
#include "server/loop/pool.h"
#include "server/loop/task.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static const double CONNECT_SECONDS = 5;
static const double FIRST_PAUSE = 0.0005, LONGEST_PAUSE = 0.02;

static bool skip_prefix(const char **text, const char *prefix)
{
    size_t size = strlen(prefix);
    if (strncmp(*text, prefix, size) != 0)
        return false;
    *text += size;
    return true;
}

static bool set_place(struct endpoint *endpoint, const char *text, size_t size)
{
    if (size >= sizeof endpoint->place)
        return false;
    memcpy(endpoint->place, text, size);
    endpoint->place[size] = '\0';
    return true;
}

static bool parse_host_and_port(const char *text, struct endpoint *endpoint)
{
    const char *colon = strrchr(text, ':');
    if (!colon || colon[1] < '0' || colon[1] > '9')
        return false;
    char *end;
    unsigned long port = strtoul(colon + 1, &end, 10);
    if (*end || port == 0 || port > 65535)
        return false;
    endpoint->kind = ENDPOINT_TCP;
    endpoint->port = (unsigned)port;
    size_t size = (size_t)(colon - text);
    if (size > 2 && text[0] == '[' && colon[-1] == ']')
        return set_place(endpoint, text + 1, size - 2);
    return strcspn(text, ":[]") == size && set_place(endpoint, text, size);
}

static bool parse(const char *text, struct endpoint *endpoint)
{
    if (skip_prefix(&text, "tcp:"))
        return parse_host_and_port(text, endpoint);
    if (!skip_prefix(&text, "unix:") && strchr(text, ':') && !strchr(text, '/'))
        return parse_host_and_port(text, endpoint);
    endpoint->kind = ENDPOINT_PATH;
    return *text && set_place(endpoint, text, strlen(text));
}

bool endpoint_is_file(const struct endpoint *endpoint)
{
    struct stat status;
    return endpoint->kind == ENDPOINT_PATH && stat(endpoint->place, &status) == 0 &&
           S_ISREG(status.st_mode);
}

/* A core's name may hold the time of day. */
static bool parse_file(const char *text, struct endpoint *endpoint)
{
    *endpoint = (struct endpoint){.kind = ENDPOINT_PATH};
    return set_place(endpoint, text, strlen(text)) && endpoint_is_file(endpoint);
}

bool endpoint_parse(const char *text, struct endpoint *endpoint, struct error *error)
{
    *endpoint = (struct endpoint){0};
    return parse(text, endpoint) || parse_file(text, endpoint) ||
           error_set(error, ERROR_INVALID_PARAMS,
                     "'%s' is not an endpoint; give HOST:PORT, :PORT, [::1]:PORT or a path", text);
}

static const char *plain_host(const struct endpoint *endpoint)
{
    const char *host = endpoint->place;
    return strcmp(host, "localhost") == 0 || strcmp(host, "127.0.0.1") == 0 ? "" : host;
}

bool endpoint_equal(const struct endpoint *one, const struct endpoint *other)
{
    return one->kind == other->kind && one->port == other->port &&
           strcmp(plain_host(one), plain_host(other)) == 0;
}

void endpoint_real_path(const struct endpoint *endpoint, char path[PATH_MAX])
{
    if (endpoint->kind == ENDPOINT_PATH && realpath(endpoint->place, path))
        return;
    /* A stub may remove its socket once it has a client. */
    const char *name = path_base_name(endpoint->place);
    char folder[ENDPOINT_PLACE_SIZE + 1], real[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - endpoint->place), endpoint->place);
    if (endpoint->kind != ENDPOINT_PATH || !realpath(folder, real) ||
        snprintf(path, PATH_MAX, "%s/%s", real[1] ? real : "", name) >= PATH_MAX)
        *path = '\0';
}

static int await_connection(int fd)
{
    enum wake wake = task_wait_writable(fd, CONNECT_SECONDS);
    if (wake != WAKE_READY)
        return wake == WAKE_TIMEOUT ? ETIMEDOUT : ECANCELED;
    int failure = 0;
    socklen_t size = sizeof failure;
    return getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &size) == 0 ? failure : errno;
}

/* These give a descriptor, or an errno value negated. */

static int connect_to(const struct sockaddr *address, socklen_t size)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    int failure = connect(fd, address, size) == 0 ? 0 : errno;
    if (failure == EINPROGRESS)
        failure = await_connection(fd);
    if (failure) {
        close(fd);
        return -failure;
    }
    /* Otherwise each request that follows an ack waits 40 ms. */
    if (address->sa_family != AF_UNIX)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd;
}

static int connect_to_path(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct stat status;
    if (stat(path, &status) != 0)
        return -errno;
    if (!S_ISSOCK(status.st_mode))
        return -ENOTSOCK;
    if (strlen(path) >= sizeof address.sun_path)
        return -ENAMETOOLONG;
    memcpy(address.sun_path, path, strlen(path));
    return connect_to((struct sockaddr *)&address, sizeof address);
}

/* The first address's failure is the one to tell: IPv6 is often just not set up. */
static int connect_to_any(const struct addrinfo *addresses)
{
    int first = 0;
    for (const struct addrinfo *each = addresses; each; each = each->ai_next) {
        int fd = connect_to(each->ai_addr, each->ai_addrlen);
        if (fd >= 0 || fd == -ECANCELED)
            return fd;
        if (!first || fd == -ECONNREFUSED)
            first = fd;
    }
    return first ? first : -EHOSTUNREACH;
}

struct look_up {
    const char *host;
    char port[8];
    int flags;
    int status;
    struct addrinfo *addresses;
};

static void look_up(void *argument)
{
    struct look_up *job = argument;
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = job->flags | AI_NUMERICSERV};
    job->status = getaddrinfo(job->host, job->port, &hints, &job->addresses);
}

static struct addrinfo *resolve(const struct endpoint *endpoint, struct error *error)
{
    bool loopback = !*endpoint->place || strcmp(endpoint->place, "localhost") == 0;
    struct look_up job = {.host = loopback ? NULL : endpoint->place, .flags = AI_NUMERICHOST};
    snprintf(job.port, sizeof job.port, "%u", endpoint->port);
    look_up(&job);
    if (job.status == EAI_NONAME) {
        job.flags = 0;
        pool_run(look_up, &job);
    }
    if (job.status == 0)
        return job.addresses;
    error_set(error, ERROR_CONNECT_FAILED, "cannot find the host %s: %s; check its name",
              endpoint->place, gai_strerror(job.status));
    return NULL;
}

static bool is_not_there_yet(int failure)
{
    return failure == ECONNREFUSED || failure == ENOENT;
}

static void explain(int failure, const char *text, struct error *error)
{
    const char *remedy = "check the endpoint";
    if (is_not_there_yet(failure))
        remedy =
            failure == ENOENT
                ? "check the path of a core, or start the stub first, such as QEMU with -g or -gdb"
                : "start the stub first, such as QEMU with -g or -gdb, or gdbserver";
    else if (failure == EAGAIN)
        remedy = "the stub may be busy with another debugger";
    if (failure == ECANCELED)
        error_cancelled(error);
    else if (failure == ENOTSOCK)
        error_set(error, ERROR_CONNECT_FAILED,
                  "%s is not a socket, a serial port or a plain file; check the endpoint", text);
    else
        error_set(error, ERROR_CONNECT_FAILED, "cannot connect to %s: %s; %s", text,
                  strerror(failure), remedy);
}

int endpoint_connect(const struct endpoint *endpoint, const char *text, double patience,
                     struct error *error)
{
    struct addrinfo *addresses = NULL;
    if (endpoint->kind == ENDPOINT_TCP && !(addresses = resolve(endpoint, error)))
        return -1;
    double start = task_now();
    int fd;
    for (;;) {
        fd = addresses ? connect_to_any(addresses) : connect_to_path(endpoint->place);
        double waited = task_now() - start;
        if (fd >= 0 || !is_not_there_yet(-fd) || waited >= patience)
            break;
        if (task_sleep(fmin(FIRST_PAUSE + waited / 16, LONGEST_PAUSE)) == WAKE_CANCELLED) {
            fd = -ECANCELED;
            break;
        }
    }
    if (addresses)
        freeaddrinfo(addresses);
    if (fd < 0)
        explain(-fd, text, error);
    return fd < 0 ? -1 : fd;
}
