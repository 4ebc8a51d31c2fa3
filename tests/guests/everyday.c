/* Correct programs that a debugger's presence would upset. The argument names one, which exits with
 * 0 if all went well. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, FILES = 8, SIGNALS = 2000 };

static volatile sig_atomic_t handled;
static pthread_barrier_t started;

static void count(int number)
{
    handled += number != 0;
}

static void say(const char *line)
{
    (void)!write(STDOUT_FILENO, line, strlen(line));
}

static void *idle(void *unused)
{
    pthread_barrier_wait(&started);
    for (;;)
        pause();
    return unused;
}

/* The C library does both of these with a signal to each thread. */
static int signal_threads(int cancels)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&started, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, idle, NULL);
    pthread_barrier_wait(&started);
    if (!cancels)
        return setgid(getgid());
    for (int i = 0; i < THREADS; i++)
        pthread_cancel(threads[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

static int work_under_timer(void)
{
    char text[64];
    signal(SIGALRM, count);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    for (int i = 0; i < 5000 || handled < 20; i++)
        snprintf(text, sizeof text, "%g", i * strtod("0.3", NULL));
    return 0;
}

static int raise_signals(void)
{
    signal(SIGUSR1, count);
    for (int i = 0; i < SIGNALS; i++)
        raise(SIGUSR1);
    return handled != SIGNALS;
}

static int reuse_descriptors(void)
{
    int files[FILES], whole = 0;
    for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
        close(fd);
    for (int i = 0; i < FILES; i++)
        whole += write(files[i] = fileno(tmpfile()), "x", 1) == 1;
    signal(SIGUSR1, count);
    raise(SIGUSR1);
    for (int i = 0; i < FILES; i++)
        whole += lseek(files[i], 0, SEEK_END) == 1;
    return handled != 1 || whole != 2 * FILES;
}

/* Under a tracer, even a signal that is ignored interrupts this call. */
static int outwait_child(void)
{
    struct epoll_event event;
    if (fork() == 0)
        _exit(usleep(5000));
    return epoll_wait(epoll_create1(0), &event, 1, 50) != 0;
}

static int describe_self(void)
{
    sigset_t mask;
    struct rlimit cores;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number < 32; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        printf("signal %d: ignored %d, blocked %d\n", number, action.sa_handler == SIG_IGN,
               sigismember(&mask, number));
    }
    for (int fd = 0; fd < 256; fd++) {
        if (fcntl(fd, F_GETFD) >= 0)
            printf("descriptor %d\n", fd);
    }
    getrlimit(RLIMIT_CORE, &cores);
    printf("cores %llu, children %d\n", (unsigned long long)cores.rlim_cur, wait(NULL));
    for (char **variable = environ; *variable; variable++)
        puts(*variable);
    return 0;
}

static void suspend(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    say("suspending\n");
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    signal(number, suspend);
}

static void greet(int number)
{
    say(number == SIGCONT ? "resumed\n" : "");
}

static int echo_lines(int handles_suspension)
{
    char line[100];
    signal(SIGCONT, greet);
    signal(SIGTSTP, handles_suspension ? suspend : SIG_DFL);
    say("ready\n");
    while (fgets(line, sizeof line, stdin)) {
        say("got ");
        say(line);
    }
    return 0;
}

/* Real-time signals are queued, so one too many shows. A high one ends the count. */
static int count_signals(void)
{
    sigset_t all;
    int seen = 0;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    say("ready\n");
    for (int number; (number = sigwaitinfo(&all, NULL)) < (SIGRTMIN + SIGRTMAX) / 2;)
        seen += number >= SIGRTMIN;
    return seen;
}

static int wait_for_term(void)
{
    sigset_t only;
    int number;
    sigemptyset(&only);
    sigaddset(&only, SIGTERM);
    sigprocmask(SIG_BLOCK, &only, NULL);
    say("ready\n");
    return sigwait(&only, &number);
}

static int close_output(void)
{
    for (int fd = STDOUT_FILENO; fd < 1024; fd++)
        close(fd);
    return getchar() != EOF;
}

/* The daemon starts its command once its input ends. */
static int leave_daemon(char **command)
{
    if (fork() != 0)
        return 0;
    getchar();
    return execv(command[0], command);
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
#define IS(word) (strcmp(name, word) == 0)
    if (IS("setgid") || IS("cancel"))
        return signal_threads(IS("cancel"));
    if (IS("editor") || IS("filter"))
        return echo_lines(IS("editor"));
    if (IS("timer"))
        return work_under_timer();
    if (IS("signals"))
        return raise_signals();
    if (IS("descriptors"))
        return reuse_descriptors();
    if (IS("epoll"))
        return outwait_child();
    if (IS("describe"))
        return describe_self();
    if (IS("count"))
        return count_signals();
    if (IS("sigwait"))
        return wait_for_term();
    if (IS("close"))
        return close_output();
    if (IS("daemon"))
        return leave_daemon(argv + 2);
    return argc > 1;
}
