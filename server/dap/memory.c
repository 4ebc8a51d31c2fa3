/* The target's address space: its modules and its bytes. */
#include "server/dap/session.h"

#include "server/base/base64.h"
#include "server/base/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { PAGE_SIZE = 4096 };

static json_t *module_entry(const struct listed_module *module)
{
    struct span id = module->build_id;
    const char *status = module->match == MATCH_DIFFERENT ? "The file does not match the target"
                         : module->path                   ? NULL
                                                          : "No file was found";
    json_t *entry =
        json_pack("{ss ss ss*}", "id", module->name, "name", module->name, "path", module->path);
    return json_finish(
        entry, (!id.size || json_put(entry, "version", json_hex(id.bytes, id.size))) &&
                   json_put_text(entry, "symbolStatus", status) &&
                   (!module->has_image || json_put(entry, "addressRange",
                                                   json_sprintf("0x%" PRIx64 "-0x%" PRIx64,
                                                                module->start, module->end))));
}

static json_t *modules_to_body(const struct module_listing *listing, size_t first, size_t most)
{
    json_t *list = json_array();
    bool complete = true;
    for (size_t i = first; complete && i < listing->count && (!most || i - first < most); i++)
        complete = json_push(list, module_entry(&listing->modules[i]));
    json_t *body = json_wrap("modules", json_finish(list, complete));
    return json_finish(body,
                       json_put(body, "totalModules", json_integer((json_int_t)listing->count)));
}

json_t *dap_modules(struct session *session, json_t *arguments, struct error *error)
{
    struct module_listing listing;
    json_t *body = target_modules(session->target, NULL, &listing, error)
                       ? modules_to_body(&listing, (size_t)param_integer(arguments, "startModule"),
                                         (size_t)param_integer(arguments, "moduleCount"))
                       : NULL;
    arena_free(&listing.arena);
    return body;
}

/* RFC 4648: each three bytes are four digits, and "=" stands for a digit that has no bits. */
/* Reads up to the first page that cannot be read. Adds to `*done` how far it came. */
static bool read_pages(struct target *target, uint64_t address, size_t count, uint8_t *bytes,
                       size_t *done, struct error *error)
{
    for (size_t size = count; *done < count;) {
        uint8_t *part = target_read_memory(target, address + *done, size, false, error);
        size_t in_page = PAGE_SIZE - (size_t)((address + *done) % PAGE_SIZE);
        if (part) {
            memcpy(bytes + *done, part, size);
            free(part);
            *done += size;
            in_page = PAGE_SIZE;
        } else if (error->kind != ERROR_UNREADABLE || size <= in_page) {
            return error->kind == ERROR_UNREADABLE;
        }
        size = count - *done < in_page ? count - *done : in_page;
    }
    return true;
}

json_t *dap_read_memory(struct session *session, json_t *arguments, struct error *error)
{
    uint64_t address =
        param_address(arguments, "memoryReference") + (uint64_t)param_integer(arguments, "offset");
    int64_t wanted = param_integer(arguments, "count");
    if (wanted > READ_MEMORY_LIMIT) {
        error_set(error, ERROR_LIMIT, "at most %d bytes are read at once; ask for fewer",
                  READ_MEMORY_LIMIT);
        return NULL;
    }
    size_t count = (size_t)wanted, done = 0;
    uint8_t *bytes = malloc(count + 1);
    json_t *body = NULL;
    if (bytes && read_pages(session->target, address, count, bytes, &done, error)) {
        size_t in_page = PAGE_SIZE - (size_t)((address + done) % PAGE_SIZE);
        size_t unreadable = count - done < in_page ? count - done : in_page;
        error_no_memory(error);
        body = json_wrap("address", json_address(address));
        body =
            json_finish(body, json_put(body, "data", json_base64(bytes, done)) &&
                                  (!unreadable || json_put(body, "unreadableBytes",
                                                           json_integer((json_int_t)unreadable))));
    }
    free(bytes);
    return body;
}
