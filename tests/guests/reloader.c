/* Calls plugin.c's library, puts another build in its place, and calls that. */
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

#include "guest.h"

static sigjmp_buf recovery;

static void recover(int number)
{
    siglongjmp(recovery, number);
}

FRAME static void try_plugin(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    int (*entry)(int) = (int (*)(int))dlsym(library, "plugin_entry");
    if (!sigsetjmp(recovery, 1))
        entry(1);
    dlclose(library);
}

FRAME int main(int argc, char **argv)
{
    signal(SIGSEGV, recover);
    try_plugin(argv[1]);
    rename(argv[2], argv[1]);
    try_plugin(argv[1]);
    return argc;
}
