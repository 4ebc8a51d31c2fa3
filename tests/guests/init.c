/* A kernel's only process. A line "s" on its console starts a child that spins, and any other
 * is a SysRq key. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

static void request_from_kernel(char key)
{
    int trigger = open("/proc/sysrq-trigger", O_WRONLY);
    if (write(trigger, &key, 1) != 1)
        perror("sysrq");
    close(trigger);
}

int main(void)
{
    char line[16];
    mkdir("/proc", 0755);
    mount("proc", "/proc", "proc", 0, NULL);
    puts("init is ready");
    while (fgets(line, sizeof line, stdin)) {
        if (line[0] == 's') { /* spin, in a child */
            if (fork() == 0) {
                puts("spinning");
                for (;;)
                    ;
            }
        } else {
            request_from_kernel(line[0]);
            puts("requested");
        }
    }
    return 1;
}
