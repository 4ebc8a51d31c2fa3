/* Whether a signal that a process has stopped for is its own, or the stub's. */
#include "rsp/file.h"
#include "rsp/session.h"

#include <stdlib.h>

/* In either byte order. */
static bool holds_int(struct rsp_packet siginfo, size_t offset, uint32_t value)
{
    uint32_t little = 0, big = 0;
    if (offset + 4 > siginfo.size)
        return false;
    for (size_t i = 0; i < 4; i++) {
        little |= (uint32_t)(uint8_t)siginfo.text[offset + i] << 8 * i;
        big = big << 8 | (uint8_t)siginfo.text[offset + i];
    }
    return little == value || big == value;
}

/* In Linux's siginfo_t, the sender follows three ints, and their padding if words have 64 bits. */
static bool names_sender(struct rsp_packet siginfo, uint32_t sender)
{
    return holds_int(siginfo, 12, sender) || holds_int(siginfo, 16, sender);
}

/* The SIGSTOP of an attach has the code SI_KERNEL, and no sender. */
static bool is_from_kernel(struct rsp_packet siginfo)
{
    return holds_int(siginfo, 8, 0x80);
}

bool rsp_is_stubs_signal(struct rsp_client *client, int signal, bool *is_stubs,
                         struct rsp_error *error)
{
    struct rsp_file status = {0};
    struct rsp_packet reply;
    *is_stubs = true;
    if (!rsp_supports(client, "qXfer:siginfo:read+"))
        return true;
    bool asked = rsp_file_read_own(client, "/proc/self/stat", &status, error) &&
                 rsp_ask(client, RSP_SIGNAL_INFO_REQUEST, &reply, error);
    if (asked && status.size > 0 && reply.size > 1 && !rsp_is_error(reply) &&
        rsp_unescape(&reply)) {
        struct rsp_packet siginfo = {reply.text + 1, reply.size - 1};
        *is_stubs = names_sender(siginfo, (uint32_t)strtoul((char *)status.bytes, NULL, 10)) ||
                    (signal == RSP_SIGSTOP && is_from_kernel(siginfo));
    }
    free(status.bytes);
    return asked;
}

bool rsp_judge_first_stop(struct rsp_client *client, struct rsp_error *error)
{
    int *signal = &client->run.stop.signal;
    bool is_stubs = *signal == RSP_SIGTRAP || *signal == RSP_SIGSTOP;
    if (!client->quirks->traits.is_process || client->run.stop.kind != RSP_STOPPED)
        return true;
    if (*signal == RSP_SIGINT &&
        !(rsp_is_stubs_signal(client, RSP_SIGINT, &is_stubs, error) &&
          (!is_stubs || rsp_withhold_at_detach(client, RSP_SIGINT, error))))
        return false;
    if (is_stubs)
        *signal = 0;
    client->nonstop.owes_sigstop = *signal != 0;
    return true;
}
