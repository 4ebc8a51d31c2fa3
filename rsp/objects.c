#include "rsp/objects.h"

#include "rsp/session.h"
#include "rsp/xml.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { LIBRARY_LIMIT = 1 << 14 };

enum rsp_datum rsp_peek_auxv(struct rsp_client *client, struct rsp_bytes *auxv)
{
    static const struct rsp_object object = {"auxv", NULL};
    struct rsp_transfer *transfer = &client->objects.auxv;
    enum rsp_datum datum = rsp_transfer_peek(client, transfer, &object, "");
    if (datum == RSP_PRESENT)
        *auxv = (struct rsp_bytes){transfer->contents.data, transfer->contents.size};
    return datum;
}

enum rsp_datum rsp_peek_executable(struct rsp_client *client, const char **path)
{
    static const struct rsp_object object = {"exec-file", NULL};
    struct rsp_transfer *transfer = &client->objects.executable;
    char process[20] = "";
    if (client->threads.process)
        snprintf(process, sizeof process, "%" PRIx64, (uint64_t)rsp_id_in_proc(client));
    enum rsp_datum datum = rsp_transfer_peek(client, transfer, &object, process);
    if (datum != RSP_PRESENT)
        return datum;
    *path = transfer->contents.data;
    /* Asked before we knew a living thread, gdbserver gives the link that it could not follow. */
    if (strncmp(*path, "/proc/", strlen("/proc/")) == 0 && !client->objects.has_asked_twice) {
        client->objects.has_asked_twice = true;
        rsp_transfer_reset(transfer);
        return rsp_transfer_peek(client, transfer, &object, process);
    }
    return **path ? RSP_PRESENT : RSP_UNAVAILABLE;
}

static bool open_element(void *context, const char *element, const char **attributes,
                         struct rsp_error *error)
{
    struct rsp_client *client = context;
    struct buffer *list = &client->objects.library_list;
    struct rsp_library library = {0};
    const char *path = rsp_xml_attribute(attributes, "name");
    if (strcmp(element, "library") != 0 || !path || !*path ||
        !rsp_xml_number(attributes, "l_addr", &library.bias))
        return true;
    if (list->size / sizeof library == LIBRARY_LIMIT)
        return rsp_fail(error, RSP_LIMIT, "the stub lists more than %d libraries", LIBRARY_LIMIT);
    rsp_xml_number(attributes, "l_ld", &library.dynamic_address);
    library.path = arena_copy(&client->this_stop, path, strlen(path));
    return (library.path && buffer_add(list, &library, sizeof library)) ||
           rsp_fail_no_memory(error);
}

/* The names come from the target's memory, which may be smashed. A bad list is just unavailable. */
static bool digest_libraries(struct rsp_client *client, const char *text, size_t size,
                             struct rsp_error *error)
{
    static const struct rsp_xml_reader reader = {"library list", open_element, NULL};
    client->objects.has_libraries = rsp_xml_read(&reader, client, text, size, error);
    return client->objects.has_libraries || error->kind != RSP_NO_MEMORY;
}

enum rsp_datum rsp_peek_libraries(struct rsp_client *client, const struct rsp_library **libraries,
                                  size_t *count)
{
    static const struct rsp_object object = {"libraries-svr4", digest_libraries};
    struct rsp_objects *objects = &client->objects;
    if (rsp_transfer_peek(client, &objects->libraries, &object, "") == RSP_MISSING)
        return RSP_MISSING;
    if (!objects->has_libraries)
        return RSP_UNAVAILABLE;
    *libraries = objects->library_list.data;
    *count = objects->library_list.size / sizeof **libraries;
    return RSP_PRESENT;
}

void rsp_objects_plan(struct rsp_client *client, struct rsp_batch *batch)
{
    rsp_transfer_plan(client, &client->objects.auxv, batch);
    rsp_transfer_plan(client, &client->objects.executable, batch);
    rsp_transfer_plan(client, &client->objects.libraries, batch);
    rsp_transfer_plan(client, &client->objects.memory_map, batch);
}

void rsp_objects_drop_wishes(struct rsp_objects *objects)
{
    objects->auxv.wanted = objects->executable.wanted = objects->libraries.wanted = false;
    objects->memory_map.wanted = false;
}

void rsp_objects_forget(struct rsp_objects *objects)
{
    rsp_transfer_reset(&objects->libraries);
    buffer_free(&objects->library_list);
    objects->has_libraries = false;
}

void rsp_objects_free(struct rsp_objects *objects)
{
    rsp_objects_forget(objects);
    rsp_transfer_reset(&objects->auxv);
    rsp_transfer_reset(&objects->executable);
    rsp_transfer_reset(&objects->memory_map);
}
