#include "server/held/filter.h"
#include "tests/unit/support/unit.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void on_signal(int number)
{
    (void)number;
}

/* The status is 0 if the call succeeds. The filter stays for good, so this has a process of its
 * own. */
static int interrupt_a_received_call(void)
{
    const struct sigaction action = {.sa_handler = on_signal};
    struct filter_call call;
    struct proc_status seen;
    sigaction(SIGUSR1, &action, NULL);
    int listener = filter_install(), status = -1;
    pid_t caller = fork();
    if (caller == 0)
        _exit(sigaction(SIGTERM, &action, NULL) != 0);
    if (!filter_receive(listener, &call))
        return 2;
    kill(caller, SIGUSR1);
    while (proc_status(caller, &seen) && seen.state != 'D')
        poll(NULL, 0, 1);
    filter_let_pass(&call);
    waitpid(caller, &status, 0);
    return status != 0;
}

static void a_signal_does_not_fail_a_call_that_was_received(void **state)
{
    (void)state;
    int status = -1;
    pid_t child = fork();
    if (child == 0)
        _exit(interrupt_a_received_call());
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_signal_does_not_fail_a_call_that_was_received),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
