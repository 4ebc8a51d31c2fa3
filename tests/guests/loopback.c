/* Preloaded into gdbserver, which would listen on every interface whatever host it is given. */
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): those are reserved */
int bind(int socket, const struct sockaddr *address, socklen_t size)
{
    struct sockaddr_in narrowed = *(const struct sockaddr_in *)address;
    narrowed.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return (int)syscall(SYS_bind, socket,
                        address->sa_family == AF_INET ? (void *)&narrowed : address, size);
}
