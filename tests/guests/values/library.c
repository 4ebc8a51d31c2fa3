/* A library whose variable the program uses, and so copies. */
#include "../guest.h"

struct hidden {
    int inside;
};

int copied = 1;
static volatile int twin = 10;
__thread int libraries_own = 7;
static struct hidden kept = {99};
struct hidden *handle = &kept;

FRAME int in_library(volatile int *target)
{
    *target = copied + twin + libraries_own;
    return 0;
}
