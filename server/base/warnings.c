#include "server/base/warnings.h"

#include "server/base/json.h"
#include "server/base/log.h"
#include "server/base/utf8.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WARNING_LIMIT = 64 };

static bool holds(const struct warnings *warnings, struct warning warning)
{
    for (size_t i = 0; i < warnings->count; i++) {
        if (strcmp(warnings->items[i].message, warning.message) == 0 &&
            strcmp(warnings->items[i].kind, warning.kind) == 0)
            return true;
    }
    return false;
}

/* A warning's message lies after its kind, in one allocation. */
static void add(struct warnings *warnings, const char *kind, const char *message)
{
    struct warning warning = {.kind = malloc(utf8_mend(NULL, kind) + utf8_mend(NULL, message))};
    if (!warning.kind)
        return;
    warning.message = warning.kind + utf8_mend(warning.kind, kind);
    utf8_mend(warning.message, message);
    struct warning *items = warnings->count < WARNING_LIMIT && !holds(warnings, warning)
                                ? realloc(warnings->items, (warnings->count + 1) * sizeof *items)
                                : NULL;
    if (!items) {
        free(warning.kind);
        return;
    }
    warnings->items = items;
    items[warnings->count++] = warning;
}

void warn(struct warnings *warnings, const char *kind, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    add(warnings, kind, message);
}

void warnings_append(struct warnings *warnings, const struct warnings *more)
{
    for (size_t i = 0; i < more->count; i++)
        add(warnings, more->items[i].kind, more->items[i].message);
}

void warnings_clear(struct warnings *warnings)
{
    for (size_t i = 0; i < warnings->count; i++)
        free(warnings->items[i].kind);
    free(warnings->items);
    *warnings = (struct warnings){0};
}

void warnings_print(const struct warnings *warnings)
{
    for (size_t i = 0; i < warnings->count; i++)
        report("warning: %s", warnings->items[i].message);
}

static json_t *warning_to_json(struct warning warning)
{
    json_t *object = json_object();
    return json_finish(object, json_put_text(object, "kind", warning.kind) &&
                                   json_put_text(object, "message", warning.message));
}

json_t *warnings_to_json(const struct warnings *warnings)
{
    json_t *list = json_array();
    bool complete = true;
    for (size_t i = 0; complete && i < warnings->count; i++)
        complete = json_push(list, warning_to_json(warnings->items[i]));
    return json_finish(list, complete);
}

void warnings_from_reply(struct warnings *warnings, const json_t *reply)
{
    const json_t *list = json_object_get(reply, "warnings");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *kind = json_text_at(json_array_get(list, i), "kind");
        const char *message = json_text_at(json_array_get(list, i), "message");
        if (message)
            add(warnings, kind ? kind : "", message);
    }
}
