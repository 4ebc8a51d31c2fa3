#include "rsp/flash.h"

#include "rsp/session.h"
#include "rsp/xml.h"

#include <string.h>

struct search {
    uint64_t address;
    enum rsp_medium medium;
};

static bool open_element(void *context, const char *element, const char **attributes,
                         struct rsp_error *error)
{
    struct search *search = context;
    const char *type = rsp_xml_attribute(attributes, "type");
    uint64_t start, length;
    (void)error;
    if (strcmp(element, "memory") == 0 && type && rsp_xml_number(attributes, "start", &start) &&
        rsp_xml_number(attributes, "length", &length) && search->address - start < length &&
        search->medium != RSP_MEDIUM_READ_ONLY)
        search->medium = strcmp(type, "ram") == 0 ? RSP_MEDIUM_OTHER : RSP_MEDIUM_READ_ONLY;
    return true;
}

bool rsp_find_medium(struct rsp_client *client, uint64_t address, enum rsp_medium *medium,
                     struct rsp_error *error)
{
    static const struct rsp_object object = {"memory-map", NULL};
    static const struct rsp_xml_reader reader = {"memory map", open_element, NULL};
    struct rsp_transfer *map = &client->objects.memory_map;
    struct search search = {.address = address};
    struct rsp_error failure;
    enum rsp_datum datum;
    while ((datum = rsp_transfer_peek(client, map, &object, "")) == RSP_MISSING) {
        if (!rsp_fetch(client, &failure)) {
            *error = failure;
            return false;
        }
    }
    bool is_read = datum == RSP_PRESENT &&
                   rsp_xml_read(&reader, &search, map->contents.data, map->contents.size, &failure);
    *medium = is_read ? search.medium : RSP_MEDIUM_UNKNOWN;
    return true;
}
