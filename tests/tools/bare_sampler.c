/* The least that a sample can cost: an interrupt, `g`, one `m` at the stack pointer and `c`, with
 * blocking calls and no look at the bytes. For 32-bit little-endian ARM under qemu-system.
 *
 * bare_sampler SOCKET RATE COUNT prints the mean, in microseconds, from interrupt to resume. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

enum { SP_DIGITS_AT = 13 * 8, STACK_BYTES = 128 };

static int link_fd;

static void fail(const char *what)
{
    fprintf(stderr, "bare_sampler: %s\n", what);
    exit(1);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void send_bytes(const char *bytes, size_t size)
{
    if (write(link_fd, bytes, size) != (ssize_t)size)
        fail("cannot write to the stub");
}

/* qemu-system does not wait for acks, so none is sent. */
static void send_packet(const char *body)
{
    char packet[64];
    unsigned sum = 0;
    for (const char *next = body; *next; next++)
        sum += (unsigned char)*next;
    send_bytes(packet, (size_t)snprintf(packet, sizeof packet, "$%s#%02x", body, sum & 0xff));
}

/* Gives the body of the last packet that has come. */
static const char *receive_packet(void)
{
    static char buffer[8192];
    size_t size = 0;
    while (size < 4 || buffer[size - 3] != '#') {
        ssize_t count = read(link_fd, buffer + size, sizeof buffer - 1 - size);
        if (count <= 0)
            fail("the stub has gone");
        size += (size_t)count;
    }
    buffer[size - 3] = '\0';
    const char *start = strrchr(buffer, '$');
    if (!start)
        fail("the stub's reply is no packet");
    return start + 1;
}

static void sample(void)
{
    char text[32];
    send_bytes("\3", 1);
    if (*receive_packet() != 'T')
        fail("no stop");
    send_packet("g");
    const char *registers = receive_packet();
    if (strlen(registers) < SP_DIGITS_AT + 8)
        fail("too few registers");
    snprintf(text, sizeof text, "%.8s", registers + SP_DIGITS_AT);
    unsigned sp = __builtin_bswap32((unsigned)strtoul(text, NULL, 16));
    snprintf(text, sizeof text, "m%x,%x", sp, STACK_BYTES);
    send_packet(text);
    if (strlen(receive_packet()) != (size_t)2 * STACK_BYTES)
        fail("cannot read the stack");
    send_packet("c");
}

static void attach(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    link_fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (link_fd < 0 || connect(link_fd, (struct sockaddr *)&address, sizeof address) != 0)
        fail("cannot connect");
    send_packet("qC");
    while (*receive_packet() != 'Q') /* some versions report the pause that connecting causes */
        ;
    send_packet("c");
}

int main(int argc, char **argv)
{
    long rate = argc == 4 ? strtol(argv[2], NULL, 10) : 0;
    long count = argc == 4 ? strtol(argv[3], NULL, 10) : 0;
    if (rate < 2 || count < 1)
        fail("usage: bare_sampler SOCKET RATE COUNT");
    attach(argv[1]);
    double total = 0;
    for (long i = 0; i < count; i++) {
        nanosleep(&(struct timespec){.tv_nsec = 1000000000 / rate}, NULL);
        double start = now();
        sample();
        total += now() - start;
    }
    char ack;
    if (read(link_fd, &ack, 1) != 1) /* so that it runs before we hang up */
        fail("the stub has gone");
    printf("%.1f\n", 1e6 * total / (double)count);
    return 0;
}
