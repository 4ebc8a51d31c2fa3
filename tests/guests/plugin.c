/* A shared library that faults. */
#include "guest.h"

static int *volatile nowhere;

FRAME static int plugin_helper(int value)
{
    return *nowhere + value; /* at plugin_helper */
}

FRAME int plugin_entry(int value)
{
    return plugin_helper(value + 1) + 1; /* at plugin_entry */
}
