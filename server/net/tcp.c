#include "server/net/tcp.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Gives the port, or NULL. */
static const char *split(const char *place, char host[NI_MAXHOST])
{
    const char *colon = strrchr(place, ':'), *port = colon ? colon + 1 : place;
    size_t size = colon ? (size_t)(colon - place) : 0, digits = strspn(port, "0123456789");
    bool bracketed = size > 2 && place[0] == '[' && place[size - 1] == ']';
    if (digits == 0 || port[digits] || strtoul(port, NULL, 10) > 65535 || size >= NI_MAXHOST ||
        (!bracketed && strcspn(place, ":[]") < size))
        return NULL;
    snprintf(host, NI_MAXHOST, "%.*s", (int)(bracketed ? size - 2 : size), place + bracketed);
    if (!*host || strcmp(host, "localhost") == 0)
        snprintf(host, NI_MAXHOST, "127.0.0.1");
    return port;
}

static bool turn_on(int fd, int level, int option)
{
    return setsockopt(fd, level, option, &(int){1}, sizeof(int)) == 0;
}

static bool name_address(int fd, char bound[TCP_ADDRESS_SIZE])
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    char host[64], port[8];
    if (getsockname(fd, (struct sockaddr *)&address, &size) != 0 ||
        getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return false;
    snprintf(bound, TCP_ADDRESS_SIZE, address.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host,
             port);
    return true;
}

/* Gives a descriptor, or an errno value negated. Clients inherit its options. */
static int listen_at(const struct addrinfo *address, char bound[TCP_ADDRESS_SIZE])
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    if (turn_on(fd, SOL_SOCKET, SO_REUSEADDR) && turn_on(fd, SOL_SOCKET, SO_KEEPALIVE) &&
        turn_on(fd, IPPROTO_TCP, TCP_NODELAY) &&
        bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0 &&
        name_address(fd, bound))
        return fd;
    int failure = errno;
    close(fd);
    return -failure;
}

int tcp_listen(const char *place, const char *option, char bound[TCP_ADDRESS_SIZE],
               struct error *error)
{
    char host[NI_MAXHOST];
    const char *port = split(place, host);
    if (!port) {
        error_set(error, ERROR_INVALID_PARAMS, "%s needs PORT, HOST:PORT or [::1]:PORT, not '%s'",
                  option, place);
        return -1;
    }
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *addresses;
    int status = getaddrinfo(host, port, &hints, &addresses);
    if (status != 0) {
        error_set(error, ERROR_CONNECT_FAILED, "cannot find the host %s: %s; check its name", host,
                  gai_strerror(status));
        return -1;
    }
    int fd = -EADDRNOTAVAIL;
    for (const struct addrinfo *each = addresses; each && fd < 0; each = each->ai_next)
        fd = listen_at(each, bound);
    freeaddrinfo(addresses);
    if (fd >= 0)
        return fd;
    error_set(error, ERROR_CONNECT_FAILED,
              "cannot listen on %s: %s; choose another with %s, where port 0 means any", place,
              strerror(-fd), option);
    return -1;
}
