/* Carries the protocol client's bytes over a descriptor, waiting as a task. */
#ifndef SERVER_STUB_LINK_H
#define SERVER_STUB_LINK_H

#include "rsp/client.h"

struct link {
    int fd;        /* -1 once closed */
    unsigned baud; /* of a serial port; 0 for a socket */
    /* An exchange that is left half done spoils the connection, so as a rule waits are not
     * cancelled. While this is set, a cancelled task gives up on a stub that stays silent. */
    bool abandonable;
    double deadline; /* past it, a short silence counts as the end; 0 for none */
};

/* The result borrows `link`. With `verbose`, packets are logged to standard error. */
struct rsp_link link_for_client(struct link *link, bool verbose);

void link_close(struct link *link);

#endif
