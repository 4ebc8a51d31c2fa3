#include "rsp/session.h"

#include "rsp/text.h"

#include <stdlib.h>
#include <string.h>

struct rsp_client *rsp_new(const struct rsp_link *link)
{
    struct rsp_client *client = calloc(1, sizeof *client);
    if (!client)
        return NULL;
    client->exchange.wire.link = *link;
    client->features = "";
    client->clusters.main = &client->clusters.first;
    client->quirks = rsp_recognise(client->features);
    rsp_set_address_size(client, sizeof(uint64_t));
    rsp_memory_configure(client);
    return client;
}

void rsp_free(struct rsp_client *client)
{
    if (!client)
        return;
    rsp_forget_stop(client);
    rsp_relay_free(&client->relay);
    rsp_objects_free(&client->objects);
    rsp_clusters_free(&client->clusters);
    buffer_free(&client->run.breakpoints);
    buffer_free(&client->run.ghosts);
    buffer_free(&client->run.doubted_points);
    buffer_free(&client->ledger.text);
    buffer_free(&client->children.held);
    buffer_free(&client->physical.ram);
    rsp_nonstop_free(&client->nonstop);
    arena_free(&client->lasting);
    arena_free(&client->last_reply);
    rsp_exchange_free(&client->exchange);
    free(client);
}

const struct rsp_traits *rsp_traits(const struct rsp_client *client)
{
    return &client->quirks->traits;
}

const struct rsp_stats *rsp_stats(const struct rsp_client *client)
{
    return &client->exchange.wire.stats;
}

bool rsp_pipelines(const struct rsp_client *client)
{
    return client->exchange.pipelines;
}

bool rsp_broken(const struct rsp_client *client)
{
    return client->exchange.wire.broken;
}

bool rsp_supports(const struct rsp_client *client, const char *feature)
{
    return rsp_lists(client->features, feature, strlen(feature));
}

bool rsp_check_stopped(const struct rsp_client *client, struct rsp_error *error)
{
    if (rsp_broken(client))
        return rsp_fail(error, RSP_DISCONNECTED, "the connection to the stub is lost");
    return !client->run.running || rsp_fail(error, RSP_REFUSED, "the target is running");
}

void rsp_plan_wishes(struct rsp_client *client, struct rsp_batch *batch)
{
    rsp_description_plan(client, batch);
    rsp_objects_plan(client, batch);
    rsp_threads_plan(client, batch);
    rsp_registers_plan(client, batch);
    rsp_memory_plan(client, batch);
}

static void drop_wishes(struct rsp_client *client)
{
    client->wish_failed = false;
    rsp_description_drop_wishes(client);
    rsp_objects_drop_wishes(&client->objects);
    rsp_threads_drop_wishes(&client->threads);
    rsp_registers_drop_wishes(&client->registers);
    rsp_memory_drop_wishes(&client->memory);
}

bool rsp_fetch_planned(struct rsp_client *client, rsp_planner *plan, struct rsp_error *error)
{
    if (client->wish_failed)
        *error = client->wish_error;
    bool served = !client->wish_failed && rsp_run_batch(client, plan, error) &&
                  rsp_monitor_registers_fetch(client, error) && rsp_physical_fetch(client, error);
    drop_wishes(client);
    return served;
}

bool rsp_fetch(struct rsp_client *client, struct rsp_error *error)
{
    return rsp_fetch_planned(client, rsp_plan_wishes, error);
}

enum rsp_datum rsp_wish_lacks_memory(struct rsp_client *client)
{
    client->wish_failed = true;
    rsp_fail_no_memory(&client->wish_error);
    return RSP_MISSING;
}

void rsp_forget_stop(struct rsp_client *client)
{
    drop_wishes(client);
    rsp_memory_forget(&client->memory);
    rsp_objects_forget(&client->objects);
    rsp_threads_forget(&client->threads);
    client->registers = (struct rsp_registers){.lacks_p = client->registers.lacks_p};
    client->exchange.stray_stops = client->pause.strays_seen = 0;
    arena_free(&client->this_stop);
}
