/* A module for race.c's stack to pass through. */
#include "guest.h"

FRAME int pass(int (*next)(char **), char **libraries)
{
    return next(libraries) + 1;
}
