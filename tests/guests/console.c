/* Prints its arguments and a variable without flushing, and then faults in a signal handler. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "guest.h"

enum { EUROS = 20000 };

int *volatile nowhere;

FRAME void handle(int number)
{
    *nowhere = number; /* at handle */
}

FRAME int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "exec") == 0)
        return execl("/bin/sh", "sh", "-c", "echo after exec; exit 7", NULL);
    for (int i = 0; i < EUROS; i++)
        fputs("\xe2\x82\xac", stdout);
    for (int i = 1; i < argc; i++)
        printf("[%s]", argv[i]);
    printf("%s\n", getenv("GREETING"));
    fwrite("a\0\xffz", 1, 4, stderr);
    signal(SIGUSR1, handle);
    return raise(SIGUSR1) + 1; /* at main */
}
