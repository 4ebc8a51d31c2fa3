#include "rsp/description.h"

#include "rsp/session.h"
#include "rsp/text.h"
#include "rsp/xml.h"

#include <string.h>
#include <strings.h>

enum { FILE_LIMIT = 64 };

struct document {
    struct rsp_client *client;
    struct rsp_description *description;
    struct rsp_entry **place;
};

struct rsp_entry *rsp_description_insert(struct rsp_client *client, struct rsp_entry ***place,
                                         enum rsp_entry_kind kind, const char *name)
{
    struct rsp_entry *entry = arena_array(&client->lasting, 1, sizeof *entry);
    if (!entry || !(entry->name = arena_copy(&client->lasting, name, strlen(name))))
        return NULL;
    entry->kind = kind;
    entry->next = **place;
    **place = entry;
    *place = &entry->next;
    return entry;
}

static bool add_register(struct document *document, const char **attributes,
                         struct rsp_error *error)
{
    const char *name = rsp_xml_attribute(attributes, "name");
    uint64_t bits, offset;
    if (!name || !rsp_xml_number(attributes, "bitsize", &bits) ||
        bits > 8 * RSP_REGISTER_SIZE_LIMIT)
        return rsp_fail(error, RSP_PROTOCOL,
                        "the stub's target description has a register without a name or a "
                        "sensible size");
    struct rsp_entry *entry =
        rsp_description_insert(document->client, &document->place, RSP_ENTRY_REGISTER, name);
    if (!entry)
        return rsp_fail_no_memory(error);
    document->description->entry_count++;
    entry->size = (size_t)(bits + 7) / 8; /* OpenOCD's `control` has 3 bits */
    entry->has_number = rsp_xml_number(attributes, "regnum", &entry->number);
    entry->has_offset = rsp_xml_number(attributes, "offset", &offset);
    if (entry->has_offset)
        entry->offset = offset < RSP_PACKET_LIMIT ? (size_t)offset : RSP_PACKET_LIMIT;
    return true;
}

static bool open_element(void *context, const char *element, const char **attributes,
                         struct rsp_error *error)
{
    struct document *document = context;
    if (document->description->entry_count >= RSP_ENTRY_LIMIT)
        return rsp_fail(error, RSP_LIMIT, "the stub describes more than %d registers",
                        RSP_ENTRY_LIMIT);
    if (strcmp(element, "reg") == 0)
        return add_register(document, attributes, error);
    bool is_include = strcmp(element, "xi:include") == 0;
    const char *name = rsp_xml_attribute(attributes, is_include ? "href" : "name");
    if (!name || !(is_include || strcmp(element, "feature") == 0))
        return true;
    document->description->entry_count++;
    return rsp_description_insert(document->client, &document->place,
                                  is_include ? RSP_ENTRY_INCLUDE : RSP_ENTRY_FEATURE, name) ||
           rsp_fail_no_memory(error);
}

static bool close_element(void *context, const char *element, const char *text,
                          struct rsp_error *error)
{
    const struct document *document = context;
    const char **architecture = &document->description->architecture;
    if (strcmp(element, "architecture") != 0 || *architecture)
        return true;
    *architecture = arena_copy(&document->client->lasting, text, strlen(text));
    return *architecture || rsp_fail_no_memory(error);
}

/* Numbers the registers up to the next include. */
static void advance(struct rsp_description *description)
{
    struct rsp_entry *entry = description->unread->next;
    for (; entry && entry->kind != RSP_ENTRY_INCLUDE; entry = entry->next) {
        if (entry->kind != RSP_ENTRY_REGISTER)
            continue;
        if (!entry->has_number)
            entry->number = description->next_number;
        entry->has_number = true;
        description->next_number = entry->number + 1;
        description->has_registers = true;
    }
    description->unread = entry;
}

static bool digest(struct rsp_client *client, const char *text, size_t size,
                   struct rsp_error *error)
{
    static const struct rsp_xml_reader reader = {"target description", open_element, close_element};
    struct rsp_description *description = &client->clusters.described->description;
    struct document document = {client, description, &description->unread->next};
    if (++description->file_count > FILE_LIMIT)
        return rsp_fail(error, RSP_LIMIT, "the stub's target description has more than %d files",
                        FILE_LIMIT);
    if (rsp_xml_read(&reader, &document, text, size, error)) {
        advance(description);
        return true;
    }
    if (!description->laid_out || error->kind == RSP_NO_MEMORY)
        return false;
    /* A bad file of extra registers costs only those, and the ones behind them. */
    description->unread->next = NULL;
    description->unread = NULL;
    return true;
}

/* False if there is nothing more to be had. The clusters take turns. */
static bool wish_next_file(struct rsp_client *client, struct rsp_cluster *cluster)
{
    static const struct rsp_object features = {"features", digest};
    struct rsp_description *description = &cluster->description;
    struct rsp_transfer *transfer = &description->transfer;
    if (transfer->complete && !transfer->unavailable)
        rsp_transfer_reset(transfer);
    if (!description->unread ||
        rsp_transfer_peek(client, transfer, &features, description->unread->name) != RSP_MISSING)
        return false;
    if (!client->clusters.described)
        client->clusters.described = cluster;
    return true;
}

void rsp_description_plan(struct rsp_client *client, struct rsp_batch *batch)
{
    struct rsp_cluster *cluster = client->clusters.described;
    if (!cluster)
        return;
    rsp_registers_plan_reader(client, cluster, batch);
    rsp_transfer_plan(client, &cluster->description.transfer, batch);
}

void rsp_description_drop_wishes(struct rsp_client *client)
{
    client->clusters.described = NULL;
}

void rsp_description_begin(struct rsp_description *description)
{
    rsp_description_free(description);
    *description =
        (struct rsp_description){.root = {.kind = RSP_ENTRY_INCLUDE, .name = "target.xml"}};
    description->entries = description->unread = &description->root;
}

bool rsp_description_wish_core(struct rsp_client *client, struct rsp_cluster *cluster)
{
    return !(client->quirks->only_core_in_g && cluster->description.has_registers) &&
           wish_next_file(client, cluster);
}

void rsp_description_free(struct rsp_description *description)
{
    rsp_transfer_reset(&description->transfer);
}

static const struct rsp_entry *find_register(const struct rsp_description *description,
                                             const char *name, size_t size)
{
    for (const struct rsp_entry *entry = description->entries; entry != description->unread;
         entry = entry->next)
        if (entry->kind == RSP_ENTRY_REGISTER && strncasecmp(entry->name, name, size) == 0 &&
            !entry->name[size])
            return entry;
    return NULL;
}

enum rsp_datum rsp_description_find(struct rsp_client *client, int64_t thread, const char *names,
                                    const struct rsp_entry **found)
{
    struct rsp_cluster *cluster = rsp_cluster_of(client, thread);
    const char *name;
    for (size_t size; rsp_scan_item(&names, " ", &name, &size);)
        if ((*found = find_register(&cluster->description, name, size)))
            return RSP_PRESENT;
    return wish_next_file(client, cluster) ? RSP_MISSING : RSP_UNAVAILABLE;
}

const char *rsp_architecture(const struct rsp_client *client)
{
    return client->clusters.main->description.architecture;
}

bool rsp_has_feature(const struct rsp_client *client, const char *name)
{
    for (const struct rsp_entry *entry = client->clusters.main->description.entries; entry;
         entry = entry->next)
        if (entry->kind == RSP_ENTRY_FEATURE && strcmp(entry->name, name) == 0)
            return true;
    return false;
}

bool rsp_describes_registers(const struct rsp_client *client)
{
    return client->clusters.main->description.has_registers;
}
