/* Crashes some calls deep in LLVM's library, which is its first argument. */
#include <dlfcn.h>
#include <stddef.h>

int main(int argc, char **argv)
{
    void *library = argc == 2 ? dlopen(argv[1], RTLD_LAZY) : NULL;
    void (*dump)(void *module) = library ? dlsym(library, "LLVMDumpModule") : NULL;
    if (dump)
        dump((void *)16);
    return 1;
}
