/* stopwatch FILE COMMAND...: runs the command with its output in FILE, and prints the seconds from
 * its start to its last output, its CPU seconds, its peak memory in KiB and its wait status.
 *
 * A child's peak includes what its parent held at the fork, so Python cannot measure it. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

/* Gives the time at which the last bytes came. */
static double copy_output(int from, FILE *to)
{
    static char bytes[1 << 16];
    double last = now();
    for (ssize_t size; (size = read(from, bytes, sizeof bytes)) > 0;) {
        last = now();
        fwrite(bytes, 1, (size_t)size, to);
    }
    return last;
}

int main(int argc, char **argv)
{
    int ends[2], status;
    FILE *output = argc > 2 && pipe(ends) == 0 ? fopen(argv[1], "we") : NULL;
    if (!output)
        return 2;
    double start = now();
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        close(ends[0]);
        close(ends[1]);
        execvp(argv[2], argv + 2);
        perror(argv[2]);
        _exit(127);
    }
    close(ends[1]);
    double last = copy_output(ends[0], output);
    struct rusage usage;
    if (fclose(output) != 0 || child < 0 || wait4(child, &status, 0, &usage) != child)
        return 1;
    printf("%.6f %.6f %ld %d\n", last - start,
           seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime), usage.ru_maxrss, status);
    return 0;
}
