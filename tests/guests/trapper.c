/* Its threads handle crash signals of their own until the file that is its second argument exists.
 * The first is the signal that they raise, or 0 for a trap instruction. Each must come just once.
 * With a third, they begin only once a stub has attached. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { THREADS = 4 };

static int number;
static const char *flag;
static _Thread_local volatile sig_atomic_t handled;
static _Atomic int faults;

static void handle(int caught)
{
    handled += caught > 0;
}

static void *work(void *unused)
{
    for (int sent = 1; access(flag, F_OK) != 0; sent++) {
        if (number)
            raise(number);
#if defined(__x86_64__) || defined(__i386__)
        else
            __asm__ volatile("int3");
#endif
        faults += handled != sent;
        handled = sent;
        usleep(300);
    }
    return unused;
}

static int is_traced(void)
{
    char status[4096] = "";
    int file = open("/proc/self/status", O_RDONLY);
    int is_read = read(file, status, sizeof status - 1) > 0;
    close(file);
    return is_read && !strstr(status, "TracerPid:\t0");
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    if (argc < 3)
        return 2;
    number = (int)strtol(argv[1], NULL, 10);
    flag = argv[2];
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    signal(number ? number : SIGTRAP, handle);
    puts("started");
    fflush(stdout);
    while (argc > 3 && !is_traced())
        usleep(1000);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("%d faults\n", faults);
    return faults != 0;
}
