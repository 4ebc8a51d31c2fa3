#include "server/launch/inheritance.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static sigset_t mask;
static bool ignores_children;
static char *command_line;
static size_t command_line_size;

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

void inheritance_note(char **argv)
{
    sigprocmask(SIG_BLOCK, NULL, &mask);
    ignores_children = is_ignored(SIGCHLD);
    command_line = *argv;
    for (; *argv && *argv == command_line + command_line_size; argv++)
        command_line_size += strlen(*argv) + 1;
}

void inheritance_let_go(void)
{
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (nothing < 0)
        return;
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    close(nothing);
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    /* One that outlived our own exec is not closed on exec, as all that we open are. */
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
            close(fd);
    }
    closedir(folder);
}

void inheritance_drop_handlers(void)
{
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN &&
            action.sa_handler != SIG_DFL)
            signal(number, SIG_DFL);
    }
}

void inheritance_restore_signals(void)
{
    signal(SIGCHLD, ignores_children ? SIG_IGN : SIG_DFL);
    sigprocmask(SIG_SETMASK, &mask, NULL);
}

void inheritance_rename(const char *name)
{
    prctl(PR_SET_NAME, name);
    if (command_line_size > 0)
        strncpy(command_line, name, command_line_size - 1);
}
