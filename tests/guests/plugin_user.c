/* Is linked with plugin.c's library. */
#include "guest.h"

int plugin_entry(int value);

FRAME int main(void)
{
    return plugin_entry(1) + 1; /* at main */
}
