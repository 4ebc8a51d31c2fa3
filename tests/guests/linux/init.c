/* A guest's first process. It starts programs that hang, and then obeys lines on its console. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/klog.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void mount_on(const char *folder, const char *kind)
{
    mkdir(folder, 0755);
    mount(kind, folder, kind, 0, NULL);
}

static void write_to(const char *path, const char *text)
{
    int file = open(path, O_WRONLY);
    if (write(file, text, strlen(text)) < 0)
        perror(path);
    close(file);
}

static void copy(const char *path, int to)
{
    char bytes[4096];
    int from = open(path, O_RDONLY);
    for (ssize_t size; (size = read(from, bytes, sizeof bytes)) > 0;) {
        if (write(to, bytes, (size_t)size) != size)
            break;
    }
    close(from);
}

/* The child closes descriptor 3 once it is under way. */
static pid_t start(const char *program, const char *role, const char *argument, int flags)
{
    int ends[2];
    char byte;
    if (pipe(ends) != 0)
        return -1;
    pid_t child = (pid_t)syscall(SYS_clone, flags | SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        dup2(ends[1], 3);
        close(ends[1]);
        if (strstr(program, "busybox"))
            close(3);
        execl(program, program, role, argument, NULL);
        _exit(1);
    }
    close(ends[1]);
    while (read(ends[0], &byte, 1) > 0)
        ;
    close(ends[0]);
    return child;
}

static void print_files(const char *pattern)
{
    glob_t found;
    if (glob(pattern, 0, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        printf("@%s\n", found.gl_pathv[i]);
        copy(found.gl_pathv[i], STDOUT_FILENO);
    }
    globfree(&found);
}

static void print_tasks(void)
{
    glob_t found;
    char line[256];
    glob("/proc/[0-9]*/task/*/status", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *file = fopen(found.gl_pathv[i], "r");
        printf("@%s\n", found.gl_pathv[i]);
        while (file && fgets(line, sizeof line, file)) {
            if (!strncmp(line, "Name:", 5) || !strncmp(line, "State:", 6) || strstr(line, "ctxt"))
                fputs(line, stdout);
        }
        if (file)
            fclose(file);
    }
    globfree(&found);
}

static void print_marks(void)
{
    char line[256];
    FILE *file = fopen("/proc/kallsyms", "r");
    while (file && fgets(line, sizeof line, file)) {
        if (strstr(line, " __sched_text_") || strstr(line, " __lock_text_"))
            fputs(line, stdout);
    }
    if (file)
        fclose(file);
}

/* On ARM, /proc has no stack of another task. */
static void print_traces(void)
{
    enum { READ_ALL = 3 };
    static char log[1 << 18];
    write_to("/proc/sysrq-trigger", "t");
    int size = klogctl(READ_ALL, log, sizeof log);
    printf("@traces\n%.*s", size > 0 ? size : 0, log);
}

static void start_programs(void)
{
    char path[64];
    int copied = open("/run/hang", O_WRONLY | O_CREAT, 0755);
    copy("/bin/hang", copied);
    close(copied);
    start("/bin/hang", "deadlock", NULL, 0);
    start("/bin/hang", "contained", NULL, CLONE_NEWPID);
    start("/bin/hang", "terminal", NULL, 0);
    start("/bin/hang", "zombie", NULL, 0);
    start("/run/hang", "handler", NULL, 0);
    start("/bin/busybox", "sleep", "1000000", 0);
    /* On ARM, the processor's entries of aged pages are empty. */
    snprintf(path, sizeof path, "/proc/%d/clear_refs", start("/bin/hang", "aged", NULL, 0));
    if (access(path, F_OK) == 0)
        write_to(path, "1");
}

int main(void)
{
    char line[64];
    setvbuf(stdout, NULL, _IOLBF, 0);
    mount_on("/proc", "proc");
    mount_on("/dev", "devtmpfs");
    mount_on("/dev/pts", "devpts");
    mount_on("/run", "tmpfs");
    int module = open("/pktgen.ko", O_RDONLY);
    syscall(SYS_finit_module, module, "", 0);
    close(module);
    start_programs();
    puts("init is ready");
    while (fgets(line, sizeof line, stdin)) {
        char *verb = strtok(line, " \n"), *argument = strtok(NULL, "\n");
        if (!verb)
            continue;
        if (strcmp(verb, "report") == 0) {
            print_tasks();
            print_files("/proc/[0-9]*/task/*/stack");
            print_files("/proc/[0-9]*/maps");
        } else if (strcmp(verb, "marks") == 0) {
            print_marks();
        } else if (strcmp(verb, "traces") == 0) {
            print_traces();
        } else if (strcmp(verb, "sysrq") == 0) {
            write_to("/proc/sysrq-trigger", argument);
        } else {
            start("/bin/hang", verb, argument, 0);
        }
        puts("@done");
    }
    return 1;
}
