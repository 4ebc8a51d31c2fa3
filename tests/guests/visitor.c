/* Comes to the same places three times. With an argument it loads that library each time, and
 * unloads it again. Its status is the number of signals that it has handled. */
#include <dlfcn.h>
#include <signal.h>

#include "guest.h"

static volatile int sink, handled;

static void handle(int signal)
{
    handled += signal == SIGUSR1;
}

FRAME static void visit(int round)
{
    sink = round;     /* at visit */
    sink = round + 1; /* at visit.end */
}

INLINE void mixed(int round)
{
    sink = round; /* at mixed */
}

static void (*volatile pointer)(int) = mixed;

int main(int argc, char **argv)
{
    signal(SIGUSR1, handle);
    for (volatile int round = 0; round < 3; round++) {
        visit(round);
        mixed(round);   /* at main.inlined */
        pointer(round); /* at main.called */
        void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : 0;
        if (library) {
            ((int (*)(int))dlsym(library, "stepper_library"))(round); /* at main.library */
            dlclose(library);
        }
    }
    return handled;
}
