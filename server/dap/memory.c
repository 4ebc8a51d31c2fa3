/* The target's address space: its modules and its bytes. */
#include "server/dap/session.h"

#include "server/base/json.h"

#include <stdlib.h>
#include <string.h>

enum { PAGE_SIZE = 4096 };

static json_t *module_entry(const json_t *module)
{
    const char *name = param_text(module, "name"), *start = param_text(module, "start");
    const char *end = param_text(module, "end"), *path = param_text(module, "path");
    bool differs = json_is_false(param_value(module, "matches"));
    json_t *entry = json_pack("{ss ss ss* ss* ss*}", "id", name, "name", name, "path", path,
                              "version", param_text(module, "buildId"), "symbolStatus",
                              differs ? "The file does not match the target"
                              : path  ? NULL
                                      : "No file was found");
    return json_finish(entry,
                       !start || !end ||
                           json_put(entry, "addressRange", json_sprintf("%s-%s", start, end)));
}

json_t *dap_modules(struct session *session, json_t *arguments, struct error *error)
{
    json_t *result = target_modules(session->target, error);
    if (!result)
        return NULL;
    const json_t *modules = json_object_get(result, "modules");
    size_t total = json_array_size(modules), most = (size_t)param_integer(arguments, "moduleCount");
    json_t *body = json_pack("{s[] sI}", "modules", "totalModules", (json_int_t)total);
    json_t *list = json_object_get(body, "modules");
    bool complete = true;
    for (size_t i = (size_t)param_integer(arguments, "startModule");
         complete && i < total && (!most || json_array_size(list) < most); i++)
        complete = json_push(list, module_entry(json_array_get(modules, i)));
    json_decref(result);
    return json_finish(body, complete);
}

/* Three hex digits are two of base 64. */
static json_t *base64_of_hex(const char *hex, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *text = malloc(size + 4), *end = text;
    if (!text)
        return NULL;
    for (size_t i = 0; i < size; i += 3) {
        char group[] = "000";
        memcpy(group, hex + i, size - i < 3 ? size - i : 3);
        unsigned long bits = strtoul(group, NULL, 16);
        *end++ = digits[bits >> 6];
        if (size - i > 1)
            *end++ = digits[bits & 63];
    }
    while ((end - text) % 4 != 0)
        *end++ = '=';
    json_t *result = json_stringn(text, (size_t)(end - text));
    free(text);
    return result;
}

/* Reads up to the first page that cannot be read. Adds to `*done` how far it came. */
static bool read_pages(struct target *target, uint64_t address, size_t count, char *hex,
                       size_t *done, struct error *error)
{
    for (size_t size = count; *done < count;) {
        json_t *result = target_read_memory(target, address + *done, size, false, error);
        size_t in_page = PAGE_SIZE - (size_t)((address + *done) % PAGE_SIZE);
        if (result) {
            memcpy(hex + 2 * *done, param_text(result, "data"), 2 * size);
            json_decref(result);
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
    char *hex = malloc(2 * count + 1);
    json_t *body = NULL;
    if (hex && read_pages(session->target, address, count, hex, &done, error)) {
        size_t in_page = PAGE_SIZE - (size_t)((address + done) % PAGE_SIZE);
        size_t unreadable = count - done < in_page ? count - done : in_page;
        error_no_memory(error);
        body = json_wrap("address", json_address(address));
        body =
            json_finish(body, json_put(body, "data", base64_of_hex(hex, 2 * done)) &&
                                  (!unreadable || json_put(body, "unreadableBytes",
                                                           json_integer((json_int_t)unreadable))));
    }
    free(hex);
    return body;
}
