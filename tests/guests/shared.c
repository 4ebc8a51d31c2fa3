/* Work for a debugger: it counts until `limit` is reached, and exits with `status`. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "guest.h"

volatile unsigned long count, limit = 3;
volatile int status, signals;

FRAME int leaf(int value)
{
    count++;      /* at leaf */
    return value; /* at leaf.next */
}

FRAME int middle(int value)
{
    return leaf(value + 1) + 1; /* at middle */
}

FRAME void on_signal(int number)
{
    (void)number;
    signals++;
}

FRAME int main(int argc, char **argv)
{
    const char *how = argc > 1 ? argv[1] : "";

    signal(SIGUSR1, on_signal);
    if (strcmp(how, "spin") == 0)
        limit = -1UL;
    if (strcmp(how, "signal") == 0)
        raise(SIGUSR1);
    while (strcmp(how, "await") == 0 && access(argv[2], F_OK) != 0)
        usleep(1000);
    while (count < limit)
        middle(argc); /* at main */
    return status + signals;
}
