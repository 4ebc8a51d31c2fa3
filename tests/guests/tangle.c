/* Faults after tying the loader's list of libraries into a circle, or making it far too long. */
#include <link.h>
#include <string.h>

#include "guest.h"

enum { INVENTED = 5000 };

static struct link_map invented[INVENTED];
int *volatile nowhere;

FRAME int main(int argc, char **argv)
{
    struct link_map *last = _r_debug.r_map;
    while (last->l_next)
        last = last->l_next;
    for (size_t i = 0; strcmp(argv[argc - 1], "endless") == 0 && i < INVENTED; i++) {
        invented[i] = (struct link_map){
            .l_addr = (i + 1) << 12, .l_name = "/lib/invented.so", .l_prev = last};
        last = last->l_next = &invented[i];
    }
    last->l_next = _r_debug.r_map;
    __asm__ volatile("" ::: "memory");
    *nowhere = 1; /* at main */
    return 0;
}
