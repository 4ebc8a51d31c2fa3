/* Our own breakpoints: which kind to ask for, and which are set. */
#include "rsp/flash.h"
#include "rsp/session.h"

#include <inttypes.h>
#include <stdio.h>

enum { COMMAND_SIZE = 64, LARGEST_KIND = 4 };
/* Some stubs never refuse a removal. */
enum { COPY_LIMIT = 2 * RSP_TRIES };

static struct rsp_point *find(const struct buffer *list, uint64_t address)
{
    struct rsp_point *breakpoints = list->data;
    for (size_t i = 0; i < list->size / sizeof *breakpoints; i++)
        if (breakpoints[i].address == address)
            return &breakpoints[i];
    return NULL;
}

static void forget(struct buffer *list, struct rsp_point *breakpoint)
{
    list->size -= sizeof *breakpoint;
    *breakpoint = ((struct rsp_point *)list->data)[list->size / sizeof *breakpoint];
}

bool rsp_point_at(const struct rsp_client *client, size_t index, struct rsp_point *point)
{
    const struct buffer *list = &client->run.breakpoints;
    size_t count = list->size / sizeof *point;
    if (index >= count)
        return rsp_relay_point_at(client, index - count, point);
    *point = ((const struct rsp_point *)list->data)[index];
    return true;
}

bool rsp_point_is_lifted(const struct rsp_client *client, struct rsp_point point)
{
    return client->children.lifts_points && point.type == RSP_SOFTWARE_BREAKPOINT;
}

static bool demand_point(struct rsp_client *client, bool sets, struct rsp_point point,
                         struct rsp_error *error)
{
    char command[COMMAND_SIZE];
    snprintf(command, sizeof command, "%c%" PRIx64 ",%" PRIx64 ",%" PRIx64, sets ? 'Z' : 'z',
             point.type, point.address, point.kind);
    return rsp_demand(client, command, error);
}

/* A request that was repeated or went unanswered may have been obeyed any number of times, and
 * QEMU keeps a breakpoint for each. The doubt is listed first, while there is memory for it. */
bool rsp_ask_for_point(struct rsp_client *client, bool sets, struct rsp_point point,
                       struct rsp_error *error)
{
    struct buffer *doubts = &client->run.doubted_points;
    const struct rsp_exchange *exchange = &client->exchange;
    if (rsp_point_is_lifted(client, point))
        return true;
    size_t size = doubts->size;
    unsigned upsets = exchange->upsets;
    if (!buffer_add(doubts, &point, sizeof point) && sets)
        return rsp_fail_no_memory(error);
    bool done = demand_point(client, sets, point, error);
    if ((done || rsp_is_refusal(error)) && exchange->upsets == upsets && !exchange->wire.repeated)
        doubts->size = size;
    return done;
}

static bool is_wanted(const struct rsp_client *client, struct rsp_point doubted)
{
    struct rsp_point point;
    for (size_t i = 0; rsp_point_at(client, i, &point); i++)
        if (point.address == doubted.address && point.type == doubted.type)
            return true;
    return false;
}

/* Further copies of one that is still wanted do no harm, and wait. */
bool rsp_remove_doubted_points(struct rsp_client *client, struct rsp_error *error)
{
    struct buffer *doubts = &client->run.doubted_points;
    for (size_t i = doubts->size / sizeof(struct rsp_point); i-- > 0;) {
        struct rsp_point *point = (struct rsp_point *)doubts->data + i;
        if (is_wanted(client, *point))
            continue;
        int copies = 0;
        while (copies < COPY_LIMIT && demand_point(client, false, *point, error))
            copies++;
        if (copies < COPY_LIMIT && !rsp_is_refusal(error))
            return false;
        forget(doubts, point);
    }
    return true;
}

bool rsp_is_refusal(const struct rsp_error *error)
{
    return error->kind == RSP_UNSUPPORTED || error->kind == RSP_REFUSED;
}

bool rsp_lift_points(struct rsp_client *client, bool lifted, struct rsp_error *error)
{
    struct rsp_point point;
    if (client->children.lifts_points == lifted)
        return true;
    client->children.lifts_points = false;
    for (size_t i = 0; rsp_point_at(client, i, &point); i++)
        if (point.type == RSP_SOFTWARE_BREAKPOINT &&
            !rsp_ask_for_point(client, !lifted, point, error) && !rsp_is_refusal(error))
            return false;
    client->children.lifts_points = lifted;
    return true;
}

static bool try_type(struct rsp_client *client, struct rsp_point *breakpoint, uint64_t type,
                     struct rsp_error *error)
{
    breakpoint->type = type;
    return rsp_ledger_enter(client, *breakpoint, error) &&
           rsp_ask_for_point(client, true, *breakpoint, error);
}

/* Of two refusals, the one that says more counts. */
static bool fall_back(struct rsp_client *client, struct rsp_point *breakpoint, uint64_t type,
                      struct rsp_error *error)
{
    struct rsp_error first = *error;
    if (try_type(client, breakpoint, type, error))
        return true;
    if (error->kind == RSP_UNSUPPORTED)
        *error = first;
    return false;
}

/* A probe sets a software breakpoint by writing to memory, and OpenOCD does not look whether that
 * has worked. In flash it never fires, and the write may be a command to the controller. */
static bool insert_on_board(struct rsp_client *client, struct rsp_point *breakpoint, bool is_ram,
                            struct rsp_error *error)
{
    if (try_type(client, breakpoint, RSP_HARDWARE_BREAKPOINT, error))
        return true;
    bool has_hardware = error->kind != RSP_UNSUPPORTED;
    enum rsp_medium medium;
    if (!rsp_is_refusal(error) || !rsp_find_medium(client, breakpoint->address, &medium, error))
        return false;
    if (medium == RSP_MEDIUM_OTHER || (medium == RSP_MEDIUM_UNKNOWN && (is_ram || !has_hardware)))
        return fall_back(client, breakpoint, RSP_SOFTWARE_BREAKPOINT, error);
    return rsp_fail(error, RSP_REFUSED,
                    "no hardware breakpoint is left for 0x%" PRIx64 ", which %s; set fewer%s",
                    breakpoint->address,
                    medium == RSP_MEDIUM_READ_ONLY ? "is in flash or ROM" : "may be in flash",
                    medium == RSP_MEDIUM_READ_ONLY ? ""
                                                   : ", or declare it with --ram if it is RAM");
}

static bool insert(struct rsp_client *client, struct rsp_point *breakpoint, bool is_ram,
                   struct rsp_error *error)
{
    if (!client->quirks->traits.is_process && !client->quirks->is_emulator)
        return insert_on_board(client, breakpoint, is_ram, error);
    return try_type(client, breakpoint, RSP_SOFTWARE_BREAKPOINT, error) ||
           (rsp_is_refusal(error) && fall_back(client, breakpoint, RSP_HARDWARE_BREAKPOINT, error));
}

/* lldb-server still counts one that it could not remove, and sets no other there until it has seen
 * that the code is whole. */
static bool clear_ghost(struct rsp_client *client, uint64_t address, struct rsp_error *error)
{
    struct rsp_point *ghost = find(&client->run.ghosts, address);
    if (!ghost)
        return true;
    struct rsp_point point = *ghost;
    forget(&client->run.ghosts, ghost);
    return (rsp_ask_for_point(client, true, point, error) &&
            rsp_ask_for_point(client, false, point, error)) ||
           rsp_is_refusal(error);
}

bool rsp_insert_breakpoint(struct rsp_client *client, uint64_t address, unsigned kind, bool is_ram,
                           struct rsp_error *error)
{
    struct buffer *list = &client->run.breakpoints;
    struct rsp_point wanted = {.address = address, .kind = kind};
    if (find(list, address))
        return true;
    /* Listed first, so that no lack of memory can leave one in the target that we do not know. */
    if (!buffer_add(list, &wanted, sizeof wanted))
        return rsp_fail_no_memory(error);
    struct rsp_point *breakpoint = find(list, address);
    client->run.has_had_points = true;
    if (clear_ghost(client, address, error) && insert(client, breakpoint, is_ram, error))
        return true;
    forget(list, breakpoint);
    return false;
}

bool rsp_remove_breakpoint(struct rsp_client *client, uint64_t address, struct rsp_error *error)
{
    struct rsp_point *breakpoint = find(&client->run.breakpoints, address);
    if (!breakpoint)
        return true;
    /* qemu-user takes it from each thread in turn, and complains of one that is still being made.
     * That is the last, and will copy its parent's. */
    if (!rsp_ask_for_point(client, false, *breakpoint, error) &&
        !(client->quirks->threads_share_link && error->kind == RSP_REFUSED) &&
        (rsp_broken(client) || !find(&client->run.doubted_points, address)))
        return false;
    forget(&client->run.breakpoints, breakpoint);
    return true;
}

/* A read makes gdbserver see that it has gone. After a removal that fails, nothing would. */
void rsp_abandon_breakpoint(struct rsp_client *client, uint64_t address)
{
    struct rsp_run *run = &client->run;
    struct rsp_point *breakpoint = find(&run->breakpoints, address);
    struct rsp_packet reply;
    struct rsp_error error;
    char command[COMMAND_SIZE];
    snprintf(command, sizeof command, "m%" PRIx64 ",1", address);
    if (!breakpoint || !rsp_ask(client, command, &reply, &error) ||
        rsp_remove_breakpoint(client, address, &error) || !rsp_is_refusal(&error))
        return;
    buffer_add(&run->ghosts, breakpoint, sizeof *breakpoint);
    forget(&run->breakpoints, breakpoint);
}

bool rsp_remove_leftover(struct rsp_client *client, uint64_t address, struct rsp_error *error)
{
    struct rsp_point point = {.type = RSP_SOFTWARE_BREAKPOINT, .address = address};
    for (point.kind = 1; point.kind <= LARGEST_KIND; point.kind++) {
        if (rsp_ask_for_point(client, false, point, error))
            return true;
        if (!rsp_is_refusal(error))
            return false;
    }
    return true;
}

bool rsp_may_trap_late(const struct rsp_client *client)
{
    return client->quirks->keeps_traps && client->run.has_had_points;
}

bool rsp_may_have_breakpoints(const struct rsp_client *client)
{
    return client->run.breakpoints.size > 0 || client->run.doubted_points.size > 0 ||
           client->relay.points.size > 0;
}
