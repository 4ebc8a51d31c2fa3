/* Four threads sleep. Whichever gets SIGFPE prints a plus sign, and sleeps on. */
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static void put(char mark)
{
    (void)!write(STDOUT_FILENO, &mark, 1);
}

static void on_signal(int number)
{
    put(number == SIGFPE ? '+' : '?');
}

static void *sleep_on(void *unused)
{
    put('.');
    while (pause() < 0)
        continue;
    return unused;
}

int main(void)
{
    pthread_t thread;
    sigaction(SIGFPE, &(struct sigaction){.sa_handler = on_signal}, NULL);
    for (int i = 0; i < 3; i++)
        pthread_create(&thread, NULL, sleep_on, NULL);
    sleep_on(NULL);
}
