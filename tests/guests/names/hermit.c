/* Crashes in a library that the usual list does not lead to. With an argument, that is the plug-in
 * of this path, in a namespace of its own if the program is dynamic. Without, it is the C library,
 * once the program has cleared the pointer to the list, as some loaders leave it. */
#define _GNU_SOURCE /* NOLINT */
#include "../guest.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <sys/mman.h>

#ifndef STATIC
static void clear(void *pointer)
{
    mprotect((char *)pointer - (unsigned long)pointer % 4096, 4096, PROT_READ | PROT_WRITE);
    *(void **)pointer = NULL;
}

static void hide_list(void)
{
    for (ElfW(Dyn) *entry = _DYNAMIC; entry->d_tag != DT_NULL; entry++) {
#ifdef __mips__
        if (entry->d_tag == DT_MIPS_RLD_MAP_REL)
            clear((char *)entry + entry->d_un.d_val);
#else
        if (entry->d_tag == DT_DEBUG)
            clear(&entry->d_un);
#endif
    }
#ifdef EMPTY_LIST
    ((struct r_debug *)dlsym(RTLD_DEFAULT, "_r_debug"))->r_map = NULL;
#endif
}
#else
#define hide_list()
#define dlmopen(space, path, mode) dlopen(path, mode)
#endif

const char *volatile nowhere = (char *)8;

FRAME int visit(int (*function)(const char *))
{
    return function(nowhere) + 1; /* at visit */
}

FRAME int main(int count, char **arguments)
{
    int (*function)(const char *) = atoi;
    if (count > 1)
        function = dlsym(dlmopen(LM_ID_NEWLM, arguments[1], RTLD_NOW), "look_at");
    else
        hide_list();
    return visit(function) + 1; /* at main */
}
