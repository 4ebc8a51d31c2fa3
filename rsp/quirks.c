#include "rsp/quirks.h"

#include "rsp/text.h"

#define QEMU_FEATURES "vContSupported+ multiprocess+ "
#define QEMU                                                                               \
    .lacks = "QPassSignals+ QStartNoAckMode+", .is_emulator = true, .fills_packets = true, \
    .only_core_in_g = true, .selects_stopped_thread = true, .has_vcont = true,             \
    .largest_read = 2048

enum { QEMU_USER, QEMU_SYSTEM };

/* The first row that fits counts. */
static const struct rsp_quirks rows[] = {
    /* Never pipelined: it reads each ack straight from the socket, and repeats its reply for every
     * other byte that it finds there. */
    [QEMU_USER] =
        {
            .announces = QEMU_FEATURES "PacketSize=1000 qXfer:auxv:read+",
            QEMU,
            .traits = {.name = "qemu-user",
                       .is_process = true,
                       .emulates_kernel = true,
                       .ignores_interrupt = true,
                       .stops_one_thread = true,
                       .runs_on_close = true,
                       .serves_once = true},
            .threads_share_link = true,
            .maps_whole_pages = true,
            .leaves_by_hang_up = true,
        },
    [QEMU_SYSTEM] =
        {
            .announces = QEMU_FEATURES "PacketSize=1000",
            QEMU,
            .traits = {.name = "qemu-system", .has_own_monitor = true, .reads_physically = true},
            .pipelines_with_acks = true,
            .detach_is_final = true,
            .has_clusters = true,
            .complaints = "unknown command|Error",
        },
    {
        .announces = "QStartNoAckMode+ QProgramSignals+ QStartupWithShell+ qXfer:auxv:read+",
        .lacks = "",
        .traits = {.name = "gdbserver", .is_process = true},
        .pipelines_negotiation = true,
        .maps_whole_pages = true,
        .selects_stopped_thread = true,
        .has_vcont = true,
        .needs_vcont = true,
        .copies_points = true,
        .keeps_points = true,
        .keeps_traps = true,
        .interrupts_group = true,
        .detach_delivers = true,
        .loses_leader = true,
    },
    {
        .announces = "QThreadSuffixSupported+ qEcho+ qXfer:auxv:read+",
        .lacks = "",
        .traits = {.name = "lldb-server", .is_process = true, .runs_on_close = true},
        .maps_whole_pages = true,
        .has_vcont = true,
        .copies_points = true,
        .has_own_signals = true,
        .has_stop_info = true,
        .passes_in_steps = true,
    },
    {
        .announces = "qXfer:auxv:read+",
        .lacks = "",
        .traits = {.name = "the stub", .is_process = true},
    },
    {
        .announces = "PacketSize=4000 qXfer:threads:read+ QStartNoAckMode+ vContSupported+",
        .lacks = "multiprocess+ swbreak+ hwbreak+ QNonStop+",
        .traits = {.name = "OpenOCD"},
        .stays_halted = true,
        .trap_precedes_us = true,
        .zeroes_failures = true,
        .wants_symbols = true,
        .largest_read = 1024, /* the adapter is slow, however fast the socket */
    },
    {
        .announces = "PacketSize=800 qXfer:threads:read+ QStartNoAckMode+ QNonStop+",
        .lacks = "",
        .traits = {.name = "pyOCD", .runs_on_close = true},
        .wants_symbols = true,
        .task_command = "threads enable",
        .complaints = "Error|Transfer failed|Unexpected error",
    },
    {
        .announces = "vContSupported+ multiprocess+ QStartNoAckMode+ hwbreak+ "
                     "qXfer:memory-map:read+",
        .lacks = "swbreak+",
        .traits = {.name = "probe-rs"},
        .has_vcont = true,
        .steps_need_default = true,
        .stays_halted = true,
        .ends_at_hang_up = true,
        .complaints = "Error|Supported Commands",
    },
    {
        /* Black Magic Probe and kgdb are among these. */
        .announces = "",
        .lacks = "",
        .traits = {.name = "the stub"},
        .may_be_probe = true,
        .complaints = "Failed",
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

bool rsp_may_be_new_qemu(const char *features)
{
    const struct rsp_quirks *row = rsp_recognise(features);
    return !row->is_emulator && !row->has_vcont && each_is(QEMU_FEATURES, features, true);
}

const struct rsp_quirks *rsp_quirks_of_qemu(const char *features)
{
    return &rows[each_is("qXfer:auxv:read+", features, true) ? QEMU_USER : QEMU_SYSTEM];
}
