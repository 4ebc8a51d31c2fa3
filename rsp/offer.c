#include "rsp/offer.h"

#include "rsp/session.h"

#include <stdio.h>
#include <string.h>

bool rsp_make_offer(struct rsp_client *client, unsigned extras, struct rsp_error *error)
{
    struct rsp_offer offer = {.extras = extras};
    /* Without swbreak+, x86 gdbserver leaves pc past a breakpoint; without exec-events+ an exec
     * looks like a SIGTRAP of the program's. lldb-server overlooks the first feature, and needs
     * that one for forks. */
    snprintf(offer.text, sizeof offer.text,
             "qSupported:multiprocess+;swbreak+;hwbreak+;exec-events+%s%s",
             extras & RSP_EXTRA_FORKS ? ";multiprocess+;fork-events+;vfork-events+" : "",
             extras & RSP_EXTRA_X86_REGISTERS ? ";xmlRegisters=i386" : "");
    if (strcmp(offer.text, client->offer.text) == 0)
        return true;
    struct rsp_packet reply;
    if (!rsp_ask(client, offer.text, &reply, error))
        return false;
    if (strcmp(reply.text, client->features) != 0) {
        const char *features = arena_copy(&client->lasting, reply.text, reply.size);
        if (!features)
            return rsp_fail_no_memory(error);
        client->features = features;
    }
    client->offer = offer;
    client->exchange.marker = client->offer.text;
    client->exchange.marker_reply = client->features;
    return true;
}
