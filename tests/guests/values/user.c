/* With user_part.c and library.c. Its second thread faults in the library. */
#include "../guest.h"

#include <pthread.h>

extern int copied;
int in_library(volatile int *target);
int in_part(void);

static volatile int twin = 20;
__thread int own = 1;

static void *work(void *unused)
{
    own = 2;
    in_library(unused);
    return unused;
}

int main(void)
{
    pthread_t thread;
    copied = 617 + twin - in_part();
    pthread_create(&thread, NULL, work, NULL);
    return pthread_join(thread, NULL);
}
