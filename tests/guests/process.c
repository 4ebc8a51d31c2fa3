/* Does what its first argument names with its streams, signals and children. */
#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest.h"

int *volatile nowhere;
static sigjmp_buf recovery;
static volatile sig_atomic_t caught;

FRAME int fault(void)
{
    *nowhere = 1; /* at fault */
    return 1;
}

static void say(const char *text)
{
    puts(text);
    fflush(stdout);
}

static _Noreturn void hang(void)
{
    say("hanging");
    for (;;)
        pause();
}

static int echo(char **argv)
{
    for (; *argv; argv++)
        printf("[%s]", *argv);
    for (int letter; (letter = getchar()) != EOF;)
        putchar(letter);
    fputs(getenv("GREETING"), stderr);
    return 0;
}

static void recover(int signal)
{
    siglongjmp(recovery, signal);
}

static void survive_fault(void)
{
    signal(SIGSEGV, recover);
    if (sigsetjmp(recovery, 1) == 0)
        fault();
}

static void note(int signal)
{
    caught = signal;
}

static int catch_signal(int number)
{
    signal(number, note);
    say("hanging");
    while (!caught)
        usleep(1000);
    return 100 + caught;
}

static int outlive_child(void)
{
    int status;
    if (fork() == 0)
        fault();
    wait(&status);
    return WTERMSIG(status);
}

static int outlive_children(int count)
{
    int status, crashed = 0;
    for (int i = 0; i < count; i++) {
        if (fork() == 0)
            fault();
    }
    while (wait(&status) > 0)
        crashed += WTERMSIG(status) == SIGSEGV;
    return crashed;
}

/* The grandchild is an orphan, and has a process group of its own. */
static void leave_orphan(void)
{
    if (fork() == 0) {
        setpgid(0, 0);
        if (fork() != 0)
            _exit(0);
        for (;;)
            pause();
    }
    wait(NULL);
}

static void block_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
}

static int call_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    int (*function)(int) = library ? (int (*)(int))dlsym(library, "first") : NULL;
    return function ? function(1) : 99;
}

static int is(const char *how, const char *name)
{
    return strcmp(how, name) == 0;
}

/* Steps may be chained, as in `orphan hang`. */
FRAME int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        const char *how = argv[i];
        if (is(how, "echo"))
            return echo(argv);
        if (is(how, "catch"))
            return catch_signal(atoi(argv[i + 1]));
        if (is(how, "child"))
            return outlive_child();
        if (is(how, "ward"))
            outlive_child();
        if (is(how, "brood"))
            return outlive_children(atoi(argv[i + 1]));
        if (is(how, "library"))
            return call_library(argv[i + 1]);
        if (is(how, "exec"))
            return execv(argv[i + 1], argv + i + 1);
        if (is(how, "raise"))
            raise(atoi(argv[++i]));
        if (is(how, "survive"))
            survive_fault();
        while (is(how, "struggle"))
            survive_fault();
        if (is(how, "orphan"))
            leave_orphan();
        if (is(how, "block"))
            block_signals();
        if (is(how, "close"))
            closefrom(3);
        if (is(how, "fault"))
            fault(); /* at main */
        if (is(how, "hang"))
            hang();
    }
    return 3;
}
