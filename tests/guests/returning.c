/* Returns from a signal handler. */
#include <signal.h>

#include "guest.h"

static volatile int received;

FRAME void handler(int number)
{
    received = number;
}

FRAME int main(void)
{
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    return received != SIGUSR1;
}
