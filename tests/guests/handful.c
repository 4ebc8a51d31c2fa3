/* What `run` and its sampler must not disturb. The argument chooses; the status is 0 if all was
 * well. */
#define _GNU_SOURCE
#include "guest.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { BLOCK = 3 << 13, PART = BLOCK / 3, ROUNDS = 4000 };

static char pattern[BLOCK], copy[BLOCK];
static int ends[2];

FRAME void spin(unsigned turns)
{
    for (volatile unsigned i = 0; i < turns; i++)
        ;
}

static ssize_t send_block(const char *call)
{
    struct iovec parts[] = {{pattern, 100},
                            {pattern + 100, PART - 100},
                            {pattern + PART, 0},
                            {pattern + PART, BLOCK - PART}};
    if (strcmp(call, "writev") == 0)
        return writev(ends[1], parts, 4);
    if (strcmp(call, "sendmsg") == 0)
        return sendmsg(ends[1], &(struct msghdr){.msg_iov = parts, .msg_iovlen = 4}, 0);
    if (strcmp(call, "send") == 0)
        return send(ends[1], pattern, BLOCK, 0);
    return write(ends[1], pattern, BLOCK);
}

/* Ends the program unless each block comes once and whole. */
FRAME void *receive_blocks(void *is_socket)
{
    for (int round = 0; round < ROUNDS; round++) {
        ssize_t size = is_socket ? recv(ends[0], copy, BLOCK, MSG_WAITALL) : 0;
        for (ssize_t more = !is_socket; more > 0 && size < BLOCK; size += more)
            more = read(ends[0], copy + size, (size_t)(BLOCK - size));
        if (size != BLOCK || memcmp(copy, pattern, BLOCK) != 0)
            exit(2);
        spin((unsigned)round);
    }
    return NULL;
}

/* Each call has to wait for the other thread several times. */
FRAME int transfer(const char *call)
{
    bool is_socket = strncmp(call, "send", 4) == 0;
    pthread_t receiver;
    for (size_t i = 0; i < BLOCK; i++)
        pattern[i] = (char)(i % 251);
    if (is_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends))
        return 3;
    fcntl(ends[1], F_SETPIPE_SZ, 4096);
    setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){4096}, sizeof(int));
    pthread_create(&receiver, NULL, receive_blocks, is_socket ? ends : NULL);
    for (int round = 0; round < ROUNDS; round++) {
        spin((unsigned)round);
        if (send_block(call) != BLOCK)
            return 1;
    }
    return pthread_join(receiver, NULL);
}

FRAME int fill(void)
{
    int zeros = open("/dev/zero", O_RDONLY);
    for (int round = 0; round < ROUNDS; round++) {
        spin((unsigned)round);
        if (getrandom(copy, BLOCK, 0) != BLOCK)
            return 1;
        spin((unsigned)round);
        if (read(zeros, copy, BLOCK) != BLOCK || copy[0] || copy[BLOCK - 1])
            return 2;
    }
    return 0;
}

/* Each burst of work takes several times as long as a call that sleeps. */
FRAME int work_in_bursts(void)
{
    while (clock() < CLOCKS_PER_SEC / 2) {
        spin(100000);
        usleep(100);
    }
    return 0;
}

FRAME int leave_work_to_child(void)
{
    if (fork() != 0)
        return wait(NULL) < 0;
    while (clock() < CLOCKS_PER_SEC / 4)
        spin(100000);
    return 0;
}

FRAME void *wait_for_ever(void *unused)
{
    pause();
    return unused;
}

FRAME int exec_once_there_is(const char *flag)
{
    pthread_t thread;
    pthread_create(&thread, NULL, wait_for_ever, NULL);
    while (access(flag, F_OK) != 0)
        usleep(1000);
    return execl("/bin/sleep", "sleep", "1000", NULL);
}

FRAME void *abort_at_end_of_input(void *unused)
{
    while (getchar() != EOF)
        ;
    abort();
    return unused;
}

FRAME int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    pthread_t thread;
    if (strcmp(mode, "fill") == 0)
        return fill();
    if (strcmp(mode, "bursts") == 0)
        return work_in_bursts();
    if (strcmp(mode, "exec") == 0)
        return exec_once_there_is(argv[2]);
    if (strcmp(mode, "child") == 0)
        return leave_work_to_child();
    if (strcmp(mode, "leave") != 0)
        return transfer(mode);
    pthread_create(&thread, NULL, abort_at_end_of_input, NULL);
    pthread_exit(NULL);
}
