#include "rsp/quirks.h"

#include "rsp/text.h"

#define QEMU_FEATURES "vContSupported+ multiprocess+ "
#define QEMU                                                                                  \
    .lacks = "QPassSignals+ QStartNoAckMode+", .fills_packets = true, .only_core_in_g = true, \
    .selects_stopped_thread = true, .has_vcont = true
/* Never pipelined: it reads each ack straight from the socket, and repeats its reply for every
 * other byte that it finds there. */
#define QEMU_USER                                                                           \
    QEMU, .threads_share_link = true, .maps_whole_pages = true, .traits.name = "qemu-user", \
          .traits.is_process = true, .traits.emulates_kernel = true,                        \
          .traits.ignores_interrupt = true, .traits.stops_one_thread = true,                \
          .traits.runs_on_close = true

/* The first row that fits counts. */
static const struct rsp_quirks rows[] = {
    {
        /* As of QEMU 10.0. */
        .announces = QEMU_FEATURES "qXfer:auxv:read+ qXfer:exec-file:read+",
        QEMU_USER,
    },
    {
        /* QEMU 7.2 goes on reporting signals after a detach, and dies of SIGPIPE. */
        .announces = QEMU_FEATURES "qXfer:auxv:read+",
        QEMU_USER,
        .traits.dies_after_detach = true,
    },
    {
        .announces = QEMU_FEATURES "PacketSize=1000",
        QEMU,
        .traits.name = "qemu-system",
        .pipelines_with_acks = true,
    },
    {
        .announces = "QStartNoAckMode+ QProgramSignals+ QStartupWithShell+ qXfer:auxv:read+",
        .lacks = "",
        .traits = {.name = "gdbserver", .is_process = true},
        .pipelines_negotiation = true,
        .maps_whole_pages = true,
        .selects_stopped_thread = true,
        .has_vcont = true,
        .remembers_interrupt = true,
        .detach_delivers = true,
    },
    {
        .announces = "qXfer:auxv:read+",
        .lacks = "",
        .traits = {.name = "the stub", .is_process = true},
    },
    {
        .announces = "",
        .lacks = "",
        .traits = {.name = "the stub"},
    },
};

static bool each_is(const char *items, const char *features, bool listed)
{
    const char *item;
    for (size_t size; rsp_scan_item(&items, " ", &item, &size);)
        if (rsp_lists(features, item, size) != listed)
            return false;
    return true;
}

const struct rsp_quirks *rsp_recognise(const char *features)
{
    const struct rsp_quirks *row = rows;
    while (!each_is(row->announces, features, true) || !each_is(row->lacks, features, false))
        row++;
    return row;
}
