/* Loads plugin.c's library, whose path is the argument, and calls it. */
#include <dlfcn.h>
#include <stdio.h>

#include "guest.h"

FRAME int main(int argc, char **argv)
{
    void *library = dlopen(argv[1], RTLD_NOW);
    if (!library) {
        puts(dlerror());
        return 1;
    }
    int (*entry)(int) = (int (*)(int))dlsym(library, "plugin_entry");
    return entry(argc) + 1; /* at main */
}
