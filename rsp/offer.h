/* What we offer a stub in qSupported. Some features have a price for the program, so they are
 * offered only while they are needed. */
#ifndef RSP_OFFER_H
#define RSP_OFFER_H

#include "rsp/client.h"

enum rsp_extra {
    /* Each fork then stops the program. gdbserver keeps to it until the connection ends. */
    RSP_EXTRA_FORKS = 1,
    /* x86's gdbserver then describes all registers, and at each stop writes the vector registers
     * back. Version 13 lays them out as Intel does, which damages them on AMD's processors. */
    RSP_EXTRA_X86_REGISTERS = 2,
};

/* Starts out zeroed. */
struct rsp_offer {
    unsigned extras;
    char text[128]; /* as last answered; the exchange's marker */
};

/* Makes the offer with these extras, unless it stands already, and takes in the stub's features. */
bool rsp_make_offer(struct rsp_client *client, unsigned extras, struct rsp_error *error);

#endif
