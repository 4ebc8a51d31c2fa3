/* What a program needs besides main.c where there is a C library. */
#include "program.h"

#include <stdlib.h>

void finish(void)
{
    exit(0);
}
