/* Dies as qemu-user does, but has no guest. */
#include <signal.h>
#include <stddef.h>

int main(void)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    return raise(SIGSEGV);
}
