/* It does what the letters in the FIFO that is its argument say, and prints each when it is done:
 * 'r' calls rare(), 'f' does so in a forked child, 's' calls system(), 'h' raises a SIGSEGV and
 * handles it, 'u' does so with SIGUSR1, 'l' ends the first thread, and 'q' exits. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest.h"

static int commands;
static volatile sig_atomic_t calls;

FRAME void rare(void)
{
    calls++;
}

static void handle(int number)
{
    calls += number > 0;
}

static int fork_worker(void)
{
    int status = -1;
    pid_t child = fork();
    if (child == 0) {
        rare();
        _exit(0);
    }
    waitpid(child, &status, 0);
    return status;
}

static int survive(int number)
{
    int before = calls;
    signal(number, handle);
    raise(number);
    return calls != before + 1;
}

static void *obey(void *unused)
{
    for (char command; read(commands, &command, 1) == 1 && command != 'q';) {
        pthread_t heir;
        int status = 0;
        if (command == 'r')
            rare();
        if (command == 'f')
            status = fork_worker();
        if (command == 's')
            status = system("true"); /* NOLINT(cert-env33-c): for its vfork */
        if (command == 'h' || command == 'u')
            status = survive(command == 'h' ? SIGSEGV : SIGUSR1);
        if (command == 'l')
            status = pthread_create(&heir, NULL, obey, NULL);
        printf("[%c %d]\n", command, status);
        if (command == 'l')
            pthread_exit(NULL);
    }
    puts("[q 0]");
    exit(unused != NULL);
}

int main(int argc, char **argv)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    setbuf(stdout, NULL);
    commands = argc == 2 ? open(argv[1], O_RDWR | O_CLOEXEC) : -1;
    printf("process %d;\n", getpid());
    obey(NULL);
}
